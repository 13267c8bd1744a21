#include "device/emulator/isa/float_format.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "device/emulator/code/decoder.h"

namespace stoker::emulator {
namespace {

using ptx::Family;

// A tf32 lies in the top bits of a word.
constexpr int kTf32Padding = 13;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

bool rounds_away(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::Down : Rounding::Up);
}

}  // namespace

Rounding take_rounding(Decoder& decoder) {
  const std::string_view name = decoder.take_any({"rn", "rz", "rm", "rp", "rna"});
  if (name == "rz") return Rounding::Zero;
  if (name == "rm") return Rounding::Down;
  if (name == "rp") return Rounding::Up;
  return name == "rna" ? Rounding::NearestAway : Rounding::Nearest;
}

Finish take_finish(Decoder& decoder) {
  return {.rounding = take_rounding(decoder),
          .flush = decoder.take("ftz"),
          .unit = decoder.take("sat"),
          .relu = decoder.take("relu"),
          .finite = decoder.take("satfinite")};
}

FloatFormat::FloatFormat(Family family) : family_(family) {
  const auto set = [&](int exponent, int fraction) {
    exponent_bits_ = exponent;
    fraction_bits_ = fraction;
  };
  switch (family) {
    case Family::F16: set(5, 10); break;
    case Family::BF16: set(8, 7); break;
    case Family::TF32: set(8, 10); break;
    case Family::F64: set(11, 52); break;
    case Family::E4M3: set(4, 3); break;
    case Family::E5M2: set(5, 2); break;
    default: break;
  }
}

double FloatFormat::decode_fields(uint64_t bits, bool flush) const {
  if (family_ == Family::F64) return std::bit_cast<double>(bits);
  if (family_ == Family::TF32) bits >>= kTf32Padding;
  const uint64_t fraction = bits & low_bits(fraction_bits_);
  const uint64_t exponent = bits >> fraction_bits_ & low_bits(exponent_bits_);
  double magnitude = 0;
  if (family_ == Family::E4M3 ? (bits & nan()) == nan() : exponent == low_bits(exponent_bits_)) {
    magnitude =
        fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  } else if (exponent != 0) {
    magnitude = std::bit_cast<double>((exponent + smallest_exponent() + 1022) << 52 |
                                      fraction << (52 - fraction_bits_));
  } else if (!flush) {
    magnitude = static_cast<double>(fraction) * power_of_two(smallest_exponent() - fraction_bits_);
  }
  return std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) |
                               static_cast<uint64_t>((bits & sign_bit()) != 0) << 63);
}

// The exponent and fraction fields of a finite value, with no upper limit on the exponent.
uint64_t FloatFormat::rounded_magnitude(double value, Rounding rounding) const {
  const auto bits = std::bit_cast<uint64_t>(value);
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023;
  const uint64_t significand = (bits & low_bits(52)) | (exponent == -1023 ? 0 : uint64_t{1} << 52);
  const int dropped = std::min(52 - fraction_bits_ + std::max(smallest_exponent() - exponent, 0), 63);
  const uint64_t half = uint64_t{1} << (dropped - 1);
  uint64_t bias = 0;
  if (rounding == Rounding::Nearest) bias = half - 1 + (significand >> dropped & 1);
  if (rounding == Rounding::NearestAway) bias = half;
  if (rounds_away(rounding, std::signbit(value))) bias = 2 * half - 1;
  return (static_cast<uint64_t>(std::max(exponent - smallest_exponent(), 0)) << fraction_bits_) +
         ((significand + bias) >> dropped);
}

uint64_t FloatFormat::encode(double value, const Finish& finish) const {
  if (finish.unit) value = value > 0 ? std::min(value, 1.0) : 0.0;
  if (finish.relu && value <= 0) value = 0;
  if (family_ == Family::F64) return std::bit_cast<uint64_t>(value);
  const int padding = family_ == Family::TF32 ? kTf32Padding : 0;
  if (std::isnan(value)) return nan() << padding;

  const bool negative = std::signbit(value);
  const uint64_t overflow = family_ == Family::E4M3 ? nan() : low_bits(exponent_bits_) << fraction_bits_;
  uint64_t magnitude = std::isinf(value) ? overflow : rounded_magnitude(value, finish.rounding);
  if (magnitude >= overflow) {
    const bool nearest = finish.rounding == Rounding::Nearest || finish.rounding == Rounding::NearestAway;
    const bool overflows =
        !finish.finite && (nearest || std::isinf(value) || rounds_away(finish.rounding, negative));
    magnitude = overflows ? overflow : overflow - 1;
  }
  if (finish.flush && magnitude >> fraction_bits_ == 0) magnitude = 0;
  return (magnitude | (negative ? sign_bit() : 0)) << padding;
}

double sticky_sum(double a, double b, Rounding rounding) {
  const double sum = a + b;
  if (sum == 0 && rounding == Rounding::Down) return -(-a - b);
  const double b_part = sum - a;
  const double error = (a - (sum - b_part)) + (b - b_part);
  const auto bits = std::bit_cast<uint64_t>(sum);
  if (!std::isfinite(sum) || error == 0 || bits % 2 == 1) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

}  // namespace stoker::emulator
