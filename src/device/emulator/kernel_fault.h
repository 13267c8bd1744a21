#pragma once

#include <stdexcept>
#include <string>

#include "device/fault.h"

namespace stoker::emulator {

// Unwinds from the instruction at fault to the Device's methods, which return it as a Fault.
class KernelFault : public std::runtime_error {
 public:
  KernelFault(Reason reason, const std::string& detail) : std::runtime_error(detail), reason_(reason) {}

  Fault fault() const { return {reason_, what()}; }

 private:
  Reason reason_;
};

}  // namespace stoker::emulator
