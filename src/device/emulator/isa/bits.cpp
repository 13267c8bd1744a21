// Moves, logic, shifts and bit fields.

#include <algorithm>

#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using Word = uint64_t;

// A move may also pack several registers into one, or unpack one.
Behavior move(Decoder& decoder, ptx::Type type) {
  const int bits = type.bits * type.packed;
  const int outputs = decoder.next_length();
  decoder.output(outputs);
  const int inputs = decoder.next_length();
  decoder.require(std::min(inputs, outputs) == 1 && std::max(inputs, outputs) <= 4);
  decoder.input(type, inputs);
  decoder.op().is_move = true;
  const int part = bits / (inputs * outputs);
  const Word mask = low_bits(part);
  if (inputs * outputs == 1) return per_lane([mask](Word a) { return a & mask; });
  if (inputs == 2) return per_lane([=](Word a, Word b) { return (a & mask) | (b & mask) << part; });
  if (inputs == 4)
    return per_lane([=](Word a, Word b, Word c, Word d) {
      return (a & mask) | (b & mask) << part | (c & mask) << 2 * part | (d & mask) << 3 * part;
    });
  decoder.require(inputs == 1);
  return [=](Warp& warp, const Op& op, Mask lanes) {
    const Lanes whole = warp.in(op, 0);
    for (int i = 0; i < outputs; ++i) {
      Lanes& out = warp.out(op, i);
      for (const int lane : EachLane(lanes)) out[lane] = whole[lane] >> i * part & mask;
    }
  };
}

// Libraries read a clock to pace their waits. This one only promises to go forward.
Behavior clock_reading(Decoder& decoder) {
  const Width w(decoder.take_type());
  decoder.output();
  decoder.next();
  return [w](Warp& warp, const Op& op, Mask mask) {
    constexpr Word kTicksBetweenReadings = 1000;
    warp.ticks += kTicksBetweenReadings;
    for (const int lane : EachLane(mask)) warp.out(op)[lane] = w.cut(warp.ticks);
  };
}

Behavior logic(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  decoder.operands(type, decoder.is({"not", "cnot"}) ? 1 : decoder.is({"lop3"}) ? 3 : 2);
  if (decoder.is({"and"})) return per_lane([w](Word a, Word b) { return w.cut(a & b); });
  if (decoder.is({"or"})) return per_lane([w](Word a, Word b) { return w.cut(a | b); });
  if (decoder.is({"xor"})) return per_lane([w](Word a, Word b) { return w.cut(a ^ b); });
  if (decoder.is({"not"})) return per_lane([w](Word a) { return w.cut(~a); });
  if (decoder.is({"cnot"})) return per_lane([w](Word a) { return w.cut(a) == 0; });
  return per_lane([table = decoder.immediate()](uint32_t a, uint32_t b, uint32_t c) {
    uint32_t result = 0;
    for (int row = 0; row < 8; ++row)
      if ((table >> row & 1) != 0)
        result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    return result;
  });
}

Behavior shift(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  decoder.operands(type, decoder.is({"shf"}) ? 2 : 1);
  decoder.input(ptx::kB32);
  if (decoder.is({"shl"})) return per_lane([w](Word a, uint32_t by) { return by < 64 ? w.cut(a << by) : 0; });
  if (decoder.is({"shr"}) && w.sign == 0)
    return per_lane([w](Word a, uint32_t by) { return by < 64 ? w.cut(a) >> by : 0; });
  if (decoder.is({"shr"}))
    return per_lane(
        [w](Word a, uint32_t by) { return w.cut(static_cast<int64_t>(w.extend(a)) >> std::min(by, 63U)); });
  const bool left = decoder.take_any({"l", "r"}) == "l";
  const bool clamps = decoder.take_any({"clamp", "wrap"}) == "clamp";
  return per_lane([=](uint32_t low, uint32_t high, uint32_t by) {
    by = clamps ? std::min(by, 32U) : by % 32;
    return static_cast<uint32_t>((Word{high} << 32 | low) >> (left ? 32 - by : by));
  });
}

// The nibbles that each of prmt's modes stands for, by the low two bits of its selector.
std::optional<std::array<uint32_t, 4>> permutation_mode(Decoder& decoder) {
  if (decoder.take("f4e")) return {{0x3210, 0x4321, 0x5432, 0x6543}};
  if (decoder.take("b4e")) return {{0x5670, 0x6701, 0x7012, 0x0123}};
  if (decoder.take("rc8")) return {{0x0000, 0x1111, 0x2222, 0x3333}};
  if (decoder.take("ecl")) return {{0x3210, 0x3211, 0x3222, 0x3333}};
  if (decoder.take("ecr")) return {{0x0000, 0x1110, 0x2210, 0x3210}};
  if (decoder.take("rc16")) return {{0x1010, 0x3232, 0x1010, 0x3232}};
  return std::nullopt;
}

