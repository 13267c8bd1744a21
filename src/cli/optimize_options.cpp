#include "cli/optimize_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.h"
#include "worker/worker_pool.h"

namespace stoker {
namespace {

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

Option duration_option(std::string names, std::optional<double>& target, std::string help) {
  return {std::move(names), "TIME", std::move(help), Arity::One,
          [&target](const std::string& value) { target = parse_duration(value); }};
}

Option strategy_option(Strategy& target) {
  return suggesting(
      {"guided", "metropolis", "greedy", "random"},
      {"--strategy", "NAME", "How knobs are tuned: guided, or blindly: metropolis, greedy or random (guided)",
       Arity::One, [&target](const std::string& value) { target = parse_strategy(value); }});
}

Option megakernel_option(Megakernel& target) {
  const auto take = [&target](const std::string& value) {
    if (value != "auto" && value != "only" && value != "never")
      throw UserError(fmt::format("expected auto, only or never, not '{}'", value));
    target = value == "auto"   ? Megakernel::IfPromising
             : value == "only" ? Megakernel::Only
                               : Megakernel::Never;
  };
  return suggesting({"auto", "only", "never"},
                    {"--megakernel", "WHEN", "Start from one persistent kernel: auto, only or never (auto)",
                     Arity::One, take});
}

}  // namespace

std::vector<Option> optimize_options(OptimizeOptions& target) {
  SharedOptions& shared = target.shared;
  std::vector<Option> options{
      list_option("specs", "SPEC", target.specs, "Specs (file.py or file.py:function), or folders of them"),
      text_option("-o,--output", "FILE", target.output,
                  "The tuned file to write (NAME.cu); for several specs, their folder"),
      text_option("--name", "NAME", target.name, "The NAME in NAME_launch (the op's)"),
      duration_option("--time", target.seconds,
                      "End within this time, such as 60s or 8h (45s; 30m with a model)"),
      positive_option("--candidates", target.candidates, INT32_MAX,
                      "End once the run has tried this many candidates"),
      percentage_option("--stop-within", target.stop_within,
                        "End once the best time is this near the floor, such as 5%"),
      duration_option("--stop-stalled", target.stall_seconds, "End after this long with no better kernel"),
      text_option("--run", "DIR", target.run, "Keep the run here, or go on with the one that is"),
      list_option("--from", "KERNEL", target.from, "Start from this kernel file too; may be repeated"),
      list_option("--warm-start", "DIR", target.warm_start,
                  "First try what was fast in similar runs here; may be repeated"),
      strategy_option(target.strategy),
      text_option("--weights", "FILE", target.weights, "Guide the search by a model from `stoker train`"),
      flag("--no-weights", target.no_weights, "Use no learned model, not even that of --weights"),
      megakernel_option(target.megakernel),
      needing_trust(list_option("--worker", "COMMAND", target.workers,
                                "A shell command that starts `stoker worker`, as by ssh; may be repeated")),
      needing_trust(
          positive_option("--slurm", target.slurm, kMostWorkers, "Start this many workers with srun")),
      emit_option(target.emitted),
      shared.set_option(),
      target.dynamic.dynamic_option("Take this dim at launch, both ends included; may be repeated"),
      target.dynamic.at_option(),
      shared.allow_option(),
      shared.device_option(),
      shared.arch_option(),
      shared.seed_option(),
      shared.json_option()};
  options = shared.with_demand_options(std::move(options));
  std::ranges::move(model_options(target.models), std::back_inserter(options));
  return options;
}

std::vector<std::string> worker_commands(const OptimizeOptions& options) {
  std::vector<std::string> commands = options.workers;
  if (std::ranges::any_of(commands, [](const std::string& command) { return trim(command).empty(); }))
    throw UserError("--worker: the command is empty");
  if (!options.slurm) return commands;
  if (!find_program("srun")) throw EnvironmentError("--slurm: srun is not on the PATH of this machine");

  // Inside an allocation, a step would otherwise take all its nodes, tasks and cores.
  const bool wants_gpu = options.shared.device != "cpu";
  commands.insert(
      commands.end(), *options.slurm,
      fmt::format("srun --unbuffered --job-name=stoker --nodes=1 --ntasks=1 --exact{} {} worker --device {}",
                  wants_gpu ? " --gpus=1" : "", shell_word(executable_path().string()),
                  wants_gpu ? "cuda" : "cpu"));
  return commands;
}

}  // namespace stoker
