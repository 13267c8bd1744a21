#include "lower/code/source.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/embedded.h"
#include "base/text.h"

namespace stoker {
EmbeddedFiles lowering_templates();
}

namespace stoker::lowering {
namespace {

constexpr std::string_view kSectionStart = "//@ ";
constexpr size_t kColumns = 110;

struct Section {
  std::string_view name;
  std::string_view text;
};

std::vector<Section> sections_of(std::string_view file) {
  std::vector<Section> sections;
  for (size_t start = file.find(kSectionStart); start != std::string_view::npos;) {
    const size_t name = start + kSectionStart.size();
    const size_t text = file.find('\n', name);
    start = file.find(kSectionStart, text);
    sections.push_back({file.substr(name, text - name), trim(file.substr(text, start - text))});
  }
  return sections;
}

std::string fill_line(std::string_view line, const Holes& holes) {
  const std::string indent(line.substr(0, line.find_first_not_of(' ')));
  std::string filled;
  for (size_t open = line.find("${"); open != std::string_view::npos; open = line.find("${")) {
    const size_t close = line.find('}', open);
    const auto hole = holes.find(std::string(line.substr(open + 2, close - open - 2)));
    if (hole == holes.end()) {
      filled += line.substr(0, close + 1);
    } else {
      filled += line.substr(0, open);
      filled += replace_all(hole->second, "\n", "\n" + indent);
    }
    line.remove_prefix(close + 1);
  }
  return filled + std::string(line);
}

// Where the comment, string or number that starts at `at` ends; `at` itself if none does.
size_t end_of_opaque_token(std::string_view code, size_t at) {
  if (code.substr(at).starts_with("//")) return std::min(code.find('\n', at), code.size());
  if (code[at] == '"') return code.find('"', at + 1) + 1;
  size_t end = at;
  if (std::isdigit(static_cast<unsigned char>(code[at])) != 0)
    while (end < code.size() && (is_identifier_char(code[end]) || code[end] == '.')) ++end;
  return end;
}

bool is_coordinate(std::string_view before, std::string_view word) {
  return before.ends_with('.') && word.size() == 1;
}

std::optional<std::string> constant_defined_by(std::string_view line) {
  const std::vector<std::string> words = split(line, ' ');
  const bool constant = line.starts_with("const ") || line.starts_with("constexpr ");
  if (!constant || words.size() < 5 || words[3] != "=" || !line.ends_with(';')) return std::nullopt;
  return words[2].substr(0, words[2].find('['));
}

std::string as_operand(const std::string& text) {
  return text.find_first_of(" -") == std::string::npos ? text : "(" + text + ")";
}

// The end of the best first part of a long line: after a comma or an operator, as far out as can be.
size_t break_point(std::string_view line) {
  const size_t first = line.find_first_not_of(' ') + kColumns / 4;
  size_t best = std::string_view::npos;
  int best_depth = 0;
  int depth = 0;
  for (size_t at = 1; at < kColumns; ++at) {
    if (line[at] == '(' || line[at] == '[') ++depth;
    if (line[at] == ')' || line[at] == ']') --depth;
    if (at < first || line[at] != ' ' ||
        std::string_view(",=+-?:|&*").find(line[at - 1]) == std::string_view::npos)
      continue;
    if (best == std::string_view::npos || depth <= best_depth) {
      best = at;
      best_depth = depth;
    }
  }
  return best;
}

}  // namespace

std::string fill(std::string_view text, const Holes& holes) {
  std::vector<std::string> kept;
  for (const std::string& line : split(text, '\n')) {
    std::string filled = fill_line(line, holes);
    if (line.empty() || !trim(filled).empty()) kept.push_back(std::move(filled));
  }
  return join(kept, "\n");
}

std::string snippet(std::string_view name, const Holes& holes) {
  for (const EmbeddedFile& file : lowering_templates())
    for (const Section& section : sections_of(file.text))
      if (section.name == name) return fill(section.text, holes);
  throw InternalError("no template is named " + std::string(name));
}

std::string library_for(std::string_view code) {
  std::vector<Section> library;
  for (const EmbeddedFile& file : lowering_templates())
    if (file.name.starts_with("library/")) std::ranges::copy(sections_of(file.text), back_inserter(library));

  // A definition uses only those before it.
  std::set<std::string> used = identifiers_in(code);
  std::string text;
  for (size_t i = library.size(); i-- > 0;) {
    if (!used.contains(std::string(library[i].name))) continue;
    used.merge(identifiers_in(library[i].text));
    text.insert(0, std::string(library[i].text) + "\n\n");
  }
  return text;
}

std::string rename_identifiers(std::string_view code, const std::function<std::string(std::string)>& rename) {
  std::string renamed;
  for (size_t at = 0; at < code.size();) {
    size_t end = end_of_opaque_token(code, at);
    if (end == at && (is_identifier_char(code[at]) || code[at] == kDimMark || code[at] == kNameMark)) {
      ++end;
      while (end < code.size() && is_identifier_char(code[end])) ++end;
      const std::string word(code.substr(at, end - at));
      renamed += is_coordinate(code.substr(0, at), word) ? word : rename(word);
    } else {
      end = std::max(end, at + 1);
      renamed += code.substr(at, end - at);
    }
    at = end;
  }
  return renamed;
}

std::set<std::string> identifiers_in(std::string_view code) {
  std::set<std::string> found;
  rename_identifiers(code, [&](std::string word) {
    found.insert(std::move(word));
    return std::string();
  });
  return found;
}

std::string mark_dims(std::string_view formula) {
  return rename_identifiers(formula, [](const std::string& word) { return kDimMark + word; });
}

std::string formula(const Size& size) { return as_operand(mark_dims(size.text())); }

std::string code(const Size& size) { return as_operand(mark_dims(size.text("1LL"))); }

std::string lines(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) {
    if (!text.empty() && !part.empty()) text += '\n';
    text += part;
  }
  return text;
}

std::string drop_unused_constants(std::string_view code) {
  const std::vector<std::string> all = split(code, '\n');
  std::vector<std::string> kept;
  std::vector<std::set<std::string>> named(1);  // by what follows, in each scope that is open
  for (size_t i = all.size(); i-- > 0;) {
    const std::string_view line = trim(all[i]);
    const std::optional<std::string> defined = constant_defined_by(line);
    if (defined && !named.back().contains(*defined)) continue;
    if (line.ends_with('{') && named.size() > 1) {
      named[named.size() - 2].merge(named.back());
      named.pop_back();
    }
    if (line.starts_with('}')) named.emplace_back();
    named.back().merge(identifiers_in(line));
    kept.push_back(all[i]);
  }
  std::ranges::reverse(kept);
  return join(kept, "\n");
}

std::string wrap_lines(std::string_view code) {
  std::string wrapped;
  for (std::string line : split(code, '\n')) {
    const std::string indent(std::min(line.find_first_not_of(' '), line.size()) + 4, ' ');
    while (line.size() > kColumns && line.find("//") == std::string::npos &&
           line.find('"') == std::string::npos) {
      const size_t end = break_point(line);
      if (end == std::string::npos) break;
      wrapped += line.substr(0, end) + '\n';
      line.replace(0, end + 1, indent);
    }
    wrapped += line + '\n';
  }
  return wrapped;
}

}  // namespace stoker::lowering