Behavior permutation(Decoder& decoder, ptx::Type type) {
  decoder.operands(type, 3);
  return per_lane([mode = permutation_mode(decoder)](uint32_t a, uint32_t b, uint32_t selector) {
    if (mode) selector = (*mode)[selector % 4];
    uint32_t result = 0;
    for (int i = 0; i < 4; ++i, selector >>= 4) {
      const uint32_t byte = (Word{b} << 32 | a) >> 8 * (selector & 7) & 0xff;
      result |= ((selector & 8) == 0 ? byte : byte >= 0x80 ? 0xff : 0) << 8 * i;
    }
    return result;
  });
}

Behavior field(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  if (decoder.is({"bfe"})) {
    decoder.operands(type, 3);
    return per_lane([w](Word a, uint8_t start, uint8_t length) -> Word {
      if (length == 0) return 0;
      const Word shifted = w.sign != 0  ? static_cast<int64_t>(w.extend(a)) >> std::min<int>(start, 63)
                           : start < 64 ? w.cut(a) >> start
                                        : 0;
      return w.cut(w.sign != 0 ? sign_extend(shifted, std::min<int>(length, 64))
                               : shifted & low_bits(length));
    });
  }
  if (decoder.is({"bfi"})) {
    decoder.operands(type, 4);
    return per_lane([w](Word a, Word b, uint8_t start, uint8_t length) {
      if (start >= 64) return w.cut(b);
      const Word place = low_bits(length) << start;
      return w.cut((b & ~place) | (a << start & place));
    });
  }
  const bool clamps = decoder.take_any({"clamp", "wrap"}) == "clamp";
  const auto limit = [clamps](uint32_t n) { return static_cast<int>(clamps ? std::min(n, 32U) : n % 32); };
  decoder.operands(type, 2);
  if (decoder.is({"bmsk"}))
    return per_lane(
        [=](uint32_t start, uint32_t length) { return w.cut(low_bits(limit(length)) << limit(start)); });
  return per_lane([=](Word a, uint32_t length) -> Word {
    return limit(length) == 0 ? 0 : w.cut(Width({type.family, limit(length)}).extend(a));
  });
}

// The position of the `offset`-th set bit, counting up or down from `base`.
uint32_t nth_set_bit(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~0U;
  int64_t left = std::abs(int64_t{offset});
  for (uint32_t at = base; at<32; at += offset> 0 ? 1 : -1)
    if ((mask >> at & 1) != 0 && --left == 0) return at;
  return ~0U;
}

Behavior counting(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  decoder.cost(Pipe::Special, 2);
  decoder.operands(type, decoder.is({"fns"}) ? 3 : 1);
  if (decoder.is({"fns"}))
    return per_lane([](uint32_t a, uint32_t b, int32_t c) { return nth_set_bit(a, b, c); });
  if (decoder.is({"popc"})) return per_lane([w](Word a) { return std::popcount(w.cut(a)); });
  if (decoder.is({"clz"})) return per_lane([w](Word a) { return std::countl_zero(w.cut(a)) - 64 + w.bits; });
  if (decoder.is({"brev"}))
    return per_lane([w](Word a) {
      Word result = 0;
      for (int i = 0; i < w.bits; ++i) result = result << 1 | (a >> i & 1);
      return result;
    });
  return per_lane([w, as_shift = decoder.take("shiftamt")](Word a) {
    const int top = 63 - std::countl_zero(w.cut((a & w.sign) != 0 ? ~a : a));
    return as_shift && top >= 0 ? w.bits - 1 - top : top;
  });
}

}  // namespace

bool decode_bits(Decoder& decoder) {
  if (decoder.is({"mov"}) && decoder.mentions({"%clock", "%clock64", "%globaltimer", "%globaltimer_lo"})) {
    decoder.effect(clock_reading(decoder));
    return true;
  }
  Behavior (*const decode)(Decoder&, ptx::Type) =
      decoder.is({"mov"})                                       ? move
      : decoder.is({"and", "or", "xor", "not", "cnot", "lop3"}) ? logic
      : decoder.is({"shl", "shr", "shf"})                       ? shift
      : decoder.is({"prmt"})                                    ? permutation
      : decoder.is({"bfe", "bfi", "bmsk", "szext"})             ? field
      : decoder.is({"popc", "clz", "brev", "bfind", "fns"})     ? counting
                                                                : nullptr;
  if (decode) decoder.compute(decode(decoder, decoder.take_type()));
  return decode != nullptr;
}

}  // namespace stoker::emulator
