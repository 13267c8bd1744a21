#include "device/emulator/isa/mbarrier.h"

#include "device/emulator/isa/compute.h"
#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {
namespace {

constexpr int kMbarrierBytes = 8;
constexpr int64_t kMostArrivals = (1 << 20) - 1;

int64_t count_at(const Warp& warp, const Op& op, size_t input, int lane) {
  return static_cast<uint32_t>(warp.in(op, input)[lane]);
}

void count_arrivals(Warp& warp, const Op& op, int lane, Mbarrier& barrier, int64_t count) {
  if (count > barrier.pending)
    warp.fail(Reason::Deadlock, op, lane, "arrives at an mbarrier that expects no more arrivals");
  barrier.pending -= count;
  barrier.advance_if_complete();
  warp.note_change();
}

// mbarrier.init and mbarrier.inval.
Behavior initialization(Decoder& decoder, ptx::Space space, bool initializes) {
  const Address address = decoder.address(space);
  if (initializes) decoder.input(ptx::kB32);
  return [=](Warp& warp, const Op& op, Mask mask) {
    Accessor memory(warp, op, {.space = space});
    auto& barriers = warp.block().cluster().mbarriers;
    for (const int lane : EachLane(mask)) {
      const Place place = memory.locate(lane, address.from(warp.in(op, 0)[lane]), kMbarrierBytes, true);
      barriers.erase(place.data());
      if (!initializes) continue;
      const int64_t count = count_at(warp, op, 1, lane);
      if (count < 1 || count > kMostArrivals)
        warp.fail(Reason::LaunchError, op, lane, "gives an mbarrier a count out of range");
      memory.write(lane, place, kMbarrierBytes, &count);
      barriers[place.data()] = {.actor = actor_of(warp.launch().mbarriers_made++, Queue::Barrier),
                                .expected = count,
                                .pending = count};
    }
    warp.note_change();
  };
}

Behavior arrival(Decoder& decoder, ptx::Space space, bool drops) {
  const bool expects = decoder.take("expect_tx");
  const bool relaxed = decoder.take_any({"release", "relaxed"}) == "relaxed";
  decoder.take("noComplete");
  decoder.output();
  const Address address = decoder.address(space);
  if (decoder.operands_left() > 0) {
    decoder.input(ptx::kB32);
  } else {
    decoder.input_constant(1);
  }
  return [=](Warp& warp, const Op& op, Mask mask) {
    while (mask != 0) {
      const int first = first_lane(mask);
      const Mask alike = lanes_like(warp.in(op, 0), first, mask, address.significant);
      Mbarrier& barrier = find_mbarrier(warp, op, first, address.from(warp.in(op, 0)[first]));
      if (relaxed) {
        warp.order().release_fenced(alike, barrier.pool);
      } else {
        warp.order().release(alike, barrier.pool);
      }
      for (const int lane : EachLane(alike)) {
        const int64_t operand = count_at(warp, op, 1, lane);
        if (expects) barrier.pending_bytes += operand;
        if (drops) barrier.expected -= expects ? 1 : operand;
        warp.out(op)[lane] = barrier.phase;
        count_arrivals(warp, op, lane, barrier, expects ? 1 : operand);
      }
      mask &= ~alike;
    }
  };
}

// mbarrier.expect_tx and mbarrier.complete_tx.
Behavior byte_count(Decoder& decoder, ptx::Space space, int sign) {
  decoder.take("relaxed");
  const Address address = decoder.address(space);
  decoder.input(ptx::kB32);
  return [=](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      Mbarrier& barrier = find_mbarrier(warp, op, lane, address.from(warp.in(op, 0)[lane]));
      barrier.pending_bytes += sign * count_at(warp, op, 1, lane);
      barrier.advance_if_complete();
    }
    warp.note_change();
  };
}

Behavior phase_test(Decoder& decoder, ptx::Space space) {
  const bool by_parity = decoder.take("parity");
  decoder.ignore({"acquire", "relaxed"});
  decoder.output();
  const Address address = decoder.address(space);
  decoder.input(ptx::kB64);
  if (decoder.operands_left() > 0) decoder.next();  // how long it may sleep
  decoder.op().is_wait = true;
  return [=](Warp& warp, const Op& op, Mask mask) {
    while (mask != 0) {
      const int first = first_lane(mask);
      const Mask alike = lanes_like(
          warp.in(op, 1), first, lanes_like(warp.in(op, 0), first, mask, address.significant), ~uint64_t{0});
      const Mbarrier& barrier = find_mbarrier(warp, op, first, address.from(warp.in(op, 0)[first]));
      const uint64_t awaited = warp.in(op, 1)[first];
      const bool has_ended = ((barrier.phase ^ awaited) & (by_parity ? 1 : ~uint64_t{0})) != 0;
      if (has_ended) {
        warp.order().acquire(alike, barrier.completed);
      } else {
        warp.rest();
      }
      for (const int lane : EachLane(alike)) warp.out(op)[lane] = to_bits(has_ended);
      mask &= ~alike;
    }
  };
}

}  // namespace

Mbarrier& find_mbarrier(Warp& warp, const Op& op, int lane, uint64_t address) {
  Accessor memory(warp, op, {.strong = true});
  const Place place = memory.locate(lane, address, kMbarrierBytes, false);
  memory.read(lane, place, kMbarrierBytes);
  auto& barriers = warp.block().cluster().mbarriers;
  const auto found = barriers.find(place.data());
  if (found == barriers.end())
    warp.fail(Reason::Uninitialized, op, lane,
              "uses " + Accessor::describe(place, kMbarrierBytes) +
                  " as an mbarrier, which may not be initialized yet");
  return found->second;
}

Manner begin_transaction(Mbarrier& barrier) {
  ++barrier.copies;
  return {.space = ptx::Space::Cluster, .async_proxy = true, .queue = Queue::Barrier, .barrier = &barrier};
}

void complete_transaction(Warp& warp, Mbarrier& barrier, int64_t bytes) {
  if (warp.launch().detect_races) barrier.pool.own.push_back({barrier.actor, barrier.copies, kAllLanes});
  barrier.pending_bytes -= bytes;
  barrier.advance_if_complete();
  warp.note_change();
}

Behavior arrive_after_copies(Decoder& decoder) {
  decoder.ignore({"arrive", "b64"});
  const Address address = decoder.address(decoder.take_space());
  return [address, counts = decoder.take("noinc")](Warp& warp, const Op& op, Mask mask) {
    for (const int lane : EachLane(mask)) {
      Mbarrier& barrier = find_mbarrier(warp, op, lane, address.from(warp.in(op, 0)[lane]));
      warp.order().hand_over_copies(lane, barrier.pool);
      count_arrivals(warp, op, lane, barrier, counts ? 1 : 0);
    }
  };
}

bool decode_mbarrier(Decoder& decoder) {
  if (!decoder.is({"mbarrier"})) return false;
  const std::string_view kind = decoder.take_any(
      {"init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait"});
  decoder.require(!kind.empty());
  decoder.ignore({"b64", "cta", "cluster"});
  const ptx::Space space = decoder.take_space();
  decoder.cost(Pipe::Memory, 1);
  decoder.effect(kind.starts_with("in")       ? initialization(decoder, space, kind == "init")
                 : kind.starts_with("arrive") ? arrival(decoder, space, kind == "arrive_drop")
                 : kind.ends_with("_tx")      ? byte_count(decoder, space, kind == "expect_tx" ? 1 : -1)
                                              : phase_test(decoder, space));
  return true;
}

}  // namespace stoker::emulator
