#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/emitted_files.h"
#include "cli/optimize_models.h"
#include "cli/run_monitor.h"
#include "cli/shared_options.h"

namespace stoker {

// The arguments of `stoker optimize`. A string that was not given is empty.
struct OptimizeOptions {
  std::string spec;
  std::string output;
  std::string name;
  std::string run;
  std::vector<std::string> from;
  std::optional<double> seconds;
  std::optional<int64_t> candidates;
  EmittedKinds emitted;
  ModelOptions models;
  SharedOptions shared;
};

// Traces the spec, takes hold of the device and searches, aiming to end by the deadline.
void run_optimize_job(const OptimizeOptions& options, Instant deadline, RunMonitor& monitor,
                      const std::stop_token& stop);

}  // namespace stoker
