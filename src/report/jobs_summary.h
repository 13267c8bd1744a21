#pragma once

// What `stoker optimize` prints at its end, where it had several specs.

#include <string>
#include <vector>

#include "report/run_state.h"

namespace stoker {

struct JobOutcome {
  std::string spec;
  std::string label;
  RunState state;     // it may have a best kernel even after an error
  std::string error;  // empty if there was none; set wherever there is no best kernel
  bool bad_input = false;
};

std::string jobs_table(const std::vector<JobOutcome>& results);
std::string jobs_json(const std::vector<JobOutcome>& results);

}  // namespace stoker
