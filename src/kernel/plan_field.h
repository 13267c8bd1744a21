#pragma once

// A plan's JSON, in which every value knows its line, so that every complaint can name it.

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

namespace stoker {

// Whatever is not of the kind asked for throws UserError with the file, the line and the field.
class PlanField {
 public:
  // `first_line` is the line of `origin` on which `text` starts.
  static PlanField parse(std::string_view text, const std::string& origin, int first_line);

  const Json& json() const { return *json_; }
  const std::string& key() const { return key_; }  // of the nearest member that holds it
  const std::string& origin() const;
  int line() const;

  std::vector<PlanField> elements() const;  // of an array
  std::vector<PlanField> members() const;   // of an object
  std::optional<PlanField> find(std::string_view key) const;
  PlanField at(std::string_view key) const;

  // A misspelt field must not be ignored: the launch would silently differ from what was meant.
  void allow_only(std::initializer_list<std::string_view> keys) const;

  std::string text() const;
  bool boolean() const;

  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  struct Place;
  struct Document;
  class PlaceFinder;

  PlanField(std::shared_ptr<const Document> document, const Json& json, const Place& place, std::string key);

  std::shared_ptr<const Document> document_;
  const Json* json_;
  const Place* place_;
  std::string key_;
};

}  // namespace stoker
