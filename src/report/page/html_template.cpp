#include "report/page/html_template.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>
#include <vector>

#include "base/json.h"
#include "base/text.h"
#include "report/xml.h"

namespace stoker {
namespace {

bool is_set(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value != 0;
  return value.is_string() ? !value.get_ref<const std::string&>().empty() : !value.empty();
}

// Takes the text up to the next tag off `text`, and the tag too. With no tag left, the second is empty.
std::pair<std::string_view, std::string_view> take_tag(std::string_view& text) {
  const size_t open = text.find("{{");
  if (open == std::string_view::npos) return {std::exchange(text, {}), {}};
  const size_t close = text.find("}}", open);
  if (close == std::string_view::npos) throw InternalError("a page's template has a tag with no end");
  const std::pair taken(text.substr(0, open), text.substr(open + 2, close - open - 2));
  text.remove_prefix(close + 2);
  return taken;
}

// Takes the body of the section that has just opened off `text`, and its closing tag.
std::string_view take_section(std::string_view& text, std::string_view name) {
  const char* begin = text.data();
  for (int depth = 0; !text.empty();) {
    const auto [before, tag] = take_tag(text);
    if (tag.find_first_of("#?^") == 0) ++depth;
    if (!tag.starts_with('/') || depth-- > 0) continue;
    if (tag.substr(1) == name) return {begin, before.end()};
    break;
  }
  throw InternalError(fmt::format("a page's template does not close its section {}", name));
}

class Filler {
 public:
  Filler(EmbeddedFiles files, const Filters& filters) : files_(files), filters_(filters) {}

  void fill_within(const Json& scope, std::string_view text) {
    scopes_.push_back(&scope);
    fill(text);
    scopes_.pop_back();
  }

  std::string take_html() { return std::move(html_); }

 private:
  void fill(std::string_view text) {
    while (!text.empty()) {
      const auto [before, tag] = take_tag(text);
      html_ += before;
      if (tag.empty()) continue;
      const std::string_view name = tag.substr(1);
      switch (tag.front()) {
        case '>': fill(embedded_text(files_, name)); break;
        case '#': fill_section(find(name), take_section(text, name)); break;
        case '?':
        case '^':
          if (const std::string_view body = take_section(text, name);
              is_set(find(name)) == (tag.front() == '?'))
            fill(body);
          break;
        default: html_ += xml_escaped(text_of(tag));
      }
    }
  }

  void fill_section(const Json& value, std::string_view body) {
    if (!is_set(value)) return;
    if (!value.is_array()) return fill_within(value, body);
    for (const Json& element : value) fill_within(element, body);
  }

  std::string text_of(std::string_view tag) const {
    const size_t bar = tag.find('|');
    const Json& value = find(tag.substr(0, bar));
    if (bar == std::string_view::npos) return value.is_string() ? value.get<std::string>() : dump_json(value);
    const auto filter = filters_.find(tag.substr(bar + 1));
    if (filter == filters_.end()) throw InternalError(fmt::format("a page has no filter for {}", tag));
    return filter->second(value);
  }

  const Json& find(std::string_view name) const {
    if (name == ".") return *scopes_.back();
    const Json::json_pointer path("/" + replace_all(std::string(name), ".", "/"));
    for (const Json* scope : std::views::reverse(scopes_))
      if (scope->is_object() && scope->contains(path)) return scope->at(path);
    throw InternalError(fmt::format("a page's template asks for {}, which its data lacks", name));
  }

  EmbeddedFiles files_;
  const Filters& filters_;
  std::vector<const Json*> scopes_;
  std::string html_;
};

}  // namespace

std::string fill_html(EmbeddedFiles files, std::string_view name, const Json& data, const Filters& filters) {
  Filler filler(files, filters);
  filler.fill_within(data, embedded_text(files, name));
  return filler.take_html();
}

}  // namespace stoker
