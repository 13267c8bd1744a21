// Runs the knob chains on a table of recorded timings, to judge the strategy with no GPU.
//
//   replay_search TABLE.csv [CONDITION...]
//
// The table has a column for each knob, and then one of times, empty where the setting failed. A setting that
// meets the conditions and has no row fails too. Each run starts at a random row.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/text.h"
#include "search/chains.h"

namespace stoker {
namespace {

constexpr int kRuns = 21;
constexpr int kCompilers = 16;
constexpr double kNoise = 0.005;
constexpr size_t kPlayOff = 24;  // it is taken to find the truly fastest of so many leaders
constexpr std::array<int64_t, 4> kBudgets{100, 200, 300, 600};

struct Table {
  KernelFile file{.origin = "table"};
  std::map<Setting, double> times;  // of the settings that worked
};

Table read_table(const Path& path) {
  const std::vector<std::string> lines = split(trim(read_text_file(path)), '\n');
  Table table;
  for (const std::string& name : split(lines.at(0), ',')) table.file.plan.knobs.push_back({.name = name});
  table.file.plan.knobs.pop_back();
  for (size_t row = 1; row < lines.size(); ++row) {
    const std::vector<std::string> cells = split(lines[row], ',');
    Setting setting;
    for (Knob& knob : table.file.plan.knobs) {
      setting.push_back(std::stoll(cells.at(setting.size())));
      if (std::ranges::count(knob.choices, setting.back()) == 0) knob.choices.push_back(setting.back());
    }
    if (cells.size() > setting.size() && !cells.back().empty())
      table.times[setting] = std::stod(cells.back());
  }
  return table;
}

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
  return radius * std::cos(2 * std::numbers::pi * random.uniform());
}

// The true time of the winner at each budget.
std::vector<double> replay(const Table& table, uint64_t seed) {
  Random random(seed);
  KernelFile file = table.file;
  const Setting& start =
      std::next(table.times.begin(), static_cast<ptrdiff_t>(random.below(table.times.size())))->first;
  for (size_t i = 0; i < start.size(); ++i) file.plan.knobs[i].value = start[i];

  const TemporaryDirectory folder;
  Journal journal(folder.path(), {});
  const Graph graph;
  Catalog catalog(journal, graph, {});
  catalog.open(catalog.add_design(file, Move::Start));
  Chains chains(catalog, chains_for(kCompilers), {}, random.bits());

  std::vector<double> winners;
  std::deque<Candidate*> queue;
  for (const int64_t budget : kBudgets) {
    while (catalog.counts().candidates < budget) {
      chains.advance(kBudgets.back());
      std::ranges::copy(catalog.take_unbuilt(), std::back_inserter(queue));
      if (queue.empty()) break;
      Candidate& candidate = *queue.front();
      queue.pop_front();
      const auto found = table.times.find(candidate.setting);
      catalog.finish(candidate, found == table.times.end()
                                    ? Screening{.failure = Failure{.reason = "launch_error"}}
                                    : Screening{.time_us = found->second * (1 + kNoise * normal(random))});
    }
    double winner = INFINITY;
    for (const Candidate* leader : catalog.contenders(kPlayOff))
      winner = std::min(winner, table.times.at(leader->setting));
    winners.push_back(winner);
  }
  return winners;
}

void report(const Table& table) {
  double optimum = INFINITY;
  for (const auto& [setting, time] : table.times) optimum = std::min(optimum, time);
  std::array<std::vector<double>, kBudgets.size()> ratios;
  for (int run = 0; run < kRuns; ++run) {
    const std::vector<double> winners = replay(table, run);
    for (size_t i = 0; i < winners.size(); ++i) ratios.at(i).push_back(winners[i] / optimum);
  }
  fmt::print("candidates  median  worst  within 0.5% of the optimum\n");
  for (size_t i = 0; i < kBudgets.size(); ++i) {
    std::vector<double>& sorted = ratios.at(i);
    std::ranges::sort(sorted);
    fmt::print("{:>10}  {:>6.3f}  {:.3f}  {} of {}\n", kBudgets.at(i), sorted[kRuns / 2], sorted.back(),
               std::ranges::upper_bound(sorted, 1.005) - sorted.begin(), kRuns);
  }
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) try {
  if (argc < 2) throw stoker::UserError("usage: replay_search TABLE.csv [CONDITION...]");
  stoker::Table table = stoker::read_table(argv[1]);
  for (int i = 2; i < argc; ++i) table.file.plan.conditions.push_back({.text = argv[i]});
  stoker::report(table);
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
