#include "report/jobs_summary.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "report/progress.h"
#include "report/run_summary.h"

namespace stoker {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kFirstNumber = 1;
constexpr size_t kLastNumber = 5;

Cells cells_of(const JobOutcome& result) {
  const RunState& state = result.state;
  if (!state.best) return {result.label, "-", "-", "-", "-", "-", "failed"};
  return {result.label,
          format_kernel_time(state.best->time_us, state.device),
          fmt::format("{:.2f}x", state.best->start_us / state.best->time_us),
          fmt::format("{:.0f}%", 100 * state.floor_us / state.best->time_us),
          std::to_string(state.status.counts.candidates),
          format_duration(state.searching_seconds),
          result.error.empty() ? std::string(ending_name(state)) : "failed",
          state.output};
}

std::string in_columns(const std::vector<Cells>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Cells& row : rows)
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  std::string text;
  for (const Cells& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += i >= kFirstNumber && i <= kLastNumber ? fmt::format("{:>{}}  ", row[i], widths[i])
                                                    : fmt::format("{:<{}}  ", row[i], widths[i]);
    text += std::string(trim(line)) + '\n';
  }
  return text;
}

}  // namespace

std::string jobs_table(const std::vector<JobOutcome>& results) {
  std::vector<Cells> rows{{"spec", "best", "gain", "floor", "tried", "time", "ending", "output"}};
  std::string errors;
  for (const JobOutcome& result : results) {
    rows.push_back(cells_of(result));
    if (!result.error.empty()) errors += fmt::format("{}: {}\n", result.label, result.error);
  }
  return printable(in_columns(rows) + (errors.empty() ? "" : "\n" + errors));
}

std::string jobs_json(const std::vector<JobOutcome>& results) {
  Json entries = Json::array();
  for (const JobOutcome& result : results) {
    Json entry{{"spec", result.spec}, {"error", result.error.empty() ? Json() : Json(result.error)}};
    if (result.bad_input) entry["bad_input"] = true;
    if (result.state.best) entry.update(summary_fields(result.state));
    entries.push_back(std::move(entry));
  }
  return dump_json({{"results", std::move(entries)}}, 2) + '\n';
}

}  // namespace stoker
