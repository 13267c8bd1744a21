#pragma once

#include <cstdint>
#include <optional>

#include "verify/verdict.h"

namespace stoker {

// Checks kernels on the emulator while a GPU searches, for the faults that a GPU hides.
class Auditor {
 public:
  virtual ~Auditor() = default;

  // Drops the audit that is under way, if there is one.
  virtual void start(const KernelFile& file, uint64_t seed) = 0;

  // The verdict on the last kernel, given once; nothing if it does not come within that time. An audit that
  // takes too long ends as unknown.
  virtual std::optional<Verdict> await(double seconds) = 0;
};

}  // namespace stoker
