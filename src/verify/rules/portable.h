#pragma once

// The headers of this folder are built twice: by the host's compiler, and by NVRTC with their includes left
// out. So they keep to C++17, and use nothing of the standard library but the C math functions.

#include <cmath>
#include <cstdint>

#include "graph/op.h"

// device_prologue.cuh has the device's side of this.
#ifndef STOKER_SHARED
#define STOKER_SHARED inline
#define STOKER_SHARED_CALL [[gnu::noinline]] inline
#define STOKER_UNROLLED _Pragma("GCC unroll 4")

namespace stoker::rules {

constexpr bool is_built(Op /*op*/) { return true; }

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes through it
inline void add_atomically(uint64_t* sum, uint64_t term) { __atomic_fetch_add(sum, term, __ATOMIC_RELAXED); }

// NOLINTNEXTLINE(readability-non-const-parameter)
inline void raise_atomically(uint64_t* most, uint64_t value) {
  uint64_t seen = __atomic_load_n(most, __ATOMIC_RELAXED);
  while (seen < value &&
         !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}

inline uint64_t bits_of(double value) { return __builtin_bit_cast(uint64_t, value); }
inline double from_bits(uint64_t bits) { return __builtin_bit_cast(double, bits); }

}  // namespace stoker::rules
#endif

namespace stoker::rules {

constexpr double kInfinity = INFINITY;
constexpr double kNotANumber = NAN;
constexpr double kPi = 3.14159265358979323846;
constexpr uint64_t kSignBit = uint64_t{1} << 63;

STOKER_SHARED bool is_finite(double x) { return fabs(x) < kInfinity; }
STOKER_SHARED bool is_nan(double x) { return !(fabs(x) <= kInfinity); }
STOKER_SHARED double squared(double x) { return x * x; }

// Each gives `a` if either is NaN.
template <class T>
STOKER_SHARED T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
STOKER_SHARED T smaller(T a, T b) {
  return b < a ? b : a;
}

STOKER_SHARED int64_t rounded_up_ratio(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Of numbers that are not negative. Dividing in 64 bits costs several times as much.
STOKER_SHARED int64_t ratio(int64_t a, int64_t b) {
  if (((a | b) >> 32) == 0) return static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
  return a / b;
}

// For exponents of normal numbers.
STOKER_SHARED double power_of_two(int exponent) {
  return from_bits(static_cast<uint64_t>(exponent + 1023) << 52);
}

// Random bits that depend on nothing but the arguments, by SplitMix64.
STOKER_SHARED uint64_t hash(uint64_t seed, uint64_t index) {
  uint64_t x = seed + (index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// An array in the memory of whichever machine runs the pass.
template <class T>
struct Array {
  uint64_t address = 0;

  STOKER_SHARED T& operator[](int64_t index) const {
    return reinterpret_cast<T*>(address)[index];  // NOLINT(performance-no-int-to-ptr)
  }
};

}  // namespace stoker::rules
