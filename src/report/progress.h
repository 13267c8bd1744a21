#pragma once

#include <string>

#include "report/run_state.h"

namespace stoker {

// "88.31 us", or "88.31 us (estimate)" for the emulator's.
std::string format_kernel_time(double time_us, const DeviceInfo& device);

// "45 s", "3 min 20 s" or "7 h 59 min".
std::string format_duration(double seconds);

// The best time, its share of the floor, candidates a second and the time left.
std::string progress_line(const RunState& state);

// Notes, and under them a progress line: redrawn in place on a terminal, and elsewhere written ever more
// rarely, as suits a log. Text is made printable. A descriptor that has been closed does no harm.
class Progress {
 public:
  explicit Progress(int descriptor);

  void note(const std::string& text);
  void show(const RunState& state);

  // Takes the progress line off a terminal.
  void clear();

 private:
  void write(const std::string& text) const;
  size_t columns() const;

  int descriptor_;
  bool is_terminal_;
  bool drawn_ = false;
  double next_seconds_ = 0;
};

}  // namespace stoker
