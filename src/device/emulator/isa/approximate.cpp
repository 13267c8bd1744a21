// The .approx instructions. Each is the exact function, made about as coarse as a GPU's special function
// unit.

#include <limits>
#include <numbers>

#include "device/emulator/isa/float_compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

// To the nearest number with that many significant bits.
double coarse(double value, int bits) {
  if (!std::isfinite(value)) return value;
  const uint64_t dropped = low_bits(53 - bits);
  return std::bit_cast<double>((std::bit_cast<uint64_t>(value) + dropped / 2) & ~dropped);
}

// To the nearest multiple of `step`: near a zero of these functions, the error is absolute.
double on_grid(double value, double step) { return std::nearbyint(value / step) * step; }

// The hardware takes its angle in turns, as an f32 that is rounded towards zero.
double reduced_angle(double radians) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const FloatFormat f32(ptx::Family::F32);
  const double turns =
      f32.decode(f32.encode(radians * static_cast<float>(1 / kTurn), {.rounding = Rounding::Zero}));
  return (turns - std::nearbyint(turns)) * kTurn;
}

RealFunction f32_function(Decoder& decoder) {
  using X = double;
  if (decoder.is({"ex2"})) return [](X a, X, X) { return coarse(std::exp2(a), 23); };
  if (decoder.is({"lg2"})) return [](X a, X, X) { return on_grid(std::log2(a), 0x1p-23); };
  if (decoder.is({"sin"})) return [](X a, X, X) { return on_grid(std::sin(reduced_angle(a)), 0x1p-22); };
  if (decoder.is({"cos"})) return [](X a, X, X) { return on_grid(std::cos(reduced_angle(a)), 0x1p-22); };
  if (decoder.is({"tanh"})) return [](X a, X, X) { return coarse(std::tanh(a), 17); };
  if (decoder.is({"rcp"})) return [](X a, X, X) { return 1 / a; };
  if (decoder.is({"rsqrt"})) return [](X a, X, X) { return coarse(1 / std::sqrt(a), 23); };
  if (decoder.is({"sqrt"})) return [](X a, X, X) { return coarse(std::sqrt(a), 23); };
  if (decoder.take("full")) return [](X a, X b, X) { return a * coarse(1 / b, 24); };
  return [](X a, X b, X) { return a * (std::abs(b) > 0x1p126 ? std::copysign(0, b) : coarse(1 / b, 24)); };
}

// The commonest of them, which expf uses.
Behavior flushing_ex2() {
  return per_lane([](float a) {
    const double result = coarse(std::exp2(double{a}), 23);
    return result < std::numeric_limits<float>::min() ? 0.F : static_cast<float>(result);
  });
}

// With .ftz, these look only at the upper word of a double, and give only an upper word.
Behavior f64_behavior(Decoder& decoder, bool flush) {
  decoder.require(decoder.is({"rcp", "rsqrt"}));
  return per_lane([flush, is_root = decoder.is({"rsqrt"})](double a) {
    const auto upper = [&](double x) {
      if (!flush) return x;
      if (std::isnan(x)) return std::bit_cast<double>(uint64_t{kNan32} << 32);
      return std::isnormal(x) || std::isinf(x) ? std::bit_cast<double>(to_bits(x) & ~low_bits(32))
                                               : std::copysign(0, x);
    };
    return upper(1 / (is_root ? std::sqrt(upper(a)) : upper(a)));
  });
}

}  // namespace

bool decode_approximate(Decoder& decoder) {
  if (!decoder.is({"ex2", "lg2", "sin", "cos", "tanh", "rcp", "rsqrt", "sqrt", "div"})) return false;
  if (!decoder.take("approx") && !decoder.has("full")) return false;
  const ptx::Type type = decoder.take_type();
  const Finish finish{.flush = decoder.take("ftz")};
  decoder.operands(type, decoder.is({"div"}) ? 2 : 1);
  decoder.cost(Pipe::Special, 2.F * static_cast<float>(type.packed));
  const bool is_flushing_ex2 = decoder.is({"ex2"}) && finish.flush && type.family == ptx::Family::F32;
  decoder.compute(type.family == ptx::Family::F64 ? f64_behavior(decoder, finish.flush)
                  : is_flushing_ex2               ? flushing_ex2()
                                                  : per_element(type, finish, f32_function(decoder)));
  return true;
}

}  // namespace stoker::emulator
