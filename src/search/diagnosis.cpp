#include "search/diagnosis.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.h"
#include "device/launch_limits.h"

namespace stoker {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kRegistersPerScheduler = 16384;
constexpr int64_t kSchedulers = 4;
constexpr int64_t kRegisterGranule = 8;
constexpr int64_t kMostBlocksPerSm = 32;
constexpr int64_t kReservedSharedBytes = 1024;  // for each block

constexpr double kWorstTailUse = 0.9;
constexpr double kLaunchUs = 3;  // the least that a timed launch adds to the floor
constexpr double kNearFloor = 1.06;
constexpr double kShortKernelUs = 15;
constexpr double kNotableWaste = 1.25;
constexpr double kNotableShareOfTraffic = 0.2;
constexpr double kNotableShareOfStalls = 0.15;
constexpr size_t kMostRemarkBytes = 800;
constexpr size_t kMostLaunches = 12;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
std::string percent(double share) { return fmt::format("{:.0f}", 100 * share); }

class Diagnosis {
 public:
  Diagnosis(const DeviceInfo& device, const Prompts& prompts) : device_(device), prompts_(prompts) {}

  void rates(const Work& work, double time_us, const std::string& code) {
    const double seconds = time_us / 1e6;
    say("traffic", {{"rate", format_bytes(work.bytes / seconds)},
                    {"percent", percent(work.bytes / seconds / device_.bytes_per_second)}});
    const double operations = work.matrix_operations + work.other_operations;
    say("arithmetic", {{"percent", percent(operations / seconds / device_.f32_operations_per_second)}});
    const double limit_us = floor_us(work, device_);
    const bool narrow_products = work.matrix_operations > 0 && dtype_bytes(work.matrix_type) <= 2;
    if (narrow_products && code.find("mma") != std::string::npos) {
      say("tensor_cores",
          {{"percent", percent(work.matrix_operations / seconds / device_.matrix_operations_per_second)}});
    } else if (narrow_products &&
               work.matrix_operations / device_.f32_operations_per_second > limit_us / 1e6 / 4) {
      say("idle_tensor_cores", {});
    }
    if (time_us < kNearFloor * limit_us + kLaunchUs) say("near_floor", {});
    if (time_us < kShortKernelUs) say("short", {});
  }

  void launches(const Launches& launches, const CompilerReport& report) {
    const size_t steps = launches.steps.size();
    if (steps > 1)
      say("steps", {{"steps", std::to_string(steps)},
                    {"workspace", format_bytes(static_cast<double>(launches.workspace_bytes))}});
    for (size_t i = 0; i < std::min(steps, kMostLaunches); ++i)
      if (const auto* step = std::get_if<KernelStep<int64_t>>(&launches.steps[i]);
          step != nullptr && report.resources.contains(step->kernel))
        launch(*step, report.resources.at(step->kernel));
    for (const std::string& line : split(report.log, '\n'))
      if (line.find("(C") != std::string::npos) say("remark", {{"remark", line.substr(0, kMostRemarkBytes)}});
  }

  void profile(const Candidate& candidate) {
    const std::optional<Profiled>& profiled = candidate.design->profiled;
    if (!profiled || profiled->steps.empty()) return;
    const std::vector<StepProfile>& steps = profiled->steps;
    if (steps.size() == 1 && steps[0].counters.busy.empty()) return;
    if (profiled->setting != candidate.setting)
      say("profiled_elsewhere",
          {{"knobs", describe_constants(candidate.design->space.named(profiled->setting))}});
    for (const StepProfile& step : std::span(steps).first(std::min(steps.size(), kMostLaunches))) {
      if (steps.size() > 1)
        say(step.kernel.empty() ? "zero_time" : "launch_time",
            {{"kernel", step.kernel}, {"time_us", fmt::format("{:.1f}", step.time_us)}});
      if (!step.counters.busy.empty()) counters(step.kernel, step.counters);
    }
  }

  void counts(const Candidate& candidate, const Graph& graph) {
    const Counted& counted = candidate.design->counted;
    if (counted.launches.empty()) return;
    if (counted.setting != candidate.setting)
      say("counted_elsewhere",
          {{"knobs", describe_constants(candidate.design->space.named(counted.setting))}});
    const bool is_timed = candidate.design->profiled && !candidate.design->profiled->steps.empty();
    double total_us = 0;
    for (const LaunchCounts& launch : counted.launches) total_us += launch.estimate_us;
    for (size_t i = 0; i < std::min(counted.launches.size(), kMostLaunches); ++i) {
      const LaunchCounts& launch = counted.launches[i];
      if (counted.launches.size() > 1 && !is_timed)
        say("share", {{"kernel", launch.kernel}, {"percent", percent(launch.estimate_us / total_us)}});
      accesses(launch, graph);
    }
  }

  // The best time at each value of each knob shows what the kernel is sensitive to.
  void tuning(const Design& design) {
    std::map<std::string, int> failures;
    for (const auto& [setting, candidate] : design.candidates)
      if (!candidate->failure.empty()) ++failures[candidate->failure];
    for (const auto& [reason, count] : failures)
      say("refused_settings", {{"count", std::to_string(count)}, {"reason", reason}});

    const std::vector<Knob>& knobs = design.file.plan.knobs;
    for (size_t i = 0; i < knobs.size(); ++i) {
      std::map<int64_t, double> best_us;
      for (const auto& [setting, candidate] : design.candidates) {
        if (!candidate->passed()) continue;
        double& best = best_us.try_emplace(setting[i], candidate->time_us).first->second;
        best = std::min(best, candidate->time_us);
      }
      std::vector<std::string> times;
      times.reserve(best_us.size());
      for (const auto& [value, time_us] : best_us) times.push_back(fmt::format("{}: {:.1f}", value, time_us));
      if (times.size() > 1) say("knob", {{"knob", knobs[i].name}, {"times", join(times, ", ")}});
    }
  }

