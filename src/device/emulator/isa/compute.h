#pragma once

// Makes an instruction's behavior from a function of one lane's operands.

#include <cmath>
#include <type_traits>
#include <utility>

#include "device/emulator/machine/warp.h"

namespace stoker::emulator {

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

// The one NaN that a GPU's f32 arithmetic gives.
inline constexpr uint32_t kNan32 = 0x7fff'ffff;

template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? kNan32 : std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? 1 : 0;
  } else {
    return static_cast<std::make_unsigned_t<T>>(value);
  }
}

template <class Function, class Result, class... Operands, size_t... Index>
Behavior per_lane(const Function& function, Result (Function::*)(Operands...) const,
                  std::index_sequence<Index...>) {
  return [function](Warp& warp, const Op& op, Mask mask) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): no store can alias a local copy
    const Function local = function;
    const std::array<const uint64_t*, sizeof...(Index)> in{warp.in(op, Index).data()...};
    uint64_t* out = warp.out(op).data();
    if (mask == kAllLanes) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
      for (int lane = 0; lane < kWarpSize; ++lane)
        out[lane] = to_bits(local(from_bits<Operands>(in[Index][lane])...));
    } else {
      for (const int lane : EachLane(mask))
        out[lane] = to_bits(local(from_bits<Operands>(in[Index][lane])...));
    }
  };
}

template <class Function, class Result, class... Operands>
Behavior per_lane(const Function& function, Result (Function::*call)(Operands...) const) {
  return per_lane(function, call, std::index_sequence_for<Operands...>());
}

// The function's parameters are the op's inputs, and their types say how to read the bits.
template <class Function>
Behavior per_lane(const Function& function) {
  return per_lane(function, &Function::operator());
}

// An integer type's width and sign, for arithmetic in 64 bits.
struct Width {
  explicit Width(ptx::Type type)
      : bits(type.bits), mask(low_bits(bits)), sign(type.is_signed() ? mask / 2 + 1 : 0) {}

  uint64_t cut(uint64_t value) const { return value & mask; }
  uint64_t extend(uint64_t value) const { return ((value & mask) ^ sign) - sign; }
  // Orders as unsigned what the type orders in its own way.
  uint64_t key(uint64_t value) const { return (value & mask) ^ sign; }

  int bits;
  uint64_t mask;
  uint64_t sign;
};

}  // namespace stoker::emulator
