#pragma once

#include "device/emulator/order/knowledge.h"

namespace stoker::emulator {

// How far a fence reaches.
enum class Reach : uint8_t { Cluster, Gpu };

// What each lane of a warp knows to have happened. Lanes that know the same share a group.
class WarpOrder {
 public:
  struct Group {
    Mask lanes = kAllLanes;
    Knowledge knowledge;
    std::array<uint32_t, kWarpSize> siblings{};  // the clock up to which each lane of this warp is known
  };

  // If not `enabled`, nothing is ever learnt.
  WarpOrder(uint32_t serial, bool enabled, bool follows_previous_launch);

  uint32_t serial() const { return serial_; }
  const Group& group(int lane) const { return groups_[group_of_[lane]]; }

  // The clock of what the lane does, or puts in that queue, now.
  uint32_t clock(Queue queue, int lane) const {
    return queue == Queue::Thread ? clock_ : committed_[counter_of(queue)][lane] + 1;
  }

  void converge(Mask lanes);
  void release(Mask lanes, Pool& pool);
  void release_fenced(Mask lanes, Pool& pool) const;
  void acquire(Mask lanes, const Knowledge& knowledge);
  // A quicker acquire for the whole warp, of knowledge that includes all its own.
  void adopt(const Knowledge& knowledge);

  void fence_proxy(Mask lanes);

  // The releasing half of a fence, and the acquiring half of one that reaches the GPU.
  void publish(Mask lanes, Reach reach);
  void refresh(Mask lanes);

  void write_flag(int lane, Release& flag, int64_t cluster) const;
  void read_flag(int lane, const Release& flag, int64_t cluster);

  void commit(Mask lanes, Queue queue);
  // Learns of all but the latest `pending` groups.
  void await(Mask lanes, Queue queue, int64_t pending);
  // Whoever takes from the pool learns of all the lane's copies so far.
  void hand_over_copies(int lane, Pool& pool);

 private:
  static constexpr int counter_of(Queue queue) {
    return queue == Queue::Copies ? 0 : queue == Queue::Matrix ? 1 : 2;
  }

  template <class Change>
  void change(Mask lanes, Change apply);
  void split(Mask lanes);
  void index_groups();
  void append_own(const Group& group, Mask lanes, std::vector<Deeds>& deeds) const;
  std::vector<Deeds> queued(Mask lanes, Queue queue, int64_t pending) const;
  View all_known(const Group& group) const;

  uint32_t serial_;
  bool enabled_;
  uint32_t clock_ = 1;
  std::vector<Group> groups_;
  std::array<uint8_t, kWarpSize> group_of_{};
  std::array<std::array<uint32_t, kWarpSize>, 3> committed_{};
  // Clocks of Queue::Copies that a hand-over used up, and that so are not groups.
  std::vector<Deeds> handed_over_;
};

}  // namespace stoker::emulator
