// The operands of the probes. A change here makes the recording useless.

#include <algorithm>

#include "base/random.h"
#include "device/emulator/code/lanes.h"
#include "emulator/conformance/probe.h"

namespace stoker::conformance {
namespace {

using emulator::low_bits;
using ptx::Family;

uint64_t integer_value(Random& random, int bits) {
  switch (random.below(5)) {
    case 0: return random.below(7) - 3;
    case 1: return (uint64_t{1} << (bits - 1)) + random.below(3) - 1;
    case 2: {
      const uint64_t power = uint64_t{1} << random.below(bits);
      return power + random.below(3) - 1;
    }
    case 3: {
      const auto value = static_cast<int64_t>(random.bits());
      return value >> (63 - random.below(bits));
    }
    default: return random.bits();
  }
}

int fraction_bits(Family family) {
  switch (family) {
    case Family::F16: return 10;
    case Family::BF16: return 7;
    case Family::F64: return 52;
    case Family::E4M3: return 3;
    case Family::E5M2: return 2;
    default: return 23;
  }
}

// Exponents at the ends of the range, near 1, and where narrower types and integers end.
int64_t exponent_field(Random& random, int64_t bias) {
  constexpr std::array<int64_t, 14> kLimits{-149, -127, -25, -15, -10, 7, 8, 15, 16, 31, 32, 63, 64, 127};
  const auto near = [&](int64_t exponent, int64_t spread) {
    return std::clamp(bias + exponent + static_cast<int64_t>(random.below(2 * spread + 1)) - spread,
                      int64_t{0}, 2 * bias);
  };
  switch (random.below(12)) {
    case 0: return 0;
    case 1: return 2 * bias + 1;
    case 2: return near(1 - bias, 1);
    case 3: return near(bias, 1);
    case 4:
    case 5: return near(kLimits[random.below(kLimits.size())], 1);
    case 6:
    case 7: return near(0, 12);
    default: return near(0, 1);
  }
}

// Zeros at the end of a fraction make ties.
uint64_t float_value(Random& random, ptx::Type type, bool tame) {
  const int bits = fraction_bits(type.family);
  const auto bias = static_cast<int64_t>(low_bits(type.bits - bits - 2));
  const uint64_t exponent = tame ? bias - 4 + random.below(8) : exponent_field(random, bias);
  uint64_t fraction = random.bits();
  const uint64_t kind = tame ? 3 : random.below(6);
  if (kind <= 1) fraction = kind == 0 || exponent > static_cast<uint64_t>(2 * bias) ? 0 : ~uint64_t{0};
  if (kind == 2)
    fraction = (fraction | 1) << std::max(bits - 1 - std::array{0, 2, 3, 7, 10, 23}[random.below(6)], 0);
  return random.below(2) << (type.bits - 1) | exponent << bits | (fraction & low_bits(bits));
}

uint64_t value_of(Random& random, const Operand& operand) {
  constexpr int kSmall = 80;
  if (operand.is_small) return random.below(random.below(2) == 0 ? kSmall : kSmall / 4);
  const ptx::Type type = operand.type;
  if (type.family == Family::Bits || type.bits == 1)
    return (random.below(4) == 0 ? integer_value(random, type.bits) : random.bits()) & low_bits(type.bits);
  uint64_t value = 0;
  for (int i = 0; i < type.packed; ++i) {
    const uint64_t element =
        type.is_float() ? float_value(random, type, operand.is_tame) : integer_value(random, type.bits);
    value |= (element & low_bits(type.bits)) << i * type.bits;
  }
  return value;
}

}  // namespace

std::vector<uint64_t> given_values(const Probe& probe) {
  uint64_t seed = 0;
  for (const char c : probe.name) seed = scramble(seed + c);
  Random random(seed);
  const std::vector<Operand> given = probe.given();
  const bool is_scalar = probe.instruction.find(".aligned") == std::string::npos;
  std::vector<uint64_t> values;
  for (int thread = 0; thread < probe.threads(); ++thread) {
    for (size_t i = 0; i < given.size(); ++i) {
      const ptx::Type type = given[i].type;
      Operand operand = given[i];
      operand.is_tame |= !is_scalar && random.below(8) != 0;  // one edge spoils a whole row of a product
      values.push_back(value_of(random, operand));
      // Equal and opposite operands.
      const bool follows_like =
          i > 0 && given[i - 1].type.family == type.family && given[i - 1].type.bits == type.bits;
      if (is_scalar && follows_like && !operand.is_tame && !operand.is_small && random.below(10) == 0)
        values.back() = values[values.size() - 2] ^ (random.below(2) << (type.bits - 1));
    }
  }
  return values;
}

}  // namespace stoker::conformance
