#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/dynamic/optimize_dynamic.h"
#include "cli/dynamic/territories.h"
#include "cli/interrupts.h"
#include "cli/optimize_many.h"
#include "compile/compilers.h"
#include "report/run_summary.h"

namespace stoker {
namespace {

constexpr double kUsualSeconds = 45;
constexpr double kUsualSecondsWithModel = 1800;  // a strong model thinks for many minutes

constexpr double kWatchSeconds = 0.02;
constexpr double kExitSeconds = 0.2;      // kept back from --time
constexpr double kWindDownSeconds = 0.4;  // kept back from the search
constexpr double kGraceSeconds = 1;       // for a search that is over to end its children

// Each worker, compiler and run takes four, and the usual limit is 1024.
void allow_more_files() {
  constexpr rlim_t kFiles = 8192;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(kFiles, limit.rlim_max));
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool has_ended(const std::future<void>& work) {
  return work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void tell(const std::string& text) { std::fputs(printable(text + '\n').c_str(), stderr); }

std::string why_no_kernel(const RunState& state) {
  if (state.status.ending == Ending::Waiting)
    return fmt::format(
        "no kernel has passed yet, and {} requests wait in {}; once replies are there, run the same command "
        "again",
        state.status.replies.waiting, state.batch);
  if (state.status.ending == Ending::Interrupted) return "interrupted before any kernel had passed the check";
  return "the time was up before any kernel had passed the check; allow more with --time, or choose smaller "
         "dims "
         "with --set";
}

class OptimizeCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "optimize",
            .summary = "Search for the fastest right kernel for a spec, and write it as a tuned file",
            .options = optimize_options(options_),
            .examples = {"stoker optimize rmsnorm.py -o rmsnorm.cu --time 60s",
                         "stoker optimize mla.py --time 8h --llm http://localhost:8000/v1 --model qwen3",
                         "stoker optimize rmsnorm.py --dynamic M=1..8192 --at M=1 --at M=128 --at M=8192",
                         "stoker optimize mla.py --batch mla-batch",
                         "stoker optimize specs/ -o tuned/ --run runs/ --time 8h --slurm 4"}};
  }

  // The work is done on a thread of its own, so that the time limit and Ctrl-C hold even while it is stuck in
  // a spec or a compile.
  ExitCode run() override {
    const Instant begin = now();
    options_.dynamic.require_sense(options_.shared.dims);
    if (has_many_specs(options_)) listed_ = list_specs(options_);
    const std::optional<double> seconds = seconds_allowed();
    const Instant deadline = seconds ? deadline_after(*seconds - kWindDownSeconds) : Instant::max();
    allow_more_files();
    // All temporary files go into one folder, which can be removed without waiting for their owners.
    std::optional<TemporaryDirectory> temporary(std::in_place);
    setenv("TMPDIR", temporary->path().c_str(), 1);
    const Interrupts interrupts;
    JobBoard board(board_entries(), begin, seconds);
    std::stop_source stop;
    const WorkerPoolOptions workers{
        .devices = parse_device_request(options_.shared.device, options_.shared.arch),
        .commands = worker_commands(options_),
        .environment = {{"TMPDIR", temporary->path().parent_path().string()}},
        .note = [&board](const std::string& text) { board.note(text); },
        .stop = stop.get_token()};
    std::future<void> work = std::async(std::launch::async, [&] { optimize(workers, deadline, board); });

    Instant cutoff = options_.seconds ? deadline_after(*options_.seconds - kExitSeconds) : Instant::max();
    while (!has_ended(work) && now() < cutoff) {
      if (interrupts.wait(kWatchSeconds)) stop.request_stop();
      if (board.refresh() || stop.stop_requested()) cutoff = std::min(cutoff, deadline_after(kGraceSeconds));
    }

    std::vector<JobOutcome> results = board.close();
    // One variant's failure stops the others, and is the only cause to tell.
    const bool is_explained = is_dynamic() && std::ranges::any_of(results, [](const JobOutcome& result) {
                                return !result.state.best && !result.error.empty();
                              });
    for (JobOutcome& result : results) {
      std::optional<Ending>& ending = result.state.status.ending;
      if (!ending) ending = stop.stop_requested() ? Ending::Interrupted : Ending::Time;
      if (!result.state.best && result.error.empty() && !is_explained)
        result.error = why_no_kernel(result.state);
    }
    if (has_ended(work)) {
      finish(work, results.front().state);
      return conclude(results);
    }
    // The output file and the journal are whole at every moment, and our children end when we do.
    const ExitCode code = conclude(results);
    temporary.reset();
    std::_Exit(static_cast<int>(std::fflush(stdout) == 0 ? code : ExitCode::CouldNotTell));
  }

