// The accessor's search for races: two accesses to the same bytes, of which one writes, that nothing orders.

#include <fmt/core.h>

#include "device/emulator/machine/accessor.h"

namespace stoker::emulator {
namespace {

bool holds(Mask lanes, const Stamp& stamp) {
  return stamp.any_lane ? lanes != 0 : has_lane(lanes, stamp.lane);
}

bool is_from_earlier_launch(const Launch& launch, const Stamp& stamp) {
  return queue_of(stamp.actor) != Queue::Barrier && serial_of(stamp.actor) < launch.first_serial;
}

std::string actor_name(const Launch& launch, const Stamp& stamp) {
  if (is_from_earlier_launch(launch, stamp)) return "the previous launch";
  const std::string place = launch.kernel.place_of(launch.kernel.ops[stamp.op]);
  const Queue queue = queue_of(stamp.actor);
  if (queue == Queue::Barrier) return fmt::format("the asynchronous copy at {}", place);
  return fmt::format("{}{} at {}",
                     queue == Queue::Thread   ? ""
                     : queue == Queue::Matrix ? "the wgmma of "
                                              : "the asynchronous copy of ",
                     launch.thread_name(serial_of(stamp.actor), stamp.lane), place);
}

std::string_view usual_cause(const Launch& launch, const Stamp& stamp, const Knowledge& knowledge) {
  if (is_from_earlier_launch(launch, stamp)) return "griddepcontrol.wait must come first";
  if (queue_of(stamp.actor) != Queue::Thread)
    return "this thread cannot know that it has ended: a wait or a barrier is missing";
  if (holds(knowledge.visible.lanes(stamp.actor, stamp.clock), stamp))
    return "the reader needs a fence after it sees the flag, or it may read a stale line of its L1 cache";
  return "no barrier or fence orders the two";
}

}  // namespace

// Setting bit fields one by one for each lane is slow, so a stamp is made once and then has its lane changed.
inline Stamp Accessor::stamp(int lane) {
  const WarpOrder& order = warp_.order();
  if (prototype_.clock == 0) {
    prototype_.actor = manner_.barrier ? manner_.barrier->actor : actor_of(order.serial(), manner_.queue);
    prototype_.clock = 1;
    prototype_.op = warp_.launch().kernel.index_of(op_);
    prototype_.strong = manner_.strong;
    prototype_.block_only = manner_.block_only;
  }
  Stamp now = prototype_;
  now.clock = manner_.barrier ? manner_.barrier->copies : order.clock(manner_.queue, lane);
  now.lane = lane;
  return now;
}

inline bool Accessor::follows(int lane, const Stamp& earlier, bool skips_l1) {
  if (earlier.clock == 0) return true;
  const WarpOrder::Group& group = warp_.order().group(lane);
  if (earlier.actor == actor_of(warp_.order().serial(), Queue::Thread) &&
      (earlier.lane == lane || earlier.any_lane || group.siblings[earlier.lane] >= earlier.clock))
    return true;
  const Launch& launch = warp_.launch();
  if (is_from_earlier_launch(launch, earlier))
    return group.knowledge.previous_launch || serial_of(earlier.actor) < launch.previous_first_serial;
  if (asked_group_ != &group || answer_.actor != earlier.actor || answer_.clock != earlier.clock) {
    asked_group_ = &group;
    answer_ = {earlier.actor, earlier.clock, group.knowledge.known.lanes(earlier.actor, earlier.clock)};
  }
  return holds(answer_.lanes, earlier) ||
         (skips_l1 && holds(group.knowledge.visible.lanes(earlier.actor, earlier.clock), earlier));
}

bool Accessor::in_own_block(const Stamp& earlier) const {
  return serial_of(earlier.actor) - warp_.block().first_serial() < warp_.block().warps().size();
}

bool Accessor::both_strong(const Stamp& earlier) const {
  return manner_.strong && earlier.strong &&
         (!(manner_.block_only || earlier.block_only) || in_own_block(earlier));
}

void Accessor::record_read(int lane, Place place, int bytes) {
  // Once two lanes that know the same have read a place, a third tells nothing new.
  const Reading reading{place.data(), &warp_.order().group(lane), bytes};
  repeats_ = reading == reading_ ? repeats_ + 1 : 0;
  reading_ = reading;
  if (repeats_ >= 2 && !manner_.strong && manner_.queue == Queue::Thread) return;

  const Stamp now = stamp(lane);
  const bool is_global = place.buffer->space == ptx::Space::Global;
  for (Cell& cell : place.buffer->history->cells(place.buffer->history_offset + place.offset, bytes, hold_)) {
    if (both_strong(cell.write)) {
      // Whoever has seen a flag may then use it freely, and there is no room to note who has.
      if (!op_.result_used) continue;
      if (!follows(lane, cell.write, true)) cell.write = {};
      if (cell.other_read.wrote) cell.other_read = {};
    } else if (cell.other_read.wrote && !both_strong(cell.other_read) &&
               !follows(lane, cell.other_read, manner_.skips_l1)) {
      report_race(lane, place, bytes, cell.other_read, "reads", "writes");
    } else if (!follows(lane, cell.write, manner_.skips_l1 || manner_.strong)) {
      report_race(lane, place, bytes, cell.write, "reads", "writes");
    } else if ((manner_.async_proxy || manner_.read_only) && cell.write.clock != 0) {
      check_special_read(lane, place, bytes, cell.write);
    }
    if (manner_.strong && is_global) continue;  // a poll has ended before its thread acts on it
    const Stamp& latest = cell.latest_read;
    if (latest.actor != now.actor ||
        (latest.lane != now.lane && (cell.other_read.clock == 0 || cell.other_read.actor == now.actor)))
      cell.other_read = latest;
    cell.latest_read = now;
  }
}

// Some ways of reading miss even a write that came before.
void Accessor::check_special_read(int lane, Place place, int bytes, const Stamp& write) const {
  if (is_from_earlier_launch(warp_.launch(), write)) return;
  const bool is_own = write.actor == actor_of(warp_.order().serial(), Queue::Thread) && write.lane == lane;
  if (manner_.read_only && !is_own)
    report_race(lane, place, bytes, write, "reads", "writes",
                "a load through the read-only cache (__ldg, or a const __restrict__ pointer) may miss that");
  const Queue queue = queue_of(write.actor);
  if (manner_.async_proxy && place.buffer->space == ptx::Space::Shared &&
      (queue == Queue::Thread || queue == Queue::Copies) &&
      !holds(warp_.order().group(lane).knowledge.proxied.lanes(write.actor, write.clock), write))
    report_race(lane, place, bytes, write, "reads", "writes",
                "a fence.proxy.async must come between the two");
}

// Of the atomic writes that are not ordered before this one, the one that a later reader is least likely to
// know.
Stamp Accessor::rival_write(int lane, const Cell& cell) {
  const Stamp older = cell.other_read.wrote ? cell.other_read : Stamp();
  if (follows(lane, cell.write, true) || (older.clock != 0 && in_own_block(cell.write))) return older;
  Stamp rival = cell.write;
  rival.wrote = 1;
  return rival;
}

void Accessor::record_write(int lane, Place place, int bytes, const void* value) {
  const Stamp now = stamp(lane);
  const auto require_no_change = [&](const Stamp& earlier, std::string_view theirs) {
    if (!all_set(place, bytes) || std::memcmp(place.data(), value, bytes) != 0)
      report_race(lane, place, bytes, earlier, "writes", theirs);
  };
  for (Cell& cell : place.buffer->history->cells(place.buffer->history_offset + place.offset, bytes, hold_)) {
    Stamp previous = cell.write;
    previous.any_lane = 0;
    if (!both_strong(previous) && !follows(lane, previous, true)) {
      // Threads may write the same value, and each may then read it back.
      require_no_change(cell.write, "writes");
      if (cell.write.actor == now.actor) {
        cell.write.any_lane = 1;
      } else {
        cell.write = {};
      }
      continue;
    }
    bool contested = false;
    for (const Stamp& read : {cell.latest_read, cell.other_read}) {
      if (both_strong(read) || follows(lane, read, true)) continue;
      require_no_change(read, read.wrote ? "writes" : "reads");
      contested = true;
    }
    if (!contested) cell = {.write = now, .other_read = manner_.strong ? rival_write(lane, cell) : Stamp()};
  }
}

void Accessor::report_race(int lane, Place place, int bytes, const Stamp& earlier, std::string_view mine,
                           std::string_view theirs, std::string_view cause) const {
  const Launch& launch = warp_.launch();
  const std::string_view through = manner_.queue == Queue::Thread   ? ""
                                   : manner_.queue == Queue::Matrix ? "starts a wgmma that "
                                                                    : "starts an asynchronous copy that ";
  if (cause.empty()) cause = usual_cause(launch, earlier, warp_.order().group(lane).knowledge);
  warp_.fail(Reason::Race, op_, lane,
             fmt::format("{}{} {}, which {} {}; {}", through, mine, describe(place, bytes),
                         actor_name(launch, earlier), theirs, cause));
}

}  // namespace stoker::emulator
