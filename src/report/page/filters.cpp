#include "report/page/filters.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/text.h"
#include "report/page/diff.h"
#include "report/progress.h"

namespace stoker {
namespace {

constexpr const char* kNothing = "–";

std::string with_commas(int64_t count) {
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string format_time(double time_us) { return fmt::format("{:.{}f} µs", time_us, time_us < 1000 ? 2 : 0); }

// A small share must not read as none.
std::string format_share(double share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.1 ? 1 : 0);
}

std::string format_money(double amount) {
  return fmt::format("{:.{}f}", amount, amount > 0 && amount < 0.1 ? 4 : 2);
}

std::string format_constants(const Json& constants) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : constants.items())
    parts.push_back(name + "=" + (value.is_string() ? value.get<std::string>() : dump_json(value)));
  return join(parts, ", ");
}

// "2025-06-01T07:30:59Z" becomes "2025-06-01 07:30 UTC".
std::string format_date(const std::string& date) {
  return replace_all(date.substr(0, date.rfind(':')), "T", " ") + " UTC";
}

std::string diff_class(const std::string& line) {
  switch (static_cast<Change>(line.front())) {
    case Change::Added: return "added";
    case Change::Removed: return "removed";
    case Change::Skipped: return "skipped";
    default: return "kept";
  }
}

}  // namespace

Filters page_filters(const Json& glossary) {
  return {
      {"count", [](const Json& value) { return with_commas(value); }},
      {"tally", [](const Json& value) { return value == 0 ? kNothing : with_commas(value); }},
      {"time", [](const Json& value) { return value.is_null() ? kNothing : format_time(value); }},
      {"gain",
       [](const Json& value) {
         if (value.is_null()) return std::string(kNothing);
         return fmt::format("{:.{}f}×", value.get<double>(), value < 1.1 ? 3 : 2);
       }},
      {"share", [](const Json& value) { return format_share(value); }},
      {"width", [](const Json& value) { return fmt::format("{:.1f}%", 100 * value.get<double>()); }},
      {"money", [](const Json& value) { return value == 0 ? kNothing : format_money(value); }},
      {"duration", [](const Json& value) { return format_duration(value); }},
      {"date", [](const Json& value) { return format_date(value); }},
      {"constants", format_constants},
      {"diff_class", [](const Json& value) { return diff_class(value); }},
      {"diff_text",
       [](const Json& value) { return diff_class(value) == "skipped" ? "⋯" : value.get<std::string>(); }},
      {"meaning", [glossary](const Json& value) { return glossary.value(value.get<std::string>(), ""); }},
  };
}

}  // namespace stoker