 private:
  void optimize(const WorkerPoolOptions& pool_options, Instant deadline, JobBoard& board) const {
    // A GPU takes about as long to start as Python does.
    auto starting =
        std::async(std::launch::async, [&] { return std::make_unique<WorkerPool>(pool_options); });
    std::unique_ptr<const JobPlan> plan = listed_.empty() ? std::make_unique<JobPlan>(options_) : nullptr;
    const std::unique_ptr<WorkerPool> workers = starting.get();
    const std::unique_ptr<Compiler> compiler = make_compiler_pool();
    const Workshop workshop{*workers, *compiler, deadline, pool_options.stop};
    if (!plan) return optimize_many(listed_, workshop, board);
    if (is_dynamic()) return optimize_dynamic(*plan, workshop, board);

    OptimizeJob job(std::move(plan), workshop, board.give_turn(0));
    job.search().explore();
    job.conclude(deadline);
  }

  bool is_dynamic() const { return !options_.dynamic.ranges.empty(); }

  size_t searches_asked_for() const {
    const DynamicOptions& dynamic = options_.dynamic;
    if (!is_dynamic()) return std::max<size_t>(1, listed_.size());
    return (dynamic.sizes.empty() ? usual_sizes(dynamic.ranges) : dynamic.sizes).size();
  }

  static void finish(std::future<void>& work, const RunState& state) {
    try {
      work.get();
    } catch (const Interrupted&) {
      return;
    } catch (const std::exception&) {
      if (state.best)
        tell(fmt::format("{} holds the best kernel so far; --run {} goes on from here", state.output,
                         state.run));
      throw;
    }
  }

  std::vector<JobBoard::Entry> board_entries() const {
    if (listed_.empty()) return {{.spec = options_.specs.front()}};
    std::vector<JobBoard::Entry> entries;
    for (const ListedSpec& one : listed_)
      entries.push_back({.spec = one.options.specs.front(), .label = one.label});
    return entries;
  }

  std::optional<double> seconds_allowed() const {
    if (options_.seconds || options_.candidates || options_.stall_seconds) return options_.seconds;
    const auto specs = static_cast<double>(searches_asked_for());
    return options_.models.llm.empty() ? specs * kUsualSeconds
                                       : std::max(specs * kUsualSeconds, kUsualSecondsWithModel);
  }

  ExitCode conclude(const std::vector<JobOutcome>& results) const {
    const bool json = options_.shared.json;
    const JobOutcome& first = results.front();
    if (is_dynamic()) {
      conclude_variants(results);
    } else if (!listed_.empty()) {
      std::fputs((json ? jobs_json(results) : jobs_table(results)).c_str(), stdout);
    } else if (first.state.best) {
      std::fputs((json ? summary_json(first.state) : summary_text(first.state)).c_str(), stdout);
    } else {
      tell(first.state.status.ending == Ending::Waiting ? first.error : "error: " + first.error);
    }
    std::vector<Path> tuned;
    for (const JobOutcome& result : results)
      if (result.state.best && !is_dynamic()) tuned.emplace_back(result.state.output);
    const ExitCode emitting = emit_beside_each(tuned, "", options_.emitted);
    if (std::ranges::any_of(results, &JobOutcome::bad_input)) return ExitCode::BadInput;
    if (emitting != ExitCode::Done) return emitting;
    return std::ranges::all_of(results, [](const JobOutcome& result) { return result.error.empty(); })
               ? ExitCode::Done
               : ExitCode::CouldNotTell;
  }

  // The file is there only if every variant has a kernel.
  void conclude_variants(const std::vector<JobOutcome>& results) const {
    const auto has_kernel = [](const JobOutcome& result) { return result.state.best.has_value(); };
    for (const JobOutcome& result : results)
      if (!has_kernel(result) && !result.error.empty())
        tell((result.state.status.ending == Ending::Waiting ? "" : "error: ") +
             (result.label.empty() ? "" : result.label + ": ") + result.error);
    if (!std::ranges::all_of(results, has_kernel)) {
      if (const auto done = std::ranges::find_if(results, has_kernel); done != results.end())
        tell(fmt::format("{} needs a kernel for every variant; --run {} goes on from those that have one",
                         done->state.output, Path(done->state.run).parent_path().string()));
      return;
    }
    const Ranges& ranges = options_.dynamic.ranges;
    std::fputs(
        (options_.shared.json ? variants_json(results, ranges) : variants_table(results, ranges)).c_str(),
        stdout);
    emit_beside(results.front().state.output, "", options_.emitted);
  }

  OptimizeOptions options_;
  std::vector<ListedSpec> listed_;  // empty where it was given one file
};

}  // namespace

std::unique_ptr<Subcommand> make_optimize_command() { return std::make_unique<OptimizeCommand>(); }

}  // namespace stoker