  std::string text() const { return join(lines_, "\n"); }

 private:
  void launch(const KernelStep<int64_t>& step, const KernelResources& resources) {
    const int64_t blocks = volume(step.grid);
    const int64_t warps = ceil_div(volume(step.block), kWarp);
    const int64_t shared = resources.static_shared_bytes + step.shared.value_or(0);
    const int64_t warp_registers =
        kWarp * kRegisterGranule * ceil_div(std::max(resources.registers, 1), kRegisterGranule);
    const auto [resident, limit] = std::min<std::pair<int64_t, std::string_view>>(
        {{device_.threads_per_sm / kWarp / warps, "threads"},
         {kRegistersPerScheduler / warp_registers * kSchedulers / warps, "registers"},
         {device_.shared_bytes_per_sm / (shared + kReservedSharedBytes), "shared memory"},
         {kMostBlocksPerSm, "blocks"}});
    const double waves =
        static_cast<double>(blocks) / static_cast<double>(std::max<int64_t>(resident, 1) * device_.sm_count);
    const PromptValues values{{"kernel", step.kernel},
                              {"blocks", std::to_string(blocks)},
                              {"threads", std::to_string(volume(step.block))},
                              {"registers", std::to_string(resources.registers)},
                              {"shared", std::to_string(shared)},
                              {"resident", std::to_string(resident)},
                              {"warps", std::to_string(resident * warps)},
                              {"limit", std::string(limit)},
                              {"waves", fmt::format("{:.2f}", waves)},
                              {"spill", std::to_string(resources.spill_bytes)}};
    say("launch", values);
    if (resources.spill_bytes > 0) say("spills", values);
    const double balance = static_cast<double>(blocks) /
                           static_cast<double>(ceil_div(blocks, device_.sm_count) * device_.sm_count);
    if (balance < kWorstTailUse) {
      say("idle_sms", {{"kernel", step.kernel}, {"percent", percent(1 - balance)}});
    } else if (waves > 1 && waves / std::ceil(waves) < kWorstTailUse) {
      say("tail", {{"kernel", step.kernel}, {"percent", percent(waves - std::floor(waves))}});
    }
  }

  void counters(const std::string& kernel, const Counters& counters) {
    PromptValues values{{"kernel", kernel}, {"bytes", format_bytes(counters.memory_bytes)}};
    for (const char* unit : {"memory", "l2", "l1", "tensor", "issue", "warps"})
      values[unit] = counters.busy.contains(unit) ? percent(counters.busy.at(unit)) : "?";
    say("counters", values);
    for (const auto& [cause, share] : counters.stalls)
      if (share > kNotableShareOfStalls)
        say("stall_" + cause, {{"kernel", kernel}, {"percent", percent(share)}});
  }

  void accesses(const LaunchCounts& launch, const Graph& graph) {
    const auto times = [&](const char* finding, double ratio, PromptValues values = {}) {
      values.insert({{"kernel", launch.kernel}, {"ratio", fmt::format("{:.1f}", ratio)}});
      if (ratio > kNotableWaste) say(finding, values);
    };
    const auto for_each_sm = [&](double count) { return fmt::format("{:.0f}", count / device_.sm_count); };
    say("instructions", {{"kernel", launch.kernel},
                         {"count", for_each_sm(launch.warp_instructions)},
                         {"cycles", for_each_sm(launch.shared_cycles)}});
    if (launch.global_bytes > 0) times("uncoalesced", launch.sector_bytes / launch.global_bytes);
    if (launch.least_shared_cycles > 0)
      times("bank_conflicts", launch.shared_cycles / launch.least_shared_cycles);
    if (launch.local_bytes > 0)
      say("local_memory", {{"kernel", launch.kernel}, {"bytes", format_bytes(launch.local_bytes)}});
    const double least_bytes = count_work(graph).bytes;
    for (const Tensor& input : graph.inputs) {
      const auto found = launch.rereads.find(input.name);
      const double bytes =
          found == launch.rereads.end() ? 0 : found->second * static_cast<double>(input.bytes());
      if (bytes > kNotableShareOfTraffic * least_bytes)
        times("rereads", found->second, {{"tensor", input.name}, {"bytes", format_bytes(bytes)}});
    }
  }

  void say(const std::string& finding, const PromptValues& values) {
    const std::string words = prompts_.fill_part("diagnosis.md", finding, values);
    if (!words.empty()) lines_.push_back("- " + words);
  }

  const DeviceInfo& device_;
  const Prompts& prompts_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string diagnose(const Candidate& candidate, const CompilerReport& report, const Graph& graph,
                     const DeviceInfo& device, const Prompts& prompts) {
  const KernelFile file = candidate.file();
  Diagnosis diagnosis(device, prompts);
  diagnosis.rates(count_work(graph), candidate.time_us, file.code);
  diagnosis.launches(resolve_plan(file, graph, constants_of(file, graph, device.sm_count)), report);
  diagnosis.profile(candidate);
  diagnosis.counts(candidate, graph);
  diagnosis.tuning(*candidate.design);
  return diagnosis.text();
}

}  // namespace stoker
