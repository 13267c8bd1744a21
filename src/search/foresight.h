#pragma once

// What is believed of kernels before any is timed. learn/foresight.h makes it from trained weights.

#include <functional>
#include <optional>
#include <string>

#include "search/knob_space.h"

namespace stoker {

// ln of a setting's predicted time in microseconds; nothing if it is expected to fail.
using Prior = std::function<std::optional<double>(const Setting&)>;

struct Foresight {
  // Either function may be empty, where nothing is believed.
  std::function<Prior(const KernelFile&, const KnobSpace&)> prior_for;

  // If set, the priors rank in place of the emulator's estimates. It names their source.
  std::string ranked_by;
};

}  // namespace stoker
