#pragma once

#include <algorithm>
#include <chrono>

namespace stoker {

using Instant = std::chrono::steady_clock::time_point;

inline Instant now() { return std::chrono::steady_clock::now(); }

inline double seconds_since(Instant start) { return std::chrono::duration<double>(now() - start).count(); }

inline Instant deadline_after(double seconds) {
  constexpr double kLongest = 1e9;  // thirty years; more would overflow the clock's nanoseconds
  const std::chrono::duration<double> wait(std::min(seconds, kLongest));
  return now() + std::chrono::duration_cast<Instant::duration>(wait);
}

}  // namespace stoker
