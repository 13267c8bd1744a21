// Comparisons and selections.

#include "device/emulator/isa/comparison.h"

#include "device/emulator/isa/float_compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using ptx::Family;
using Word = uint64_t;

constexpr auto kComparisons = std::to_array<std::pair<std::string_view, unsigned>>({
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"lo", kLess},
    {"ls", kLess | kEqual},
    {"hi", kGreater},
    {"hs", kGreater | kEqual},
    {"equ", kUnordered | kEqual},
    {"neu", kUnordered | kLess | kGreater},
    {"ltu", kUnordered | kLess},
    {"leu", kUnordered | kLess | kEqual},
    {"gtu", kUnordered | kGreater},
    {"geu", kUnordered | kGreater | kEqual},
    {"num", kLess | kEqual | kGreater},
    {"nan", kUnordered},
});

template <class T>
unsigned outcome(T a, T b) {
  const unsigned ordered = (a < b ? kLess : 0) | (a == b ? kEqual : 0) | (a > b ? kGreater : 0);
  return ordered != 0 ? ordered : kUnordered;
}

enum class Join : uint8_t { None, And, Or, Xor };

Join take_join(Decoder& decoder) {
  return decoder.take("and")   ? Join::And
         : decoder.take("or")  ? Join::Or
         : decoder.take("xor") ? Join::Xor
                               : Join::None;
}

// What setp and set share.
struct Test {
  Test(Decoder& decoder, ptx::Type operand_type)
      : type(operand_type), flush(decoder.take("ftz")), join(take_join(decoder)) {
    for (const auto& [name, outcomes] : kComparisons)
      if (decoder.take(name)) wanted = outcomes;
    decoder.require(wanted != 0);
    decoder.input(type);
    decoder.input(type);
    if (join != Join::None) decoder.input(ptx::kPredicate);
  }

  bool holds(const Warp& warp, const Op& op, int lane, int element) const {
    const Word a = warp.in(op, 0)[lane] >> element * type.bits;
    const Word b = warp.in(op, 1)[lane] >> element * type.bits;
    if (!type.is_float()) return (wanted & outcome(Width(type).key(a), Width(type).key(b))) != 0;
    const FloatFormat format(type.family);
    return (wanted & outcome(format.decode(a, flush), format.decode(b, flush))) != 0;
  }

  bool joined(bool result, const Warp& warp, const Op& op, int lane) const {
    if (join == Join::None) return result;
    const bool other = from_bits<bool>(warp.in(op, 2)[lane]);
    return join == Join::And ? result && other : join == Join::Or ? result || other : result != other;
  }

  ptx::Type type;
  bool flush;
  Join join;  // with a third operand
  unsigned wanted = 0;
};

Behavior set_predicate(Decoder& decoder) {
  const int outputs = decoder.next_length();
  decoder.require(outputs <= 2);
  decoder.output(outputs);
  const Test test(decoder, decoder.take_type());
  const unsigned wanted = test.wanted;
  if (outputs == 1 && test.join == Join::None && !test.type.is_float())
    return per_lane([wanted, w = Width(test.type)](Word a, Word b) {
      return (wanted & outcome(w.key(a), w.key(b))) != 0;
    });
  if (outputs == 1 && test.join == Join::None && !test.flush && test.type.family == Family::F32)
    return per_lane([wanted](float a, float b) { return (wanted & outcome(a, b)) != 0; });
  return [=](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      const bool first = test.holds(warp, op, lane, 0);
      const bool second = test.type.packed == 2 ? test.holds(warp, op, lane, 1) : !first;
      const std::array results{test.joined(first, warp, op, lane), test.joined(second, warp, op, lane)};
      for (int i = 0; i < outputs; ++i) warp.out(op, i)[lane] = to_bits(results[i]);
    }
  };
}

Behavior set_value(Decoder& decoder) {
  const ptx::Type result = decoder.take_type();
  decoder.output();
  const Test test(decoder, decoder.take_type());
  const int bits = result.bits * result.packed / test.type.packed;
  const Word truth = result.is_float() ? FloatFormat(result.family).encode(1) : low_bits(bits);
  return [=](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      Word value = 0;
      for (int i = 0; i < test.type.packed; ++i)
        if (test.joined(test.holds(warp, op, lane, i), warp, op, lane)) value |= truth << i * bits;
      warp.out(op)[lane] = value;
    }
  };
}

Behavior selection(Decoder& decoder) {
  const ptx::Type type = decoder.take_type();
  const Width w(type);
  decoder.operands(type, 2);
  if (decoder.is({"selp"})) {
    decoder.input(ptx::kPredicate);
    return per_lane([w](Word a, Word b, Word first) { return w.cut(b ^ ((a ^ b) & -(first & 1))); });
  }
  const ptx::Type tested = decoder.take_type();
  decoder.input(tested);
  return per_lane([=, flush = decoder.take("ftz")](Word a, Word b, Word c) {
    const bool first =
        tested.is_float() ? FloatFormat(Family::F32).decode(c, flush) >= 0 : static_cast<int32_t>(c) >= 0;
    return w.cut(first ? a : b);
  });
}

Behavior classification(Decoder& decoder) {
  const ptx::Type type = decoder.take_type();
  const std::string_view kind =
      decoder.take_any({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  decoder.operands(type, 1);
  return per_lane([format = FloatFormat(type.family), kind = std::string(kind)](Word bits) {
    const double a = format.decode(bits);
    if (kind == "finite") return std::isfinite(a);
    if (kind == "infinite") return std::isinf(a);
    if (kind.ends_with("number")) return std::isnan(a) == (kind == "notanumber");
    const bool is_subnormal = a != 0 && std::abs(a) < std::ldexp(1, format.smallest_exponent());
    return kind == "subnormal" ? is_subnormal : std::isfinite(a) && !is_subnormal;
  });
}

}  // namespace

unsigned outcomes_of(std::string_view modifier) {
  for (const auto& [name, outcomes] : kComparisons)
    if (name == modifier) return outcomes;
  return 0;
}

bool decode_comparison(Decoder& decoder) {
  Behavior (*const decode)(Decoder&) = decoder.is({"setp"})           ? set_predicate
                                       : decoder.is({"set"})          ? set_value
                                       : decoder.is({"selp", "slct"}) ? selection
                                       : decoder.is({"testp"})        ? classification
                                                                      : nullptr;
  if (decode) decoder.compute(decode(decoder));
  return decode != nullptr;
}

}  // namespace stoker::emulator
