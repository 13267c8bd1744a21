#pragma once

#include <cmath>

#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/float_format.h"

namespace stoker::emulator {

// A function of up to three operands.
using RealFunction = std::function<double(double, double, double)>;

// Applies it to each element of the op's inputs, which are of that type, and rounds the result to the type.
// This serves every float type and modifier; the commonest f32 instructions have quicker behaviors.
inline Behavior per_element(ptx::Type type, const Finish& finish, RealFunction function) {
  return [=, format = FloatFormat(type.family), function = std::move(function)](Warp& warp, const Op& op,
                                                                                Mask mask) {
    for (const int lane : EachLane(mask)) {
      uint64_t result = 0;
      for (int shift = 0; shift < type.bits * type.packed; shift += type.bits) {
        std::array<double, 3> x{};
        for (size_t i = 0; i < op.inputs.size(); ++i)
          x[i] = format.decode(warp.in(op, i)[lane] >> shift, finish.flush);
        result |= format.encode(function(x[0], x[1], x[2]), finish) << shift;
      }
      warp.out(op)[lane] = result;
    }
  };
}

// The lesser, with -0 under +0. A NaN loses, unless it is to `propagate`.
template <class Real>
Real least(Real a, Real b, bool propagate = false) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == propagate ? a : b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class Real>
Real greatest(Real a, Real b, bool propagate = false) {
  return -least(-a, -b, propagate);
}

}  // namespace stoker::emulator
