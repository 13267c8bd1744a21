#pragma once

#include <optional>
#include <string>

#include "compile/compiler.h"
#include "device/fault.h"

namespace stoker {

enum class Outcome : uint8_t { Pass, Fail, Unknown };

struct Verdict {
  Outcome outcome = Outcome::Unknown;
  std::optional<Reason> reason;  // set unless it passed
  std::string detail;

  bool passed() const { return outcome == Outcome::Pass; }
};

enum class Depth : uint8_t {
  Screen,  // stored counterexamples and one cheap trial: enough to reject, never to call a kernel right
  Full,    // every input family
};

// A kernel that is ready for a device.
struct Program {
  Launches launches;
  Binary binary;
};

}  // namespace stoker
