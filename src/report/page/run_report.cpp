#include "report/page/run_report.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "report/page/filters.h"
#include "report/page/sections.h"

namespace stoker {

EmbeddedFiles page_files();

namespace {

std::string time_of_day(double at) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(static_cast<std::time_t>(at)));
}

std::string fact(const RunHistory& history, const std::string& name) {
  const auto found = history.facts.find(name);
  return found == history.facts.end() ? "" : found->second;
}

// The journal has them as messages show them: "M=64, N=128".
Json dims_json(const RunHistory& history) {
  Json dims = Json::object();
  for (const std::string& entry : split(fact(history, "dims"), ',')) {
    const std::vector<std::string> sides = split(trim(entry), '=');
    if (sides.size() != 2) continue;
    const std::optional<int64_t> value = parse_integer(sides[1]);
    dims[sides[0]] = value ? Json(*value) : Json(sides[1]);
  }
  return dims;
}

Json winner_json(const RunHistory& history) {
  const std::vector<const PastCandidate*> champions = history.standing_champions();
  if (champions.empty()) return nullptr;
  const PastCandidate& winner = *champions.back();
  const double start_us = champions.front()->time_us;
  Json checks = Json::array();
  bool passed_emulator = false;
  for (const PastCheck& check : history.checks) {
    if (check.candidate != winner.id) continue;
    passed_emulator = passed_emulator || (check.judge == "emulator" && check.outcome == "pass");
    checks.push_back({{"judge", check.judge},
                      {"outcome", check.outcome},
                      {"seed", check.seed},
                      {"detail", excerpt(check.detail)},
                      {"at", time_of_day(check.at)}});
  }
  return {{"origin", history.design_of(winner).origin},
          {"knobs", knobs_json(winner)},
          {"time_us", winner.time_us},
          {"start_us", start_us},
          {"gain", start_us / winner.time_us},
          {"floor_share", history.setting.floor_us / winner.time_us},
          {"checks", checks},
          {"passed_emulator", passed_emulator},
          {"source", excerpt(source_of(history, winner), kMostSourceBytes)}};
}

Json checks_json(const RunHistory& history) {
  Json counts = Json::object();
  for (const char* outcome : {"pass", "fail", "unknown"})
    counts[outcome] = std::ranges::count(history.checks, outcome, &PastCheck::outcome);
  return counts;
}

Json run_json(const RunHistory& history) {
  const std::vector<PastCandidate>& candidates = history.candidates;
  const PastCommand& last = history.commands.back();
  int64_t tokens = 0;
  bool tokens_counted = true;
  double cost = 0;
  for (const auto& [request, reply] : history.exchanges) {
    tokens += reply.input_tokens + reply.output_tokens;
    tokens_counted = tokens_counted && (reply.counted || reply.request == 0);
    cost += reply.cost;
  }
  return {
      {"run", history.folder.string()},
      {"op", fact(history, "op")},
      {"dims", dims_json(history)},
      {"device", history.setting.device},
      {"measured", history.setting.measured},
      {"floor_us", history.setting.floor_us},
      {"output", history.setting.output},
      {"begun", time_of_day(history.commands.front().begun_at)},
      {"updated", time_of_day(last.last_at)},
      {"seconds", history.seconds()},
      {"commands", history.commands.size()},
      {"ending", last.ending.empty() ? Json() : Json(last.ending)},
      {"candidates", candidates.size()},
      {"refused", std::ranges::count_if(candidates, [](const auto& one) { return !one.failure.empty(); })},
      {"candidates_elsewhere", history.elsewhere.size()},
      {"tokens", tokens},
      {"tokens_counted", tokens_counted},
      {"cost", cost},
      {"winner", winner_json(history)},
      {"champions", champions_json(history)},
      {"lineage", lineage_json(history)},
      {"designs", designs_json(history)},
      {"moves", moves_json(history)},
      {"failures", failures_json(history)},
      {"models", models_json(history)},
      {"full_checks", checks_json(history)},
      {"spec", excerpt(fact(history, "spec"), kMostSourceBytes)}};
}

}  // namespace

std::string report_json(const std::vector<RunHistory>& runs) {
  Json entries = Json::array();
  for (const RunHistory& history : runs) entries.push_back(run_json(history));
  return dump_json({{"runs", entries}}, 2) + '\n';
}

std::string report_html(const std::vector<RunHistory>& runs) {
  Json page{{"several", runs.size() > 1}, {"runs", Json::array()}};
  for (const RunHistory& history : runs) {
    Json entry = run_json(history);
    entry["number"] = page["runs"].size() + 1;
    entry["chart"] = chart_json(history);
    page["runs"].push_back(std::move(entry));
  }
  return fill_html(page_files(), "page.html", page,
                   page_filters(parse_json(embedded_text(page_files(), "glossary.json"))));
}

}  // namespace stoker
