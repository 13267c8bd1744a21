#pragma once

#include <cstdint>
#include <optional>

#include "verify/timing.h"

namespace stoker {

struct Audit {
  Verdict verdict;
  std::vector<LaunchCounts> counts;  // at the full dims; none unless it passed
};

// Checks kernels on the emulator while a GPU searches, for the faults that a GPU hides.
class Auditor {
 public:
  virtual ~Auditor() = default;

  // Drops the audit that is under way, if there is one.
  virtual void start(const KernelFile& file, uint64_t seed) = 0;

  // That of the last kernel, given once; nothing if it does not come within that time. An audit that
  // takes too long ends as unknown.
  virtual std::optional<Audit> await(double seconds) = 0;
};

}  // namespace stoker
