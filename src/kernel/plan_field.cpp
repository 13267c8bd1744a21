#include "kernel/plan_field.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "kernel/kernel_file.h"

namespace stoker {

// Where a value starts. The children are in the order of the value's own.
struct PlanField::Place {
  int line = 0;
  std::vector<Place> children;
};

struct PlanField::Document {
  std::string origin;
  Json json;
  Place place;
};

// Walks text that is known to be valid JSON.
class PlanField::PlaceFinder {
 public:
  PlaceFinder(std::string_view text, std::string origin, int first_line)
      : text_(text), origin_(std::move(origin)), line_(first_line) {}

  Place value() {
    const char first = next();
    Place place{.line = line_};
    if (first == '{' || first == '[')
      place.children = children(first == '{' ? '}' : ']');
    else if (first == '"')
      quoted();
    else
      at_ = text_.find_first_of(",]} \t\r\n", at_);
    return place;
  }

 private:
  std::vector<Place> children(char close) {
    std::vector<Place> places;
    std::set<std::string> keys;
    for (++at_; next() != close;) {
      if (close == '}') {
        const std::string key = parse_json(quoted());
        if (!keys.insert(key).second)
          throw error_at(origin_, line_, fmt::format("the field \"{}\" is given twice", key));
      }
      places.push_back(value());
    }
    ++at_;
    return places;
  }

  std::string_view quoted() {
    const size_t start = at_;
    for (++at_; text_[at_] != '"'; ++at_)
      if (text_[at_] == '\\') ++at_;
    return text_.substr(start, ++at_ - start);
  }

  // The next character that starts or ends a value.
  char next() {
    for (; std::string_view(",: \t\r\n").find(text_[at_]) != std::string_view::npos; ++at_)
      if (text_[at_] == '\n') ++line_;
    return text_[at_];
  }

  std::string_view text_;
  std::string origin_;
  size_t at_ = 0;
  int line_;
};

PlanField::PlanField(std::shared_ptr<const Document> document, const Json& json, const Place& place,
                     std::string key)
    : document_(std::move(document)), json_(&json), place_(&place), key_(std::move(key)) {}

PlanField PlanField::parse(std::string_view text, const std::string& origin, int first_line) {
  auto document = std::make_shared<Document>();
  document->origin = origin;
  try {
    document->json = parse_json(text);
  } catch (const JsonSyntaxError& error) {
    throw error_at(origin, first_line + error.line - 1,
                   fmt::format("the plan is not JSON: {}", error.what()));
  }
  document->place = PlaceFinder(text, origin, first_line).value();
  return {document, document->json, document->place, ""};
}

const std::string& PlanField::origin() const { return document_->origin; }

int PlanField::line() const { return place_->line; }

std::vector<PlanField> PlanField::elements() const {
  if (!json_->is_array()) expected("a list");
  std::vector<PlanField> fields;
  for (const Json& element : *json_)
    fields.push_back({document_, element, place_->children.at(fields.size()), key_});
  return fields;
}

std::vector<PlanField> PlanField::members() const {
  if (!json_->is_object()) expected("an object");
  std::vector<PlanField> fields;
  for (const auto& member : json_->items())
    fields.push_back({document_, member.value(), place_->children.at(fields.size()), member.key()});
  return fields;
}

std::optional<PlanField> PlanField::find(std::string_view key) const {
  for (const PlanField& member : members())
    if (member.key() == key) return member;
  return std::nullopt;
}

PlanField PlanField::at(std::string_view key) const {
  std::optional<PlanField> member = find(key);
  if (!member) fail(fmt::format("the field \"{}\" is missing", key));
  return *member;
}

void PlanField::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const PlanField& member : members())
    if (std::ranges::find(keys, member.key()) == keys.end())
      throw error_at(
          origin(), member.line(),
          fmt::format("unknown field \"{}\"; here there are {}", member.key(), fmt::join(keys, ", ")));
}

std::string PlanField::text() const {
  if (!json_->is_string()) expected("a string");
  return *json_;
}

bool PlanField::boolean() const {
  if (!json_->is_boolean()) expected("true or false");
  return *json_;
}

void PlanField::fail(std::string_view cause) const {
  throw error_at(origin(), line(),
                 key_.empty() ? std::string(cause) : fmt::format("in \"{}\": {}", key_, cause));
}

void PlanField::expected(std::string_view what) const {
  constexpr size_t kShownBytes = 60;
  const std::string shown = dump_json(*json_);
  fail(fmt::format("expected {}, not {}{}", what, shown.substr(0, kShownBytes),
                   shown.size() > kShownBytes ? "..." : ""));
}

}  // namespace stoker
