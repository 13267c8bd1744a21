// cp.async.

#include "device/emulator/isa/copy.h"

#include <fmt/core.h>

#include "device/emulator/code/names.h"
#include "device/emulator/isa/instruction_set.h"
#include "device/emulator/isa/mbarrier.h"
#include "device/emulator/isa/semantics.h"

namespace stoker::emulator {
namespace {

using ptx::Space;

// Cuts bytes that start at an aligned address into accesses.
template <class Access>
void in_pieces(int bytes, Access access) {
  if (bytes == History::kWidestAccess) return access(0, History::kWidestAccess);
  for (int at = 0; at < bytes;) {
    const int piece = static_cast<int>(std::bit_floor(static_cast<unsigned>(bytes - at)));
    access(at, piece);
    at += piece;
  }
}

Behavior copy_to_shared(Decoder& decoder) {
  const bool skips_l1 = decoder.has("cg");
  take_cache_hints(decoder);
  decoder.require(decoder.take_space() == Space::Shared && decoder.take_space() == Space::Global);
  const Address to = decoder.address(Space::Shared);
  const Address from = decoder.address(Space::Global);
  const auto bytes = static_cast<int>(decoder.immediate());
  decoder.require(bytes == 4 || bytes == 8 || bytes == 16);
  bool is_predicate = false;  // the operand says whether to ignore the source, not how much to take
  if (decoder.operands_left() > (decoder.has("L2::cache_hint") ? 1 : 0)) {
    is_predicate = decoder.names().find(decoder.peek().name).value_or(Meaning{}).bits == 1;
    decoder.input(ptx::kB32);
  } else {
    decoder.input_constant(bytes);
  }
  take_cache_policy(decoder);
  decoder.cost(Pipe::Memory, 0);
  return [=](Warp& warp, const Op& op, Mask mask) {
    Accessor source(warp, op, {.space = Space::Global, .skips_l1 = skips_l1, .queue = Queue::Copies});
    Accessor target(warp, op, {.space = Space::Shared, .queue = Queue::Copies});
    for (const int lane : EachLane(mask)) {
      const uint64_t address = from.from(warp.in(op, 1)[lane]);
      auto taken = static_cast<uint32_t>(warp.in(op, 2)[lane]);
      if (is_predicate) taken = taken != 0 ? 0 : bytes;
      if (taken > static_cast<uint32_t>(bytes))
        warp.fail(Reason::OutOfBounds, op, lane,
                  fmt::format("takes {} bytes for a copy of {}", taken, bytes));
      if (taken != 0 && address % bytes != 0)
        warp.fail(Reason::Misaligned, op, lane,
                  fmt::format("copies from an address that is no multiple of {}", bytes));
      Parcel parcel;
      parcel.fetch(source, lane, address, static_cast<int>(taken));
      parcel.deliver(target, lane, to.from(warp.in(op, 0)[lane]), bytes);
    }
    warp.note_change();
  };
}

Behavior wait_all() {
  return [](Warp& warp, const Op&, Mask mask) {
    warp.order().commit(mask, Queue::Copies);
    warp.order().await(mask, Queue::Copies, 0);
  };
}

}  // namespace

void Parcel::fetch(Accessor& memory, int lane, uint64_t address, int bytes) {
  in_pieces(bytes, [&](int at, int piece) {
    const Place place = memory.locate(lane, address + at, piece, false);
    std::memcpy(&value[at], place.data(), piece);
    std::memcpy(&twin[at], place.data(), piece);
    if (!memory.read(lane, place, piece)) memory.read_twin(lane, place, piece, &twin[at]);
  });
}

void Parcel::deliver(Accessor& memory, int lane, uint64_t address, int bytes) const {
  in_pieces(bytes, [&](int at, int piece) {
    memory.write(lane, memory.locate(lane, address + at, piece, true), piece, &value[at], &twin[at]);
  });
}

Behavior commit_group(Queue queue) {
  return [queue](Warp& warp, const Op&, Mask mask) {
    warp.order().commit(mask, queue);
    if (queue == Queue::Matrix) warp.note_change();
  };
}

Behavior wait_group(Decoder& decoder, Queue queue) {
  decoder.op().is_wait = true;
  return [queue, pending = decoder.immediate()](Warp& warp, const Op&, Mask mask) {
    warp.order().await(mask, queue, pending);
    if (queue == Queue::BulkWrites) warp.order().await(mask, Queue::BulkReads, pending);
  };
}

bool decode_copy(Decoder& decoder) {
  if (!decoder.is({"cp"})) return false;
  decoder.require(decoder.take("async"));
  decoder.op().is_wait = decoder.has("wait_all");
  decoder.effect(decoder.take("commit_group") ? commit_group(Queue::Copies)
                 : decoder.take("wait_group") ? wait_group(decoder, Queue::Copies)
                 : decoder.take("mbarrier")   ? arrive_after_copies(decoder)
                 : decoder.take("wait_all")   ? wait_all()
                                              : copy_to_shared(decoder));
  return true;
}

}  // namespace stoker::emulator
