#include <algorithm>
#include <map>

#include "base/json.h"
#include "report/page/diff.h"
#include "report/page/sections.h"

namespace stoker {
namespace {

constexpr size_t kMostDesigns = 12;
constexpr size_t kMostDiffs = 40;  // the latest
constexpr size_t kMostDiffLines = 400;
constexpr size_t kMostLineBytes = 300;
constexpr size_t kDiffContext = 3;

struct DesignTally {
  const PastCandidate* opening = nullptr;
  const PastCandidate* best = nullptr;
  int64_t candidates = 0;
};

std::map<RowId, DesignTally> tally_designs(const RunHistory& history) {
  std::map<RowId, DesignTally> tallies;
  for (const PastCandidate& candidate : history.candidates) {
    DesignTally& tally = tallies[candidate.design];
    if (tally.candidates++ == 0) tally.opening = &candidate;
    if (candidate.time_us > 0 && (tally.best == nullptr || candidate.time_us < tally.best->time_us))
      tally.best = &candidate;
  }
  return tallies;
}

Json knob_changes(const PastCandidate& from, const PastCandidate& to) {
  const Json before = knobs_json(from);
  const Json after = knobs_json(to);
  Json changes = Json::array();
  for (const auto& [name, value] : after.items())
    if (before.contains(name) && before[name] != value)
      changes.push_back({{"knob", name}, {"from", before[name]}, {"to", value}});
  return changes;
}

Json diff_json(std::string_view before, std::string_view after) {
  const std::vector<DiffLine> diff = near_edits(diff_lines(before, after), kDiffContext);
  Json lines = Json::array();
  for (size_t i = 0; i < std::min(diff.size(), kMostDiffLines); ++i)
    lines.push_back(static_cast<char>(diff[i].change) + excerpt(diff[i].text, kMostLineBytes));
  return {{"added", std::ranges::count(diff, Change::Added, &DiffLine::change)},
          {"removed", std::ranges::count(diff, Change::Removed, &DiffLine::change)},
          {"lines", lines},
          {"lines_left_out", diff.size() - lines.size()}};
}

// The winner, the candidate that its design was made from, and so on; the earliest first.
std::vector<const PastCandidate*> ancestors(const RunHistory& history) {
  const std::vector<const PastCandidate*> champions = history.standing_champions();
  if (champions.empty()) return {};
  std::vector<const PastCandidate*> line{champions.back()};
  // A parent is older than its child, unless the journal is damaged.
  for (RowId parent = 0; (parent = history.design_of(*line.back()).parent) != 0 && parent < line.back()->id;)
    line.push_back(&history.candidate(parent));
  std::ranges::reverse(line);
  return line;
}

}  // namespace

Json champions_json(const RunHistory& history) {
  Json champions = Json::array();
  const PastCandidate* former = nullptr;
  for (const PastChampion& champion : history.champions) {
    const PastCandidate& candidate = history.candidate(champion.candidate);
    if (&candidate == former) continue;  // it took over from a refuted one
    const DesignRecord& design = history.design_of(candidate);
    const bool stands = candidate.time_us > 0;
    const bool is_retuned = former != nullptr && former->design == candidate.design;
    champions.push_back(
        {{"seconds", history.seconds_at(champion.at)},
         {"time_us", stands ? candidate.time_us : champion.time_us},
         {"gain", stands && former != nullptr ? Json(former->time_us / candidate.time_us) : Json()},
         {"origin", design.origin},
         {"knobs", knobs_json(candidate)},
         {"move", is_retuned ? candidate.move : design.move},
         {"changes", is_retuned ? knob_changes(*former, candidate) : Json::array()},
         {"refuted", stands ? Json() : Json(candidate.failure)}});
    if (stands) former = &candidate;
  }
  return champions;
}

Json lineage_json(const RunHistory& history) {
  const std::map<RowId, DesignTally> tallies = tally_designs(history);
  const std::vector<const PastCandidate*> line = ancestors(history);
  Json steps = Json::array();
  for (size_t i = 0; i < line.size(); ++i) {
    const PastCandidate& candidate = *line[i];
    const DesignRecord& design = history.design_of(candidate);
    const auto tally = tallies.find(design.id);
    const PastCandidate& opening = tally == tallies.end() ? candidate : *tally->second.opening;
    const bool has_diff = i > 0 && line.size() - i <= kMostDiffs;
    steps.push_back(
        {{"origin", design.origin},
         {"move", design.move},
         {"idea", excerpt(design.idea)},
         {"untuned_us", time_json(opening.time_us)},
         {"time_us", time_json(candidate.time_us)},
         {"failure", candidate.failure.empty() ? Json() : Json(candidate.failure)},
         {"knobs", knobs_json(candidate)},
         {"changes", knob_changes(opening, candidate)},
         {"diff",
          has_diff ? diff_json(source_of(history, *line[i - 1]), source_of(history, opening)) : Json()}});
  }
  return steps;
}

Json designs_json(const RunHistory& history) {
  std::vector<DesignTally> ranking;
  for (const auto& [id, tally] : tally_designs(history))
    if (tally.best != nullptr) ranking.push_back(tally);
  std::ranges::stable_sort(ranking, {}, [](const DesignTally& tally) { return tally.best->time_us; });
  ranking.resize(std::min(ranking.size(), kMostDesigns));

  Json designs = Json::array();
  for (const DesignTally& tally : ranking) {
    const DesignRecord& design = history.design_of(*tally.best);
    designs.push_back({{"origin", design.origin},
                       {"move", design.move},
                       {"idea", excerpt(design.idea)},
                       {"candidates", tally.candidates},
                       {"time_us", tally.best->time_us}});
  }
  return designs;
}

}  // namespace stoker
