#include "llm/reply.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kMaxIdeaBytes = 200;
constexpr size_t kNowhere = std::string_view::npos;

// Some chat templates put the opening tag in the prompt, so only the closing one is sure to appear.
std::string_view after_thinking(std::string_view reply) {
  constexpr std::string_view kEnd = "</think>";
  if (const size_t end = reply.rfind(kEnd); end != kNowhere) return reply.substr(end + kEnd.size());
  return trim(reply).starts_with("<think>") ? std::string_view() : reply;
}

struct Block {
  std::string text;
  bool closed = false;
};

struct Markdown {
  std::vector<std::string> prose;  // lines
  std::vector<Block> blocks;
};

Markdown read_markdown(std::string_view text) {
  Markdown markdown;
  for (const std::string& line : split(text, '\n')) {
    const bool is_fence = trim(line).starts_with("```") || trim(line).starts_with("~~~");
    const bool in_block = !markdown.blocks.empty() && !markdown.blocks.back().closed;
    if (in_block && is_fence) {
      markdown.blocks.back().closed = true;
    } else if (in_block) {
      markdown.blocks.back().text += line + '\n';
    } else if (is_fence) {
      markdown.blocks.emplace_back();
    } else {
      markdown.prose.push_back(line);
    }
  }
  return markdown;
}

// Where the plan's comment opens.
size_t find_plan(std::string_view text) {
  for (size_t at = text.find("/*"); at != kNowhere; at = text.find("/*", at + 2)) {
    const size_t word = text.find_first_not_of(" \t\n", at + 2);
    if (word != kNowhere && text.substr(word).starts_with("stoker")) return at;
  }
  return kNowhere;
}

bool has_code(std::string_view text) { return text.find("__global__") != kNowhere; }

// The plan that a block holds, as a comment, where it is one alone.
std::optional<std::string> lone_plan(const std::string& text) {
  if (has_code(text)) return std::nullopt;
  if (find_plan(text) != kNowhere) return text;
  if (trim(text).starts_with('{') && text.find("\"launches\"") != kNowhere)
    return "/* stoker\n" + text + "*/\n";
  return std::nullopt;
}

// A block with code and no plan is a quotation, unless a plan stands alone in the block before it.
std::optional<std::string> last_kernel(const std::vector<Block>& blocks) {
  for (size_t i = blocks.size(); i-- > 0;) {
    const Block& block = blocks[i];
    const auto plan = i > 0 ? lone_plan(blocks[i - 1].text) : std::nullopt;
    const bool has_plan = find_plan(block.text) != kNowhere;
    if (!has_plan && !plan) continue;
    if (!block.closed && !trim(block.text).ends_with('}')) return std::nullopt;
    if (has_code(block.text)) return has_plan ? block.text : *plan + block.text;
  }
  return std::nullopt;
}

std::optional<std::string> unfenced_kernel(std::string_view text) {
  const size_t begin = find_plan(text);
  const size_t end = text.rfind('}');
  if (begin == kNowhere || end == kNowhere || end < begin) return std::nullopt;
  const std::string_view kernel = text.substr(begin, end + 1 - begin);
  return has_code(kernel) ? std::optional(std::string(kernel) + '\n') : std::nullopt;
}

// Blanks them, so that lines keep their numbers.
void drop_trailing_commas(std::string& kernel) {
  const size_t begin = find_plan(kernel);
  const size_t end = std::min(kernel.find("*/", begin), kernel.size());
  for (size_t at = kernel.find(',', begin); at < end; at = kernel.find(',', at + 1)) {
    const size_t next = kernel.find_first_not_of(" \t\n", at + 1);
    if (next < end && (kernel[next] == '}' || kernel[next] == ']')) kernel[at] = ' ';
  }
}

std::string idea_of(const std::vector<std::string>& prose) {
  for (const std::string& line : prose) {
    const size_t begin = line.find_first_not_of("#*> \t");
    if (find_plan(line) != kNowhere) break;
    if (begin == kNowhere) continue;
    std::string idea = line.substr(begin);
    if (idea.size() > kMaxIdeaBytes) idea.resize(idea.find_last_of(' ', kMaxIdeaBytes) + 1);
    return printable(trim(idea));
  }
  return "";
}

}  // namespace

std::optional<ProposedKernel> find_kernel(std::string_view reply) {
  const std::string answer = normalize_text(after_thinking(reply));
  const Markdown markdown = read_markdown(answer);
  auto kernel = markdown.blocks.empty() ? unfenced_kernel(answer) : last_kernel(markdown.blocks);
  if (!kernel) return std::nullopt;
  drop_trailing_commas(*kernel);
  return ProposedKernel{.text = std::move(*kernel), .idea = idea_of(markdown.prose)};
}

}  // namespace stoker
