#pragma once

// Happens-before, as sparse vector clocks. A warp has one clock for all its lanes.

#include <memory>
#include <vector>

#include "device/emulator/code/lanes.h"

namespace stoker::emulator {

// Asynchronous work is done at once, but in the name of a queue. Only a wait makes it known to a thread.
enum class Queue : uint8_t { Thread, Copies, BulkReads, BulkWrites, Matrix, Barrier };

// A warp, counted through all launches of a call, or one of its queues. Queue::Barrier counts mbarriers.
using Actor = uint32_t;
inline constexpr uint32_t kQueues = 8;
constexpr Actor actor_of(uint32_t serial, Queue queue) {
  return serial * kQueues + static_cast<uint32_t>(queue);
}
constexpr uint32_t serial_of(Actor actor) { return actor / kQueues; }
constexpr Queue queue_of(Actor actor) { return static_cast<Queue>(actor % kQueues); }

// All that those lanes did up to that clock.
struct Deeds {
  Actor actor = 0;
  uint32_t clock = 0;
  Mask lanes = 0;
};

// A set of deeds. Copies share their storage.
class View {
 public:
  void add(const View& other);
  void add(std::vector<Deeds> deeds);

  // The lanes whose deeds at that clock are in the set.
  Mask lanes(Actor actor, uint32_t clock) const;

 private:
  void merge(const std::vector<Deeds>& sorted);

  // By actor, then latest first. The lanes of an actor's entries are disjoint.
  std::shared_ptr<const std::vector<Deeds>> deeds_;
};

// What a thread can rely on.
struct Knowledge {
  View known;    // happened before
  View settled;  // fenced: a flag passes it on within the cluster
  View visible;  // fenced for the whole GPU: any flag passes it on, though a stale L1 line may hide it
  View proxied;  // fenced for bulk copies and wgmma
  bool previous_launch = false;

  void add(const Knowledge& other);
};

// Collects what threads bring to a barrier.
struct Pool {
  Knowledge shared;
  std::vector<Deeds> own;

  const Knowledge& total();
};

// What a flag in memory passes to those who read it.
struct Release {
  View settled;
  View visible;
  int64_t cluster = 0;  // in which `settled` holds
};

}  // namespace stoker::emulator
