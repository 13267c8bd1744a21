#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/dynamic/dynamic_options.h"
#include "cli/emitted_files.h"
#include "cli/optimize_models.h"
#include "cli/shared_options.h"
#include "lower/lower.h"
#include "search/strategy.h"

namespace stoker {

// The arguments of `stoker optimize`, or of one of its specs. A string that was not given is empty.
struct OptimizeOptions {
  std::vector<std::string> specs;
  std::string output;
  bool is_output_named =
      true;  // false where it is made up from a folder, and so may replace only a tuned file
  std::string name;
  std::string run;
  std::vector<std::string> from;
  std::vector<std::string> warm_start;
  Strategy strategy = Strategy::Guided;
  std::string weights;
  bool no_weights = false;
  EmittedKinds emitted;
  DynamicOptions dynamic;
  Megakernel megakernel = Megakernel::IfPromising;

  std::optional<double> seconds;
  std::optional<int64_t> candidates;
  std::optional<double> stop_within;  // 0.05 for 5% above the floor
  std::optional<double> stall_seconds;

  std::vector<std::string> workers;
  std::optional<int64_t> slurm;

  ModelOptions models;
  SharedOptions shared;
};

// They write to `target`.
std::vector<Option> optimize_options(OptimizeOptions& target);

// Those of --worker, and those that --slurm stands for.
std::vector<std::string> worker_commands(const OptimizeOptions& options);

}  // namespace stoker
