// Integer arithmetic.

#include <algorithm>
#include <limits>

#include "device/emulator/code/names.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using Word = uint64_t;
__extension__ using Wide = unsigned __int128;

Word high_product(Width w, Word a, Word b) {
  const auto widen = [&](Word x) {
    return w.sign != 0 ? static_cast<Wide>(static_cast<int64_t>(w.extend(x))) : Wide{w.cut(x)};
  };
  return w.cut(static_cast<Word>(widen(a) * widen(b) >> w.bits));
}

int32_t saturated(int64_t value) {
  return static_cast<int32_t>(
      std::clamp<int64_t>(value, std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()));
}

// add.cc, addc, sub.cc, subc, mad.cc and madc.
void with_carry(Decoder& decoder, ptx::Type type) {
  const std::string_view opcode = decoder.opcode();
  const bool multiplies = opcode.starts_with("mad");
  const bool subtracts = opcode.starts_with("sub");
  const bool high = multiplies && decoder.take_any({"hi", "lo"}) == "hi";
  decoder.operands(type, multiplies ? 3 : 2);
  Op& decoded = decoder.op();
  decoded.inputs.push_back(opcode.ends_with('c') ? decoder.names().carry_flag()
                                                 : decoder.names().constant(0));
  decoded.outputs.push_back(decoder.take("cc") ? decoder.names().carry_flag()
                                               : decoder.names().fresh_register());
  decoder.compute([=, w = Width(type)](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      Word a = warp.in(op, 0)[lane];
      if (multiplies) a = high ? high_product(w, a, warp.in(op, 1)[lane]) : a * warp.in(op, 1)[lane];
      const Wide b =
          Wide{w.cut(warp.in(op, multiplies ? 2 : 1)[lane])} + (warp.at(op.inputs.back())[lane] & 1);
      const Wide sum = subtracts ? w.cut(a) - b : w.cut(a) + b;
      warp.out(op)[lane] = w.cut(static_cast<Word>(sum));
      warp.out(op, 1)[lane] = static_cast<Word>(sum >> w.bits) & 1;
    }
  });
}

Behavior sum(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  const bool adds = decoder.opcode() == "add";
  decoder.operands(type, 2);
  if (type.packed == 2)
    return per_lane(
        [](uint32_t a, uint32_t b) { return ((a + b) & 0xffff) + (a & 0xffff0000) + (b & 0xffff0000); });
  if (decoder.take("sat"))
    return per_lane([=](int32_t a, int32_t b) { return saturated(adds ? int64_t{a} + b : int64_t{a} - b); });
  return adds ? per_lane([w](Word a, Word b) { return w.cut(a + b); })
              : per_lane([w](Word a, Word b) { return w.cut(a - b); });
}

Behavior product(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  const std::string_view part = decoder.take_any({"lo", "hi", "wide"});
  decoder.require(!part.empty());
  const ptx::Type result{type.family, part == "wide" ? 2 * type.bits : type.bits};
  decoder.operands(type, 2);
  if (decoder.opcode().starts_with("mad")) {
    decoder.input(result);
  } else {
    decoder.input_constant(0);
  }
  decoder.cost(Pipe::Arithmetic, type.bits == 64 ? 1.5F : 0.5F);
  if (decoder.opcode().ends_with("24")) {
    const Width w24({type.family, 24});
    return per_lane([w24, shift = part == "hi" ? 16 : 0](Word a, Word b, Word c) {
      return static_cast<uint32_t>((w24.extend(a) * w24.extend(b) >> shift) + c);
    });
  }
  if (part == "lo") return per_lane([w](Word a, Word b, Word c) { return w.cut(a * b + c); });
  if (part == "hi") return per_lane([w](Word a, Word b, Word c) { return w.cut(high_product(w, a, b) + c); });
  return per_lane([w, mask = low_bits(result.bits)](Word a, Word b, Word c) {
    return (w.extend(a) * w.extend(b) + c) & mask;
  });
}

