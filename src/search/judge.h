#pragma once

#include <cstdint>

#include "verify/verdict.h"

namespace stoker {

// Checks candidates. Unlike an Evaluator it sees their source, and so may build them again at other dims.
class Judge {
 public:
  virtual ~Judge() = default;

  // The detail of a full check's pass says how it was checked.
  virtual Verdict judge(const KernelFile& file, const Program& program, Depth depth, uint64_t seed) = 0;
};

}  // namespace stoker
