// Shuffles, votes and reductions among the lanes of a warp.

#include "device/emulator/isa/atomic.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

using Word = uint64_t;

// Takes the last operand, which names the lanes that take part.
void take_members(Decoder& decoder) {
  decoder.require(decoder.take("sync"));
  decoder.input(ptx::kB32);
  decoder.op().gather = Gather::Members;
  decoder.op().meets_anywhere = true;
  decoder.cost(Pipe::Memory, 1);
}

Mask team_of(const Warp& warp, const Op& op, int lane, Mask present) {
  return static_cast<Mask>(warp.at(op.inputs.back())[lane]) & present;
}

void take_outputs(Decoder& decoder) {
  decoder.require(decoder.next_length() <= 2);
  decoder.output(decoder.next_length());
}

enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };

// Nothing if it is out of range.
std::optional<int> source_lane(Shuffle mode, int lane, Word selector, Word limits) {
  const int step = static_cast<int>(selector & 31);
  const int segment = static_cast<int>(limits >> 8 & 31);
  const int bound = (lane & segment) | (static_cast<int>(limits & 31) & ~segment);
  if (mode == Shuffle::Up) return lane - step >= bound ? std::optional(lane - step) : std::nullopt;
  const int source = mode == Shuffle::Down        ? lane + step
                     : mode == Shuffle::Butterfly ? lane ^ step
                                                  : (lane & segment) | (step & ~segment);
  return source <= bound ? std::optional(source) : std::nullopt;
}

// A lane that takes no part gives garbage.
Word absent_value(Warp& warp, const Op& op) {
  warp.start_twins();
  std::string& note = warp.block().first_garbage;
  if (note.empty())
    note = "the shuffle at " + warp.launch().kernel.place_of(op) + " reads a lane that takes no part in it";
  return warp.in_twins() ? 0x7b7b'7b7b : 0xffff'ffff;
}

Behavior shuffle(Decoder& decoder) {
  const std::string_view name = decoder.take_any({"up", "down", "bfly", "idx"});
  const Shuffle mode = name == "up"     ? Shuffle::Up
                       : name == "down" ? Shuffle::Down
                       : name == "bfly" ? Shuffle::Butterfly
                                        : Shuffle::Index;
  const ptx::Type type = decoder.take_type();
  take_outputs(decoder);
  for (int i = 0; i < 3; ++i) decoder.input(type);
  take_members(decoder);
  return [mode](Warp& warp, const Op& op, Mask mask) {
    const Lanes& values = warp.in(op, 0);
    const Lanes& selectors = warp.in(op, 1);
    const Lanes& limits = warp.in(op, 2);
    const Lanes& members = warp.in(op, 3);
    Lanes results;
    Mask in_range = 0;
    for (const int lane : EachLane(mask)) {
      const std::optional<int> source = source_lane(mode, lane, selectors[lane], limits[lane]);
      if (source) in_range |= lane_bit(lane);
      const int from = source.value_or(lane);
      results[lane] =
          has_lane(mask & members[lane], from) ? values[from] & low_bits(32) : absent_value(warp, op);
    }
    Lanes& out = warp.out(op);
    for (const int lane : EachLane(mask)) out[lane] = results[lane];
    if (op.outputs.size() == 2)
      for (const int lane : EachLane(mask)) warp.out(op, 1)[lane] = to_bits(has_lane(in_range, lane));
  };
}

Behavior vote(Decoder& decoder) {
  const std::string_view name = decoder.take_any({"all", "any", "uni", "ballot"});
  decoder.require(!name.empty());
  decoder.take_type();
  decoder.operands(ptx::kPredicate, 1);
  take_members(decoder);
  return [ballot = name == "ballot", any = name == "any", all = name == "all"](Warp& warp, const Op& op,
                                                                               Mask mask) {
    const Mask ayes = true_lanes(warp.in(op, 0));
    for (const int lane : EachLane(mask)) {
      const Mask team = team_of(warp, op, lane, mask);
      const Mask votes = ayes & team;
      warp.out(op)[lane] = ballot ? votes : to_bits(any ? votes != 0 : votes == team || (!all && votes == 0));
    }
  };
}

Behavior match(Decoder& decoder) {
  const bool all = decoder.take_any({"any", "all"}) == "all";
  const ptx::Type type = decoder.take_type();
  take_outputs(decoder);
  decoder.input(type);
  take_members(decoder);
  return [=](Warp& warp, const Op& op, Mask mask) {
    const Lanes values = warp.in(op, 0);
    for (const int lane : EachLane(mask)) {
      const Mask team = team_of(warp, op, lane, mask);
      const Mask alike = lanes_like(values, lane, team, low_bits(type.bits));
      warp.out(op)[lane] = all && alike != team ? 0 : alike;
      if (op.outputs.size() == 2) warp.out(op, 1)[lane] = to_bits(alike == team);
    }
  };
}

Behavior reduction(Decoder& decoder) {
  const ptx::Type type = decoder.take_type();
  decoder.require(!type.is_float());
  decoder.operands(type, 1);
  take_members(decoder);
  return [update = take_update(decoder, type)](Warp& warp, const Op& op, Mask mask) {
    for (Mask rest = mask; rest != 0;) {
      const int first = first_lane(rest);
      const Mask team = team_of(warp, op, first, rest) | lane_bit(first);
      Word total = warp.in(op, 0)[first];
      for (const int lane : EachLane(team & ~lane_bit(first))) total = update(total, warp.in(op, 0)[lane], 0);
      for (const int lane : EachLane(team)) warp.out(op)[lane] = total & low_bits(32);
      rest &= ~team;
    }
  };
}

Behavior election(Decoder& decoder) {
  decoder.output(2);
  take_members(decoder);
  return [](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      const int leader = first_lane(team_of(warp, op, lane, mask));
      warp.out(op)[lane] = leader;
      warp.out(op, 1)[lane] = to_bits(lane == leader);
    }
  };
}

Behavior active_mask(Decoder& decoder) {
  decoder.operands(decoder.take_type(), 0);
  return [](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) warp.out(op)[lane] = mask;
  };
}

}  // namespace

bool decode_warp_level(Decoder& decoder) {
  if (decoder.is({"bar"}) && decoder.take("warp")) {
    take_members(decoder);
    decoder.cost(Pipe::Arithmetic, 0.25F);
    decoder.compute([](Warp&, const Op&, Mask) {});  // gathering the lanes is all that it does
    return true;
  }
  Behavior (*const decode)(Decoder&) = decoder.is({"shfl"})         ? shuffle
                                       : decoder.is({"vote"})       ? vote
                                       : decoder.is({"match"})      ? match
                                       : decoder.is({"redux"})      ? reduction
                                       : decoder.is({"elect"})      ? election
                                       : decoder.is({"activemask"}) ? active_mask
                                                                    : nullptr;
  if (decode) decoder.compute(decode(decoder));
  return decode != nullptr;
}

}  // namespace stoker::emulator
