// cvt.

#include <algorithm>

#include "device/emulator/isa/float_compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using ptx::Family;
using Word = uint64_t;

// The register may be wider than the result's type, so an integer result is extended by its sign.
Word clamped(Word value, bool is_signed, Width to) {
  if (is_signed && static_cast<int64_t>(value) < 0)
    return std::max(static_cast<int64_t>(value), static_cast<int64_t>(-to.sign));
  return std::min(value, to.mask - to.sign);
}

std::optional<Rounding> take_integer_rounding(Decoder& decoder) {
  const std::string_view name = decoder.take_any({"rni", "rzi", "rmi", "rpi"});
  if (name.empty()) return std::nullopt;
  return name == "rni"   ? Rounding::Nearest
         : name == "rzi" ? Rounding::Zero
         : name == "rmi" ? Rounding::Down
                         : Rounding::Up;
}

double whole(double value, Rounding rounding) {
  if (rounding == Rounding::Nearest) return std::nearbyint(value);
  return rounding == Rounding::Zero   ? std::trunc(value)
         : rounding == Rounding::Down ? std::floor(value)
                                      : std::ceil(value);
}

// Rounds once: to a double, or else to a double whose last bit stands for all that was dropped.
double real_of(Word value, bool is_signed, Family to, Rounding rounding) {
  const double high =
      is_signed ? static_cast<double>(static_cast<int64_t>(value) >> 32) : static_cast<double>(value >> 32);
  const auto low = static_cast<double>(value & low_bits(32));
  if (to != Family::F64) return sticky_sum(high * 0x1p32, low);
  const double nearest = high * 0x1p32 + low;
  const double excess = nearest - high * 0x1p32 - low;
  if (rounding == Rounding::Zero) rounding = nearest < 0 ? Rounding::Up : Rounding::Down;
  if (rounding == Rounding::Down && excess > 0) return std::nextafter(nearest, -INFINITY);
  return rounding == Rounding::Up && excess < 0 ? std::nextafter(nearest, INFINITY) : nearest;
}

Behavior between_integers(Decoder& decoder, ptx::Type to, ptx::Type from) {
  const Width source(from);
  const Width target(to);
  if (decoder.take("sat"))
    return per_lane([=](Word a) { return clamped(source.extend(a), source.sign != 0, target); });
  decoder.op().is_move = !from.is_signed() || to.bits <= from.bits;
  return per_lane([=](Word a) { return target.extend(source.extend(a)); });
}

Behavior to_integer(Decoder& decoder, ptx::Type to, ptx::Type from) {
  const Rounding rounding = take_integer_rounding(decoder).value_or(Rounding::Zero);
  const bool flush = decoder.take("ftz");
  decoder.take("sat");
  return per_lane([=, format = FloatFormat(from.family), w = Width(to)](Word bits) -> Word {
    const double a = whole(format.decode(bits, flush), rounding);
    if (std::isnan(a)) return from.bits == 64 || w.bits == 64 ? w.extend(w.mask / 2 + 1) : 0;
    if (a < 0) return clamped(static_cast<int64_t>(std::max(a, -0x1p63)), true, w);
    return clamped(a < 0x1p64 ? static_cast<Word>(a) : ~Word{0}, false, w);
  });
}

Behavior from_integer(Decoder& decoder, ptx::Type to, ptx::Type from) {
  const Finish finish = take_finish(decoder);
  const Width w(from);
  if (to.family == Family::F32 && from.bits <= 32 && finish.is_plain())
    return per_lane([w](Word a) { return static_cast<float>(static_cast<int64_t>(w.extend(a))); });
  return per_lane([=, format = FloatFormat(to.family)](Word a) {
    return format.encode(real_of(w.extend(a), w.sign != 0, to.family, finish.rounding), finish);
  });
}

Behavior between_floats(Decoder& decoder, ptx::Type to, ptx::Type from) {
  const std::optional<Rounding> integral = take_integer_rounding(decoder);
  Finish finish = take_finish(decoder);
  if (from.family == Family::BF16 && to.family == Family::F32 && finish.is_plain()) {
    decoder.cost(Pipe::Arithmetic, 0.25F);
    return per_lane([](uint16_t a) { return uint32_t{a} << 16; });
  }
  if (from.family == Family::F32 && to.family == Family::F32 && finish.unit && !finish.flush && !integral) {
    decoder.cost(Pipe::Arithmetic, 0.25F);
    return per_lane([](float a) { return a > 0 ? std::min(a, 1.F) : 0.F; });
  }
  if (to.packed == 2 || (from.family == Family::F16 && !integral)) decoder.cost(Pipe::Arithmetic, 0.5F);
  const bool flush_operand = finish.flush && from.family == Family::F32;
  finish.flush &= to.family == Family::F32;
  const auto convert = [=, source = FloatFormat(from.family), target = FloatFormat(to.family)](Word bits) {
    const double a = source.decode(bits, flush_operand);
    return target.encode(integral ? whole(a, *integral) : a, finish);
  };
  if (to.packed == 1) return per_lane(convert);
  if (from.packed == 2)
    return per_lane([=](Word a) { return convert(a >> from.bits) << to.bits | convert(a); });
  decoder.input(from);
  return per_lane([=](Word a, Word b) { return convert(a) << to.bits | convert(b); });
}

// cvt.pack: two saturated integers, under what is left of a third.
Behavior packing(Decoder& decoder, ptx::Type to, ptx::Type from) {
  decoder.require(decoder.take("sat"));
  decoder.input(from);
  if (decoder.take_optional_type()) {
    decoder.input(ptx::kB32);
  } else {
    decoder.input_constant(0);
  }
  return per_lane([w = Width(to)](int32_t a, int32_t b, Word rest) {
    return static_cast<uint32_t>((rest << w.bits | w.cut(clamped(a, true, w))) << w.bits |
                                 w.cut(clamped(b, true, w)));
  });
}

}  // namespace

bool decode_conversion(Decoder& decoder) {
  if (!decoder.is({"cvt"})) return false;
  const ptx::Type to = decoder.take_type();
  const ptx::Type from = decoder.take_type();
  decoder.operands(from, 1);
  if (to.is_float() || from.is_float()) decoder.cost(Pipe::Special, 2);
  const auto decode = decoder.take("pack") ? packing
                      : to.is_float()      ? (from.is_float() ? between_floats : from_integer)
                                           : (from.is_float() ? to_integer : between_integers);
  decoder.compute(decode(decoder, to, from));
  return true;
}

}  // namespace stoker::emulator
