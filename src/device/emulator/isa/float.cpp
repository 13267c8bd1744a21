// Float arithmetic that rounds correctly.

#include <cfenv>

#include "device/emulator/isa/float_compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using ptx::Family;

// The commonest f32 instructions, with no modifier but their rounding.
Behavior plain_f32(const Decoder& decoder) {
  if (decoder.is({"add"})) return per_lane([](float a, float b) { return a + b; });
  if (decoder.is({"sub"})) return per_lane([](float a, float b) { return a - b; });
  if (decoder.is({"mul"})) return per_lane([](float a, float b) { return a * b; });
  if (decoder.is({"div"})) return per_lane([](float a, float b) { return a / b; });
  if (decoder.is({"rcp"})) return per_lane([](float a) { return 1 / a; });
  if (decoder.is({"sqrt"})) return per_lane([](float a) { return std::sqrt(a); });
  return per_lane([](float a, float b, float c) { return std::fma(a, b, c); });
}

// For a type of at most 24 bits, in which a double holds any product. A quotient or a root is never so near
// to a value of that type that a double would round to it.
RealFunction narrow_function(const Decoder& decoder, Rounding rounding) {
  if (decoder.is({"add"})) return [=](double a, double b, double) { return sticky_sum(a, b, rounding); };
  if (decoder.is({"sub"})) return [=](double a, double b, double) { return sticky_sum(a, -b, rounding); };
  if (decoder.is({"mul"})) return [](double a, double b, double) { return a * b; };
  if (decoder.is({"div"})) return [](double a, double b, double) { return a / b; };
  if (decoder.is({"rcp"})) return [](double a, double, double) { return 1 / a; };
  if (decoder.is({"sqrt"})) return [](double a, double, double) { return std::sqrt(a); };
  return [=](double a, double b, double c) { return sticky_sum(a * b, c, rounding); };
}

Behavior nearest_f64(const Decoder& decoder) {
  if (decoder.is({"add"})) return per_lane([](double a, double b) { return a + b; });
  if (decoder.is({"sub"})) return per_lane([](double a, double b) { return a - b; });
  if (decoder.is({"mul"})) return per_lane([](double a, double b) { return a * b; });
  if (decoder.is({"div"})) return per_lane([](double a, double b) { return a / b; });
  if (decoder.is({"rcp"})) return per_lane([](double a) { return 1 / a; });
  if (decoder.is({"sqrt"})) return per_lane([](double a) { return std::sqrt(a); });
  return per_lane([](double a, double b, double c) { return std::fma(a, b, c); });
}

// The host rounds. The compiler cannot move arithmetic out of the indirect call.
Behavior with_host_rounding(Rounding rounding, Behavior behavior) {
  if (rounding == Rounding::Nearest) return behavior;
  const int mode = rounding == Rounding::Zero   ? FE_TOWARDZERO
                   : rounding == Rounding::Down ? FE_DOWNWARD
                                                : FE_UPWARD;
  return [mode, behavior = std::move(behavior)](Warp& warp, const Op& op, Mask mask) {
    std::fesetround(mode);
    behavior(warp, op, mask);
    std::fesetround(FE_TONEAREST);
  };
}

Behavior arithmetic(Decoder& decoder, ptx::Type type) {
  const Finish finish = take_finish(decoder);
  const bool is_slow = decoder.is({"div", "rcp", "sqrt"});
  decoder.operands(type, decoder.is({"fma", "mad"}) ? 3 : decoder.is({"rcp", "sqrt"}) ? 1 : 2);
  if (type.family == Family::F64) {
    decoder.cost(Pipe::Double, is_slow ? 8.F : 0.5F);
    return with_host_rounding(finish.rounding, nearest_f64(decoder));
  }
  if (is_slow) decoder.cost(Pipe::Arithmetic, 2.5F);
  if (type.family == Family::F32 && !finish.flush && !finish.unit)
    return with_host_rounding(finish.rounding, plain_f32(decoder));
  return per_element(type, finish, narrow_function(decoder, finish.rounding));
}

Behavior extreme(Decoder& decoder, ptx::Type type) {
  const bool is_max = decoder.is({"max"});
  const bool propagate = decoder.take("NaN");
  const bool by_magnitude = decoder.take("xorsign") && decoder.take("abs");
  const Finish finish{.flush = decoder.take("ftz")};
  decoder.operands(type, 2);
  if (type.family == Family::F32 && !by_magnitude && !finish.flush)
    return is_max ? per_lane([=](float a, float b) { return greatest(a, b, propagate); })
                  : per_lane([=](float a, float b) { return least(a, b, propagate); });
  return per_element(type, finish, [=](double a, double b, double) {
    const auto pick = is_max ? greatest<double> : least<double>;
    if (!by_magnitude) return pick(a, b, propagate);
    return std::copysign(pick(std::abs(a), std::abs(b), propagate),
                         std::signbit(a) == std::signbit(b) ? 1 : -1);
  });
}

Behavior sign_change(Decoder& decoder, ptx::Type type) {
  const Finish finish{.flush = decoder.take("ftz")};
  decoder.operands(type, decoder.is({"copysign"}) ? 2 : 1);
  if (decoder.is({"copysign"}))
    return per_lane([sign = FloatFormat(type.family).sign_bit()](uint64_t a, uint64_t b) {
      return (a & sign) | (b & (sign - 1));
    });
  const bool negates = decoder.is({"neg"});
  decoder.cost(Pipe::Arithmetic, 0);  // a GPU does it on the way into the next instruction
  if (type.family == Family::F32 && !finish.flush)
    return per_lane([=](float a) { return negates ? -a : std::abs(a); });
  return per_element(type, finish, [=](double a, double, double) { return negates ? -a : std::abs(a); });
}

}  // namespace

bool decode_float(Decoder& decoder) {
  Behavior (*const decode)(Decoder&, ptx::Type) =
      decoder.is({"add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt"}) ? arithmetic
      : decoder.is({"min", "max"})                                          ? extreme
      : decoder.is({"neg", "abs", "copysign"})                              ? sign_change
                                                                            : nullptr;
  if (!decode || !decoder.has_float_type()) return false;
  decoder.compute(decode(decoder, decoder.take_type()));
  return true;
}

}  // namespace stoker::emulator
