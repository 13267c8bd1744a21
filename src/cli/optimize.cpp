#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/interrupts.h"
#include "cli/optimize_job.h"
#include "report/run_summary.h"

namespace stoker {
namespace {

constexpr double kUsualSeconds = 45;
constexpr double kUsualSecondsWithModel = 1800;  // a strong model thinks for many minutes

constexpr double kWatchSeconds = 0.02;
constexpr double kExitSeconds = 0.2;      // kept back from --time
constexpr double kWindDownSeconds = 0.4;  // kept back from the search
constexpr double kGraceSeconds = 1;       // for a search that is over to end its children

// "90", "45s", "1.5m", "8h" or "1h30m".
double parse_duration(const std::string& text) {
  constexpr std::string_view kUnits = "smhd";
  constexpr std::array<double, 4> kSeconds{1, 60, 3600, 86400};
  const auto refuse = [&] {
    throw UserError(fmt::format("expected a time above zero, such as 45s, 10m or 8h, not '{}'", text));
  };
  double seconds = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_not_of("0123456789.", at), text.size());
    const std::string digits = text.substr(at, end - at);
    char* rest = nullptr;
    const double number = std::strtod(digits.c_str(), &rest);
    const size_t unit = end == text.size() ? 0 : kUnits.find(text[end]);
    if (digits.empty() || *rest != '\0' || unit == std::string_view::npos || (end == text.size() && at > 0))
      refuse();
    seconds += number * kSeconds.at(unit);
    at = end + 1;
  }
  if (!(seconds > 0)) refuse();
  return seconds;
}

class OptimizeCommand : public Subcommand {
 public:
  Usage usage() override {
    SharedOptions& shared = options_.shared;
    const Option time{"--time", "TIME", "End within this time, such as 60s or 8h (45s; 30m with a model)",
                      Arity::One,
                      [this](const std::string& value) { options_.seconds = parse_duration(value); }};
    Usage usage{
        .name = "optimize",
        .summary = "Search for the fastest right kernel for a spec, and write it as a tuned file",
        .options = {text_option("spec", "SPEC", options_.spec, "A spec: file.py or file.py:function"),
                    text_option("-o,--output", "FILE", options_.output, "The tuned file to write (NAME.cu)"),
                    text_option("--name", "NAME", options_.name, "The NAME in NAME_launch (the op's)"), time,
                    positive_option("--candidates", options_.candidates, INT32_MAX,
                                    "End once the run has tried this many candidates"),
                    text_option("--run", "DIR", options_.run,
                                "Keep the run here, or go on with the one that is"),
                    list_option("--from", "KERNEL", options_.from,
                                "Start from this kernel file too; may be repeated"),
                    emit_option(options_.emitted), shared.set_option(), shared.allow_option(),
                    shared.device_option(), shared.arch_option(), shared.seed_option(), shared.json_option()},
        .examples = {"stoker optimize rmsnorm.py -o rmsnorm.cu --time 60s",
                     "stoker optimize mla.py --run runs/mla --time 8h --llm http://localhost:8000/v1 "
                     "--model qwen3-coder",
                     "stoker optimize mla.py --batch mla-batch"}};
    std::ranges::move(model_options(options_.models), std::back_inserter(usage.options));
    return usage;
  }

  // The job runs on a thread of its own, so that the time limit and Ctrl-C hold even while it is stuck in a
  // spec, a compile or a hanging kernel.
  ExitCode run() override {
    const Instant begin = now();
    const std::optional<double> seconds = seconds_allowed();
    const Instant deadline = seconds ? deadline_after(*seconds - kWindDownSeconds) : Instant::max();
    // All temporary files go into one folder, which can be removed without waiting for their owners.
    std::optional<TemporaryDirectory> temporary(std::in_place);
    setenv("TMPDIR", temporary->path().c_str(), 1);
    const Interrupts interrupts;
    RunMonitor monitor(begin, seconds);
    std::stop_source stop;
    std::future<void> job = std::async(
        std::launch::async, [&] { run_optimize_job(options_, deadline, monitor, stop.get_token()); });

    Instant cutoff = options_.seconds ? deadline_after(*options_.seconds - kExitSeconds) : Instant::max();
    while (!has_ended(job) && now() < cutoff) {
      if (interrupts.wait(kWatchSeconds)) stop.request_stop();
      if (monitor.refresh().status.finished || stop.stop_requested())
        cutoff = std::min(cutoff, deadline_after(kGraceSeconds));
    }

    RunState state = monitor.close();
    if (!state.status.ending)
      state.status.ending = stop.stop_requested() ? Ending::Interrupted : Ending::Time;
    if (has_ended(job)) {
      finish(job, state);
      return conclude(state);
    }
    // The output file and the journal are whole at every moment, and our children end when we do.
    const ExitCode code = conclude(state);
    temporary.reset();
    std::_Exit(static_cast<int>(std::fflush(stdout) == 0 ? code : ExitCode::CouldNotTell));
  }

 private:
  static bool has_ended(const std::future<void>& job) {
    return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  static void finish(std::future<void>& job, const RunState& state) {
    try {
      job.get();
    } catch (const std::exception&) {
      if (state.best)
        std::fputs(printable(fmt::format("{} holds the best kernel so far; --run {} goes on from here\n",
                                         state.output, state.run))
                       .c_str(),
                   stderr);
      throw;
    }
  }

  std::optional<double> seconds_allowed() const {
    if (options_.seconds || options_.candidates) return options_.seconds;
    return options_.models.llm.empty() ? kUsualSeconds : kUsualSecondsWithModel;
  }

  ExitCode conclude(const RunState& state) const {
    if (!state.best && state.status.ending == Ending::Waiting) {
      const std::string text = fmt::format(
          "no kernel has passed yet, and {} requests wait in {}; once replies are there, run the same "
          "command again\n",
          state.status.replies.waiting, state.batch);
      std::fputs(printable(text).c_str(), stderr);
      return ExitCode::CouldNotTell;
    }
    if (!state.best) {
      std::fputs(
          state.status.ending == Ending::Interrupted
              ? "error: interrupted before any kernel had passed the check\n"
              : "error: the time was up before any kernel had passed the check; allow more with --time, "
                "or choose smaller dims with --set\n",
          stderr);
      return ExitCode::CouldNotTell;
    }
    std::fputs((options_.shared.json ? summary_json(state) : summary_text(state)).c_str(), stdout);
    emit_beside(state.output, "", options_.emitted);
    return ExitCode::Done;
  }

  OptimizeOptions options_;
};

}  // namespace

std::unique_ptr<Subcommand> make_optimize_command() { return std::make_unique<OptimizeCommand>(); }

}  // namespace stoker
