#include "llm/prompts.h"

#include <fmt/ranges.h>

#include <set>

#include "base/embedded.h"
#include "base/text.h"

namespace stoker {

EmbeddedFiles prompt_files();

namespace {

struct Placeholder {
  size_t begin = 0;
  size_t end = 0;
  std::string name;
};

// Double braces around anything but a name, as in C++ or JSON, are plain text.
std::vector<Placeholder> placeholders(std::string_view text) {
  std::vector<Placeholder> found;
  for (size_t begin = text.find("{{"); begin != std::string_view::npos; begin = text.find("{{", begin + 1)) {
    const size_t close = text.find("}}", begin);
    if (close == std::string_view::npos) break;
    const std::string_view name = text.substr(begin + 2, close - begin - 2);
    if (is_identifier(name)) found.push_back({.begin = begin, .end = close + 2, .name = std::string(name)});
  }
  return found;
}

std::string filled(std::string_view text, const PromptValues& values) {
  std::string result;
  size_t copied = 0;
  for (const Placeholder& placeholder : placeholders(text)) {
    const auto value = values.find(placeholder.name);
    if (value == values.end()) continue;
    result.append(text.substr(copied, placeholder.begin - copied)).append(value->second);
    copied = placeholder.end;
  }
  return result.append(text.substr(copied));
}

void require_known_values(const Path& path, std::string_view text, std::string_view built_in) {
  std::set<std::string> known;
  for (const Placeholder& placeholder : placeholders(built_in)) known.insert(placeholder.name);
  for (const Placeholder& placeholder : placeholders(text))
    if (!known.contains(placeholder.name))
      throw UserError(fmt::format("{}:{}: this prompt has no value named {}; its values are [{}]",
                                  path.string(), line_at(text, placeholder.begin), placeholder.name,
                                  fmt::join(known, ", ")));
}

}  // namespace

Prompts::Prompts() {
  for (const EmbeddedFile& file : prompt_files()) files_.emplace(file.name, file.text);
}

Prompts::Prompts(const Path& folder) : Prompts() {
  std::error_code error;
  const std::filesystem::directory_iterator entries(folder, error);
  if (error) throw UserError(fmt::format("{}: cannot read prompts: {}", folder.string(), error.message()));

  for (const Path& path : entries) {
    if (path.extension() != ".md") continue;
    const auto file = files_.find(path.filename().string());
    if (file == files_.end()) {
      std::vector<std::string> names;
      for (const auto& [name, text] : files_) names.push_back(name);
      throw UserError(
          fmt::format("{}: no prompt has this name; they are {}", path.string(), join(names, ", ")));
    }
    std::string text = read_text_file(path);
    require_known_values(path, text, file->second);
    file->second = std::move(text);
  }
}

std::string Prompts::fill(const std::string& file, const PromptValues& values) const {
  return filled(trim(files_.at(file)), values);
}

std::string Prompts::fill_part(const std::string& file, const std::string& name,
                               const PromptValues& values) const {
  const std::string label = "[" + name + "] ";
  for (const std::string& part : paragraphs(file))
    if (part.starts_with(label)) return filled(replace_all(part.substr(label.size()), "\n", " "), values);
  return "";
}

std::vector<std::string> Prompts::paragraphs(const std::string& file) const {
  std::vector<std::string> parts(1);
  for (const std::string& line : split(trim(files_.at(file)), '\n')) {
    if (!trim(line).empty()) {
      parts.back() += parts.back().empty() ? line : '\n' + line;
    } else if (!parts.back().empty()) {
      parts.emplace_back();
    }
  }
  return parts;
}

}  // namespace stoker
