#include "report/training_summary.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "base/json.h"
#include "base/text.h"

namespace stoker {
namespace {

using learn::Quality;

Json quality_json(const Quality& quality) {
  const auto rounded = [](double number) { return std::round(number * 1e4) / 1e4; };
  return {{"tau", rounded(quality.tau)},
          {"first_pick", rounded(quality.first_pick)},
          {"best_of_five", rounded(quality.best_of_five)}};
}

// Empty `family` stands for all.
void add_rows(Json& rows, const std::vector<learn::WorkloadTrial>& trials, const std::string& family) {
  std::vector<Quality> network;
  std::vector<Quality> chance;
  std::map<std::string, std::vector<Quality>> sampled;
  for (const learn::WorkloadTrial& trial : trials) {
    if (!family.empty() && trial.family != family) continue;
    network.push_back(trial.network);
    chance.push_back(trial.chance);
    if (!trial.sample) continue;
    sampled["network"].push_back(trial.sample->network);
    sampled["estimate"].push_back(trial.sample->estimate);
    sampled["random"].push_back(trial.sample->chance);
  }
  const auto add = [&](const char* settings, const char* ranker, const std::vector<Quality>& qualities) {
    if (qualities.empty()) return;
    const learn::Summary summary = learn::summarize(qualities);
    Json row{{"family", family.empty() ? "all" : family},
             {"settings", settings},
             {"ranker", ranker},
             {"shapes", summary.workloads}};
    row.update(quality_json(summary.mean));
    row["within_5_percent"] = summary.near_best;
    rows.push_back(std::move(row));
  };
  add("all", "network", network);
  add("all", "random", chance);
  for (const char* ranker : {"network", "estimate", "random"}) add("sample", ranker, sampled[ranker]);
}

std::string trial_table(const Json& rows) {
  constexpr const char* kHeader =
      "family    settings  ranker      tau  first pick  best of five  within 5%\n";
  std::string text = kHeader;
  for (const Json& row : rows)
    text += fmt::format(
        "{:<8}  {:<8}  {:<8}  {:>5.2f}  {:>10.3f}  {:>12.3f}  {:>9}\n", row["family"].get<std::string>(),
        row["settings"].get<std::string>(), row["ranker"].get<std::string>(), row["tau"].get<double>(),
        row["first_pick"].get<double>(), row["best_of_five"].get<double>(),
        fmt::format("{} of {}", row["within_5_percent"].get<int>(), row["shapes"].get<int>()));
  return text;
}

}  // namespace

Json training_json(const learn::Dataset& dataset, const std::vector<learn::WorkloadTrial>& trials) {
  Json rows = Json::array();
  add_rows(rows, trials, "");
  std::set<std::string> families;
  for (const learn::WorkloadTrial& trial : trials) families.insert(trial.family);
  if (families.size() > 1)
    for (const std::string& family : families) add_rows(rows, trials, family);

  std::set<std::string> names;
  std::set<double> floors_us;
  for (const learn::Workload& workload : dataset.workloads) {
    names.insert(workload.graph->name);
    floors_us.insert(floor_us(count_work(*workload.graph), dataset.card));
  }
  Json shapes = Json::array();
  for (const learn::WorkloadTrial& trial : trials) {
    shapes.push_back({{"name", trial.name}, {"family", trial.family}, {"settings", trial.settings}});
    shapes.back().update(quality_json(trial.network));
  }
  return {{"device", dataset.device},
          {"arch", dataset.card.arch},
          {"settings", dataset.settings()},
          {"shapes", dataset.workloads.size()},
          {"ops", dataset.ops},
          {"op_names", names},
          {"floors_us", {*floors_us.begin(), *floors_us.rbegin()}},
          {"beats_estimate", learn::families_won(trials)},
          {"trial", std::move(rows)},
          {"trial_by_shape", std::move(shapes)}};
}

std::string training_text(const Json& training) {
  if (training["trial"].empty())
    return "No trial was held, so nothing is known of how well these weights rank.\n";
  const auto won = training["beats_estimate"].get<std::vector<std::string>>();
  return fmt::format(
      "On ops that were left out of training; a pick is its time over the best:\n{}With no GPU, these "
      "weights will "
      "{}.\n",
      trial_table(training["trial"]),
      won.empty() ? "only guide the search"
                  : "rank " + join(won, " and ") + " in place of the emulator's estimate");
}

}  // namespace stoker
