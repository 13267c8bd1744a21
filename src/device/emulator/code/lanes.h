#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace stoker::emulator {

inline constexpr int kWarpSize = 32;

// One register of a warp. The bits above a value's width follow from the value, but need not be zero.
struct alignas(64) Lanes : std::array<uint64_t, kWarpSize> {};

// A set of lanes.
using Mask = uint32_t;
inline constexpr Mask kAllLanes = ~Mask{0};

constexpr Mask lane_bit(int lane) { return Mask{1} << lane; }
constexpr bool has_lane(Mask mask, int lane) { return (mask >> lane & 1) != 0; }
constexpr int count_lanes(Mask mask) { return mask == kAllLanes ? kWarpSize : std::popcount(mask); }
constexpr int first_lane(Mask mask) { return std::countr_zero(mask); }

// for (int lane : EachLane(mask))
class EachLane {
 public:
  explicit EachLane(Mask mask) : rest_(mask) {}

  EachLane begin() const { return *this; }
  static EachLane end() { return EachLane(0); }
  int operator*() const { return first_lane(rest_); }
  void operator++() { rest_ &= rest_ - 1; }
  bool operator==(const EachLane&) const = default;

 private:
  Mask rest_;
};

constexpr uint64_t low_bits(int count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

constexpr int64_t sign_extend(uint64_t value, int bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

constexpr int64_t round_up(int64_t value, int64_t step) { return (value + step - 1) / step * step; }

// The lanes in which a predicate is true.
inline Mask true_lanes(const Lanes& predicate) {
  Mask mask = 0;
#pragma GCC unroll 32
  for (int lane = 0; lane < kWarpSize; ++lane) mask |= static_cast<Mask>(predicate[lane] & 1) << lane;
  return mask;
}

// The lanes of `among` that agree with `lane` in the bits `significant`.
inline Mask lanes_like(const Lanes& values, int lane, Mask among, uint64_t significant) {
  Mask alike = 0;
  for (const int other : EachLane(among))
    if (((values[other] ^ values[lane]) & significant) == 0) alike |= lane_bit(other);
  return alike;
}

}  // namespace stoker::emulator
