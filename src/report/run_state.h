#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "device/device_info.h"
#include "search/listener.h"

namespace stoker {

// The kernel in the output file.
struct BestKernel {
  std::string origin;
  Constants knobs;
  double time_us = 0;
  double start_us = 0;
  std::string checked;
};

// All that the user is told of one `stoker optimize`, at one moment. Seconds count from the command's start.
struct RunState {
  std::string label;  // opens each line of progress, where a command has several specs
  std::string op;
  Constants dims;
  bool traced = true;  // false where the spec's own function is the reference
  DeviceInfo device;
  double floor_us = 0;
  std::string output;
  std::string run;    // the journal's folder
  std::string model;  // empty for none
  std::string batch;  // the folder of --batch
  uint64_t seed = 0;

  SearchStatus status;
  std::optional<BestKernel> best;

  double seconds = 0;
  std::optional<double> seconds_allowed;
  double first_kernel_seconds = 0;  // when the output file was first written
  double searching_seconds = 0;     // from the first candidate's proposal to the last one's verdict
  int64_t peak_memory_bytes = 0;

  double candidates_per_second() const {
    const auto judged = static_cast<double>(status.counts.candidates - status.resumed);
    return searching_seconds > 0 ? judged / searching_seconds : 0;
  }
};

}  // namespace stoker
