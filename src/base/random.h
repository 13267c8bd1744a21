#pragma once

#include <cstdint>

namespace stoker {

// SplitMix64's finalizer: a bijection under which nearby values land far apart.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// The same seed gives the same numbers with every standard library, which <random> does not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(scramble(seed)) {}

  uint64_t bits() { return scramble(state_ += 0x9e3779b97f4a7c15); }
  uint64_t below(uint64_t bound) { return bits() % bound; }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }  // in [0, 1)

 private:
  uint64_t state_;
};

}  // namespace stoker