// Dividing by zero gives all ones, as it does on a GPU.
Behavior quotient(Decoder& decoder, ptx::Type type) {
  decoder.operands(type, 2);
  decoder.cost(Pipe::Arithmetic, type.bits == 64 ? 20.F : 5.F);
  return per_lane([w = Width(type), divides = decoder.opcode() == "div"](Word a, Word b) {
    a = w.extend(a);
    b = w.extend(b);
    if (b == 0) return w.mask;
    if (w.sign == 0) return divides ? a / b : a % b;
    if (b == ~Word{0}) return divides ? w.cut(-a) : 0;
    const auto x = static_cast<int64_t>(a);
    const auto y = static_cast<int64_t>(b);
    return w.cut(divides ? x / y : x % y);
  });
}

Behavior extreme(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  const Word flip = decoder.opcode() == "max" ? w.mask : 0;
  const auto pick = [w, flip](Word a, Word b) {
    return w.cut((w.key(a) ^ flip) < (w.key(b) ^ flip) ? a : b);
  };
  const Word negative = decoder.take("relu") ? w.sign : 0;
  decoder.operands(type, 2);
  if (type.packed == 1 && negative == 0) return per_lane(pick);
  return per_lane([=](Word a, Word b) {
    Word result = 0;
    for (int shift = 0; shift < type.packed * w.bits; shift += w.bits)
      if (const Word part = pick(a >> shift, b >> shift); (part & negative) == 0) result |= part << shift;
    return result;
  });
}

// dp4a and dp2a.
Behavior dot_product(Decoder& decoder, ptx::Type type) {
  const int count = decoder.opcode() == "dp4a" ? 4 : 2;
  const Width first({type.family, 32 / count});
  const Width second({decoder.take_type().family, 8});
  const int skipped = decoder.take_any({"lo", "hi"}) == "hi" ? 16 : 0;
  decoder.operands(type, 3);
  return per_lane([=](Word a, Word b, Word c) {
    for (int i = 0; i < count; ++i)
      c += first.extend(a >> i * first.bits) * second.extend(b >> (skipped + 8 * i));
    return static_cast<uint32_t>(c);
  });
}

Behavior arithmetic(Decoder& decoder, ptx::Type type) {
  const Width w(type);
  decoder.require(type.packed == 1 || decoder.is({"add", "min", "max"}));
  if (decoder.is({"add", "sub"})) return sum(decoder, type);
  if (decoder.is({"mul", "mad", "mul24", "mad24"})) return product(decoder, type);
  if (decoder.is({"div", "rem"})) return quotient(decoder, type);
  if (decoder.is({"min", "max"})) return extreme(decoder, type);
  if (decoder.is({"dp4a", "dp2a"})) return dot_product(decoder, type);
  decoder.operands(type, decoder.is({"sad"}) ? 3 : 1);
  if (decoder.is({"neg"})) return per_lane([w](Word a) { return w.cut(-a); });
  if (decoder.is({"abs"})) return per_lane([w](Word a) { return w.cut((a & w.sign) != 0 ? -a : a); });
  return per_lane([w](Word a, Word b, Word c) { return w.cut(c + (w.key(a) < w.key(b) ? b - a : a - b)); });
}

}  // namespace

bool decode_integer(Decoder& decoder) {
  const bool takes_carry = decoder.is({"addc", "subc", "madc"});
  if (!takes_carry && !decoder.is({"add", "sub", "mul", "mad", "mul24", "mad24", "div", "rem", "min", "max",
                                   "dp4a", "dp2a", "neg", "abs", "sad"}))
    return false;
  const ptx::Type type = decoder.take_type();
  if (takes_carry || decoder.has("cc")) {
    with_carry(decoder, type);
  } else {
    decoder.compute(arithmetic(decoder, type));
  }
  return true;
}

}  // namespace stoker::emulator
