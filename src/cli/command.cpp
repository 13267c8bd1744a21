#include "cli/command.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace stoker {

Option suggesting(std::vector<std::string> suggestions, Option option) {
  option.suggestions = std::move(suggestions);
  return option;
}

Option needing_trust(Option option) {
  option.needs_trust = true;
  return option;
}

Option flag(std::string names, bool& target, std::string help) {
  return {std::move(names), "", std::move(help), Arity::Flag,
          [&target](const std::string&) { target = true; }};
}

Option text_option(std::string names, std::string value_name, std::string& target, std::string help) {
  return {std::move(names), std::move(value_name), std::move(help), Arity::One,
          [&target](const std::string& value) {
            if (value.empty()) throw UserError("the value is empty");
            target = value;
          }};
}

Option list_option(std::string names, std::string value_name, std::vector<std::string>& target,
                   std::string help) {
  return {std::move(names), std::move(value_name), std::move(help), Arity::Many,
          [&target](const std::string& value) { target.push_back(value); }};
}

Option count_option(std::string names, std::optional<int64_t>& target, std::string help) {
  return {std::move(names), "N", std::move(help), Arity::One, [&target](const std::string& value) {
            target = parse_integer(value);
            if (!target || *target < 0)
              throw UserError(fmt::format("expected a whole number, 0 or more, not '{}'", value));
          }};
}

}  // namespace stoker
