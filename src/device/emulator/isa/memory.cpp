// Loads, stores and address arithmetic.

#include "base/random.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/isa/semantics.h"

namespace stoker::emulator {
namespace {

using ptx::Space;
using Word = uint64_t;

struct Transfer {
  Semantics semantics;
  Address address;
  Width width;
};

// Most often a parameter: one check serves all lanes.
template <class Element, int Count>
bool load_uniform(Warp& warp, const Op& op, Mask mask, const Transfer& transfer, Accessor& memory) {
  if (transfer.address.space != Space::Parameter || op.inputs[0] >= 0 || mask != kAllLanes ||
      warp.has_twins())
    return false;
  const Place place =
      memory.locate(0, transfer.address.from(warp.in(op, 0)[0]), sizeof(Element) * Count, false);
  std::array<Element, Count> values;
  std::memcpy(values.data(), place.data(), sizeof(values));
  for (int i = 0; i < Count; ++i) warp.out(op, i).fill(transfer.width.extend(values[i]));
  return true;
}

template <class Element, int Count>
void load(Warp& warp, const Op& op, Mask mask, const Transfer transfer) {
  constexpr int kBytes = sizeof(Element) * Count;
  Accessor memory(warp, op, transfer.semantics.manner);
  if (load_uniform<Element, Count>(warp, op, mask, transfer, memory)) return;
  const Lanes& bases = warp.in(op, 0);
  std::array<Lanes*, Count> out;
  for (int i = 0; i < Count; ++i) out[i] = &warp.out(op, i);
  Word seen = 0;
  bool global = false;
  for (const int lane : EachLane(mask)) {
    const Word address = transfer.address.from(bases[lane]);
    const Place place = memory.locate(lane, address, kBytes, false);
    std::array<Element, Count> values;
    std::memcpy(values.data(), place.data(), kBytes);
    std::array<Element, Count> twins = values;
    if (!memory.read(lane, place, kBytes)) {
      warp.start_twins();
      memory.read_twin(lane, place, kBytes, twins.data());
    }
    for (int i = 0; i < Count; ++i) (*out[i])[lane] = transfer.width.extend(values[i]);
    if (warp.has_twins())
      for (int i = 0; i < Count; ++i) warp.twin_out(op, i)[lane] = transfer.width.extend(twins[i]);
    if (!transfer.semantics.manner.strong) continue;
    read_flag(warp, lane, place);
    for (const Element value : values) seen = scramble(seen + address) + value;
    global |= place.buffer->space == Space::Global;
  }
  if (transfer.semantics.acquires && transfer.semantics.reach == Reach::Gpu) warp.order().refresh(mask);
  if (transfer.semantics.manner.strong) warp.note_poll(op, seen, global);
}

template <class Element, int Count>
void store(Warp& warp, const Op& op, Mask mask, const Transfer transfer) {
  constexpr int kBytes = sizeof(Element) * Count;
  if (transfer.semantics.releases) warp.order().publish(mask, transfer.semantics.reach);
  Accessor memory(warp, op, transfer.semantics.manner);
  const Lanes& bases = warp.in(op, 0);
  std::array<const Lanes*, Count> in;
  for (int i = 0; i < Count; ++i) in[i] = &warp.in(op, 1 + i);
  for (const int lane : EachLane(mask)) {
    const Place place = memory.locate(lane, transfer.address.from(bases[lane]), kBytes, true);
    std::array<Element, Count> values;
    for (int i = 0; i < Count; ++i) values[i] = static_cast<Element>((*in[i])[lane]);
    std::array<Element, Count> twins = values;
    if (warp.has_twins())
      for (int i = 0; i < Count; ++i) twins[i] = static_cast<Element>(warp.twin_in(op, 1 + i)[lane]);
    memory.write(lane, place, kBytes, values.data(), twins.data());
    if (transfer.semantics.manner.strong) write_flag(warp, lane, place, true);
  }
  warp.note_change();
}

using Mover = void (*)(Warp&, const Op&, Mask, Transfer);

template <class Element>
Mover mover_of(bool loads, int count) {
  if (count == 1) return loads ? load<Element, 1> : store<Element, 1>;
  if (count == 2) return loads ? load<Element, 2> : store<Element, 2>;
  if constexpr (sizeof(Element) < 8)
    if (count == 4) return loads ? load<Element, 4> : store<Element, 4>;
  return nullptr;
}

void load_or_store(Decoder& decoder) {
  const bool loads = !decoder.is({"st"});
  Semantics semantics = take_semantics(decoder, false);
  semantics.manner.read_only = decoder.take("nc") || decoder.is({"ldu"});
  semantics.manner.skips_l1 = decoder.has("cg") || decoder.has("cv");
  take_cache_hints(decoder);
  const int count = decoder.take_vector_length();
  const ptx::Type type = decoder.take_type();
  if (loads) decoder.output(count);
  const Address address = decoder.address(semantics.manner.space);
  if (!loads) decoder.input(type, count);
  take_cache_policy(decoder);

  const int bytes = type.bytes();
  const Mover mover = bytes == 1   ? mover_of<uint8_t>(loads, count)
                      : bytes == 2 ? mover_of<uint16_t>(loads, count)
                      : bytes == 4 ? mover_of<uint32_t>(loads, count)
                                   : mover_of<uint64_t>(loads, count);
  decoder.require(mover != nullptr);
  decoder.op().strict_inputs = 1;
  decoder.op().sets_twins = true;
  decoder.op().is_move = semantics.manner.space == Space::Parameter;
  decoder.effect([mover, transfer = Transfer{semantics, address, Width({type.family, 8 * bytes})}](
                     Warp& warp, const Op& op, Mask mask) { mover(warp, op, mask, transfer); });
}

// Constants lie in global memory, and a parameter's address is generic already.
Word window_of(Space space) {
  return space == Space::Shared || space == Space::Cluster ? kSharedWindow
         : space == Space::Local                           ? kLocalWindow
                                                           : 0;
}

void convert_address(Decoder& decoder) {
  const Word window = window_of(decoder.take_space());
  decoder.require(decoder.take_type().bits == 64);
  decoder.operands(ptx::kB64, 1);
  decoder.input_constant(decoder.take("to") ? -window : window);
  decoder.op().is_move = true;
  decoder.compute(per_lane([](Word a, Word b) { return a + b; }));
}

void test_address(Decoder& decoder) {
  const Space space = decoder.take_space();
  decoder.operands(ptx::kB64, 1);
  decoder.require(space != Space::Constant && space != Space::Generic);
  decoder.compute([space](Warp& warp, const Op& op, Mask mask) {
    const Word window = space == Space::Parameter ? kParameterWindow : window_of(space);
    const Word own = warp.block().rank() + 1;
    for (const int lane : EachLane(mask)) {
      const Word offset = warp.in(op, 0)[lane] - window;
      const bool is_far = space == Space::Shared && offset >> kRankShift != 0 && offset >> kRankShift != own;
      warp.out(op)[lane] =
          to_bits(offset < (space == Space::Global ? kSharedWindow : kWindowBytes) && !is_far);
    }
  });
}

// mapa and getctarank.
void cluster_address(Decoder& decoder) {
  constexpr Word kRankField = Word{0xff} << kRankShift;
  decoder.take_space();
  const ptx::Type type = decoder.take_type();
  decoder.operands(type, decoder.is({"mapa"}) ? 2 : 1);
  if (decoder.is({"mapa"}))
    return decoder.compute(per_lane([w = Width(type)](Word address, uint32_t rank) {
      return w.cut(address & ~kRankField) | Word{std::min(rank, 100U) + 1} << kRankShift;
    }));
  decoder.compute([](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      const Word field = (warp.in(op, 0)[lane] & kRankField) >> kRankShift;
      warp.out(op)[lane] = field == 0 ? warp.block().rank() : field - 1;
    }
  });
}

// Prefetches never fault, and a cache policy is only ever passed on.
void hint(Decoder& decoder) {
  decoder.take_space();
  decoder.take_optional_type();
  decoder.ignore({"L1", "L2", "tensormap", "fractional", "range", "cvt"});
  while (!decoder.take_prefixed("L2::").empty()) continue;
  if (decoder.is({"createpolicy"})) decoder.output();
  while (decoder.operands_left() > 0) decoder.next();
  decoder.compute([](Warp& warp, const Op& op, Mask mask) {
    if (op.outputs.empty()) return;
    for (const int lane : EachLane(mask)) warp.out(op)[lane] = 0;
  });
}

}  // namespace

bool decode_memory(Decoder& decoder) {
  void (*const decode)(Decoder&) = decoder.is({"ld", "ldu", "st"})      ? load_or_store
                                   : decoder.is({"cvta"})               ? convert_address
                                   : decoder.is({"isspacep"})           ? test_address
                                   : decoder.is({"mapa", "getctarank"}) ? cluster_address
                                   : decoder.is({"prefetch", "prefetchu", "createpolicy", "applypriority"})
                                       ? hint
                                       : nullptr;
  if (decode) decode(decoder);
  return decode != nullptr;
}

}  // namespace stoker::emulator
