#pragma once

#include <bit>
#include <cstdint>

#include "device/emulator/ptx/type.h"

namespace stoker::emulator {

class Decoder;

enum class Rounding : uint8_t { Nearest, Zero, Down, Up, NearestAway };

// Takes .rn, .rz, .rm, .rp or .rna.
Rounding take_rounding(Decoder& decoder);

// What an instruction's modifiers do to its result.
struct Finish {
  Rounding rounding = Rounding::Nearest;
  bool flush = false;  // .ftz, which applies to operands too
  bool unit = false;   // .sat: into [0, 1]
  bool relu = false;
  bool finite = false;  // .satfinite

  bool is_plain() const { return rounding == Rounding::Nearest && !flush && !unit && !relu && !finite; }
};

Finish take_finish(Decoder& decoder);

// Any float type, with values held as doubles. It reads the low bits of what it is given.
class FloatFormat {
 public:
  explicit FloatFormat(ptx::Family family);

  double decode(uint64_t bits, bool flush = false) const {
    if (flush || (family_ != ptx::Family::F32 && family_ != ptx::Family::BF16))
      return decode_fields(bits, flush);
    return std::bit_cast<float>(static_cast<uint32_t>(family_ == ptx::Family::F32 ? bits : bits << 16));
  }
  uint64_t encode(double value, const Finish& finish = {}) const;

  uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits_ + fraction_bits_); }
  uint64_t nan() const { return sign_bit() - 1; }
  int smallest_exponent() const { return 2 - (1 << (exponent_bits_ - 1)); }

 private:
  double decode_fields(uint64_t bits, bool flush) const;
  uint64_t rounded_magnitude(double value, Rounding rounding) const;

  ptx::Family family_;
  int exponent_bits_ = 8;
  int fraction_bits_ = 23;
};

// a + b, with the last bit set if it is inexact, so that it can be rounded again to a narrower type.
double sticky_sum(double a, double b, Rounding rounding = Rounding::Nearest);

}  // namespace stoker::emulator
