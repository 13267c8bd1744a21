#include "report/run_summary.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/json.h"
#include "base/text.h"
#include "report/progress.h"

namespace stoker {
namespace {

struct EndingWords {
  const char* name;
  const char* phrase;
};

// Indexed by Ending.
constexpr std::array<EndingWords, 7> kEndings{{{"time", "the time was up"},
                                               {"candidates", "the limit on candidates was reached"},
                                               {"exhausted", "nothing promising was left to try"},
                                               {"interrupted", "interrupted"},
                                               {"waiting", "only replies were left to wait for"},
                                               {"floor", "it was near enough to the floor"},
                                               {"stalled", "it had stalled"}}};

// The floor is soft by a few per cent, and more where the outputs fit in L2.
constexpr double kSuspectShareOfFloor = 0.7;

const EndingWords& ending_words(const RunState& state) {
  return kEndings.at(static_cast<size_t>(state.status.ending.value_or(Ending::Interrupted)));
}

int64_t refused(const Counts& counts) {
  int64_t sum = 0;
  for (const auto& [reason, count] : counts.failures) sum += count;
  return sum;
}

double rounded(double value) { return std::round(value * 1000) / 1000; }

Json verdicts_json(const Counts& counts) {
  Json verdicts{{"pass", counts.candidates - refused(counts)}};
  for (const auto& [reason, count] : counts.failures) verdicts[reason] = count;
  return verdicts;
}

Json moves_json(const Counts& counts) {
  Json moves = Json::object();
  for (size_t i = 0; i < kMoveNames.size(); ++i) {
    const MoveTally& tally = counts.moves.at(i);
    moves[std::string(kMoveNames.at(i))] = {
        {"candidates", tally.candidates}, {"proposed", tally.proposed}, {"accepted", tally.accepted}};
  }
  return moves;
}

Json model_json(const RunState& state) {
  if (state.model.empty()) return nullptr;
  const SearchStatus& status = state.status;
  const ReplyTotals& totals = status.replies;
  return {{"name", state.model},
          {"requests", totals.requests},
          {"waiting", totals.waiting},
          {"replies", totals.replies},
          {"parsed", totals.parsed},
          {"compiled", totals.compiled},
          {"passed", totals.passed},
          {"improved", totals.improved},
          {"fates", totals.fates},
          {"input_tokens", totals.input_tokens},
          {"cached_tokens", totals.cached_tokens},
          {"output_tokens", totals.output_tokens},
          {"tokens_counted", totals.counted},
          {"cost", totals.cost},
          {"failure", status.model_failure.empty() ? Json() : Json(status.model_failure)}};
}

}  // namespace

std::string_view ending_name(const RunState& state) { return ending_words(state).name; }

std::string summary_text(const RunState& state) {
  const BestKernel& best = state.best.value();
  const SearchStatus& status = state.status;
  std::string text =
      fmt::format("{}: {} {} {}\n", state.output, format_kernel_time(best.time_us, state.device),
                  state.device.emulated ? "for" : "on", state.device.name);
  const auto row = [&](std::string_view name, const std::string& value) {
    text += fmt::format("  {:<8}{}\n", name, value);
  };
  row("kernel", best.origin + (best.knobs.empty() ? "" : " (" + describe_constants(best.knobs) + ")"));
  row("check", best.checked);
  row("start", fmt::format("{}, {:.2f} times the best", format_kernel_time(best.start_us, state.device),
                           best.start_us / best.time_us));
  row("floor",
      fmt::format("{:.2f} us, {:.0f}% of the best", state.floor_us, 100 * state.floor_us / best.time_us));
  row("search",
      fmt::format("{} tried, {} refused, in {}; {}", status.counts.candidates, refused(status.counts),
                  format_duration(state.seconds), ending_words(state).phrase));
  if (!state.model.empty()) {
    const ReplyTotals& totals = status.replies;
    row("model", fmt::format("{}: {} replies; {} parsed, {} compiled, {} passed, {} improved", state.model,
                             totals.replies, totals.parsed, totals.compiled, totals.passed, totals.improved));
    row("tokens", fmt::format("{}{} in ({} cached), {} out{}", totals.counted ? "" : "an estimated ",
                              totals.input_tokens, totals.cached_tokens, totals.output_tokens,
                              totals.cost > 0 ? fmt::format("; they cost {:.2f}", totals.cost) : ""));
  }
  if (!state.batch.empty() && status.replies.waiting > 0)
    row("batch", fmt::format("{}: {} requests wait; once replies are there, run the same command again",
                             state.batch, status.replies.waiting));
  row("run", state.run);
  if (state.device.emulated)
    text += "No GPU ran this kernel. To measure and tune it on one, pass it to --from there.\n";
  else if (best.time_us < kSuspectShareOfFloor * state.floor_us)
    text +=
        "This time is far under the floor, which counts all the work that the spec spells out, masked or "
        "not.\n";
  return printable(text);
}

Json summary_fields(const RunState& state) {
  const BestKernel& best = state.best.value();
  const Counts& counts = state.status.counts;
  return {{"output", state.output},
          {"op", state.op},
          {"dims", state.dims},
          {"device", state.device.name},
          {"arch", state.device.arch},
          {"measured", !state.device.emulated},
          {"start_us", rounded(best.start_us)},
          {"best_us", rounded(best.time_us)},
          {"floor_us", rounded(state.floor_us)},
          {"origin", best.origin},
          {"knobs", best.knobs},
          {"checked", best.checked},
          {"reference", state.traced ? "graph" : "function"},
          {"candidates", counts.candidates},
          {"resumed", state.status.resumed},
          {"duplicates", counts.duplicates},
          {"verdicts", verdicts_json(counts)},
          {"moves", moves_json(counts)},
          {"model", model_json(state)},
          {"ending", ending_words(state).name},
          {"seconds", rounded(state.seconds)},
          {"first_kernel_seconds", rounded(state.first_kernel_seconds)},
          {"candidates_per_second", rounded(state.candidates_per_second())},
          {"peak_memory_bytes", state.peak_memory_bytes},
          {"seed", state.seed},
          {"run", state.run}};
}

std::string summary_json(const RunState& state) { return dump_json(summary_fields(state), 2) + '\n'; }

}  // namespace stoker
