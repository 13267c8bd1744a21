#include "worker/counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr double kPatienceSeconds = 30;
constexpr int kMostLaunches = 12;  // ncu replays each about ten times

// Every architecture from sm_80 to sm_90a has these.
constexpr std::array<std::pair<const char*, const char*>, 6> kUnits{{
    {"memory", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l2", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"l1", "l1tex__throughput.avg.pct_of_peak_sustained_elapsed"},
    {"tensor", "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"},
    {"issue", "smsp__issue_active.avg.pct_of_peak_sustained_elapsed"},
    {"warps", "sm__warps_active.avg.pct_of_peak_sustained_elapsed"},
}};
constexpr const char* kMemoryBytes = "dram__bytes.sum";

// Between these stands a state of a warp, such as "barrier". Architectures differ in their states.
constexpr std::string_view kStallPrefix = "smsp__average_warps_issue_stalled_";
constexpr std::string_view kStallSuffix = "_per_issue_active.ratio";

std::string metric_list() {
  std::string list = fmt::format("{},regex:{}.*{}$", kMemoryBytes, kStallPrefix, kStallSuffix);
  for (const auto& [name, metric] : kUnits) list += fmt::format(",{}", metric);
  return list;
}

// ncu quotes every cell. Its other lines, and the program's, have no cells.
std::vector<std::string> cells_of(std::string_view line) {
  line = trim(line);
  if (line.size() < 2 || !line.starts_with('"') || !line.ends_with('"')) return {};
  return split(replace_all(std::string(line.substr(1, line.size() - 2)), "\",\"", "\n"), '\n');
}

std::optional<double> number_in(const std::string& cell) {
  const std::string digits = replace_all(cell, ",", "");
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  return !digits.empty() && *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

Counters counters_of(const std::vector<std::string>& metrics, const std::vector<std::string>& row) {
  Counters counters;
  double warps = 0;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const std::string& metric = metrics[i];
    const std::optional<double> value = number_in(row[i]);
    if (!value) continue;
    if (metric == kMemoryBytes) counters.memory_bytes = *value;
    for (const auto& [name, unit] : kUnits)
      if (metric == unit) counters.busy[name] = *value / 100;
    if (!metric.starts_with(kStallPrefix) || !metric.ends_with(kStallSuffix) || *value <= 0) continue;
    const std::string state =
        metric.substr(kStallPrefix.size(), metric.size() - kStallPrefix.size() - kStallSuffix.size());
    if (state.find("_pipe_l1tex") != std::string::npos || state.ends_with("_pipe_mio"))
      continue;  // parts of others
    warps += counters.stalls[state] = *value;
  }
  for (auto& [state, share] : counters.stalls) share /= warps;
  return counters;
}

}  // namespace

std::vector<Counters> read_counters(const Program& program, const std::vector<std::string>& command) {
  const std::optional<Path> ncu = find_program("ncu");
  if (!ncu) return {};
  std::vector<std::string> symbols;
  symbols.reserve(program.binary.symbols.size());
  for (const auto& [kernel, symbol] : program.binary.symbols) symbols.push_back(symbol);

  // The clocks are left alone: other programs may share the card, and a killed ncu would leave them locked.
  Command profiler{
      .arguments = {ncu->string(), "--csv", "--page=raw", "--print-units=base", "--clock-control=none",
                    "--metrics=" + metric_list(), "--kernel-name-base=mangled",
                    fmt::format("--kernel-name=regex:^({})$", join(symbols, "|")),
                    fmt::format("--launch-count={}", kMostLaunches)},
      .environment = {{"LC_ALL", "C"}}};
  profiler.arguments.insert(profiler.arguments.end(), command.begin(), command.end());
  const Finished finished = run_process(profiler, "", deadline_after(kPatienceSeconds));
  return finished.exit.ok() ? parse_counters(finished.output) : std::vector<Counters>();
}

std::vector<Counters> parse_counters(std::string_view report) {
  std::vector<std::string> metrics;
  std::vector<Counters> launches;
  for (const std::string& line : split(report, '\n')) {
    const std::vector<std::string> row = cells_of(line);
    if (row.empty()) continue;
    if (row[0] == "ID") metrics = row;
    if (row.size() == metrics.size() && parse_integer(row[0])) launches.push_back(counters_of(metrics, row));
  }
  return launches;
}

}  // namespace stoker
