#include "device/emulator/order/warp_order.h"

#include <algorithm>
#include <ranges>

namespace stoker::emulator {
namespace {

void append(std::vector<Deeds>& deeds, Actor actor, uint32_t clock, int lane) {
  if (deeds.empty() || deeds.back().actor != actor || deeds.back().clock != clock)
    deeds.push_back({actor, clock});
  deeds.back().lanes |= lane_bit(lane);
}

}  // namespace

WarpOrder::WarpOrder(uint32_t serial, bool enabled, bool follows_previous_launch)
    : serial_(serial), enabled_(enabled), groups_(1) {
  groups_[0].knowledge.previous_launch = follows_previous_launch;
}

void WarpOrder::index_groups() {
  for (size_t i = 0; i < groups_.size(); ++i)
    for (const int lane : EachLane(groups_[i].lanes)) group_of_[lane] = static_cast<uint8_t>(i);
}

// Afterwards each group lies inside `lanes` or outside.
void WarpOrder::split(Mask lanes) {
  const size_t count = groups_.size();
  for (size_t i = 0; i < count; ++i) {
    if ((groups_[i].lanes & lanes) == 0 || (groups_[i].lanes & ~lanes) == 0) continue;
    groups_.push_back(groups_[i]);
    groups_.back().lanes &= lanes;
    groups_[i].lanes &= ~lanes;
  }
  if (groups_.size() != count) index_groups();
}

template <class Change>
void WarpOrder::change(Mask lanes, Change apply) {
  if (!enabled_) return;
  split(lanes);
  for (Group& group : groups_)
    if ((group.lanes & lanes) != 0) apply(group);
}

void WarpOrder::converge(Mask lanes) {
  if (!enabled_) return;
  split(lanes);
  Group& joined = groups_[group_of_[first_lane(lanes)]];
  for (Group& other : groups_) {
    if (&other == &joined || (other.lanes & lanes) == 0) continue;
    joined.knowledge.add(other.knowledge);
    for (int lane = 0; lane < kWarpSize; ++lane)
      joined.siblings[lane] = std::max(joined.siblings[lane], other.siblings[lane]);
    other.lanes = 0;
  }
  joined.lanes = lanes;
  for (const int lane : EachLane(lanes)) joined.siblings[lane] = clock_;
  ++clock_;
  if (std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; }) > 0) index_groups();
}

void WarpOrder::append_own(const Group& group, Mask lanes, std::vector<Deeds>& deeds) const {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t clock = has_lane(lanes & group.lanes, lane) ? clock_ : group.siblings[lane];
    if (clock != 0) append(deeds, actor_of(serial_, Queue::Thread), clock, lane);
  }
}

View WarpOrder::all_known(const Group& group) const {
  std::vector<Deeds> own;
  append_own(group, group.lanes, own);
  View all = group.knowledge.known;
  all.add(std::move(own));
  return all;
}

void WarpOrder::release(Mask lanes, Pool& pool) {
  if (!enabled_) return;
  for (const Group& group : groups_) {
    if ((group.lanes & lanes) == 0) continue;
    pool.shared.add(group.knowledge);
    append_own(group, lanes, pool.own);
  }
  ++clock_;
}

void WarpOrder::release_fenced(Mask lanes, Pool& pool) const {
  for (const Group& group : groups_) {
    if ((group.lanes & lanes) == 0) continue;
    const Knowledge& mine = group.knowledge;
    pool.shared.add({.known = mine.settled, .visible = mine.visible, .proxied = mine.proxied});
  }
}

void WarpOrder::acquire(Mask lanes, const Knowledge& knowledge) {
  change(lanes, [&](Group& group) { group.knowledge.add(knowledge); });
}

void WarpOrder::adopt(const Knowledge& knowledge) {
  change(kAllLanes, [&](Group& group) { group.knowledge = knowledge; });
}

void WarpOrder::publish(Mask lanes, Reach reach) {
  change(lanes, [&](Group& group) {
    group.knowledge.settled = all_known(group);
    if (reach == Reach::Gpu) group.knowledge.visible.add(group.knowledge.settled);
  });
  ++clock_;
}

void WarpOrder::refresh(Mask lanes) {
  change(lanes, [](Group& group) { group.knowledge.known.add(group.knowledge.visible); });
}

void WarpOrder::fence_proxy(Mask lanes) {
  change(lanes, [&](Group& group) { group.knowledge.proxied.add(all_known(group)); });
  ++clock_;
}

void WarpOrder::write_flag(int lane, Release& flag, int64_t cluster) const {
  if (flag.cluster != cluster) flag.settled = {};
  flag.cluster = cluster;
  flag.settled.add(group(lane).knowledge.settled);
  flag.visible.add(group(lane).knowledge.visible);
}

void WarpOrder::read_flag(int lane, const Release& flag, int64_t cluster) {
  const View near = flag.cluster == cluster ? flag.settled : View();
  acquire(lane_bit(lane), {.known = near, .settled = near, .visible = flag.visible});
}

void WarpOrder::commit(Mask lanes, Queue queue) {
  for (const int lane : EachLane(lanes)) ++committed_[counter_of(queue)][lane];
}

std::vector<Deeds> WarpOrder::queued(Mask lanes, Queue queue, int64_t pending) const {
  std::vector<Deeds> deeds;
  for (const int lane : EachLane(lanes)) {
    int64_t done = committed_[counter_of(queue)][lane] - pending;
    if (queue == Queue::Copies)
      for (const auto& used : std::views::reverse(handed_over_))
        if (has_lane(used.lanes, lane) && used.clock >= done) --done;
    if (done > 0) append(deeds, actor_of(serial_, queue), static_cast<uint32_t>(done), lane);
  }
  return deeds;
}

void WarpOrder::hand_over_copies(int lane, Pool& pool) {
  if (!enabled_) return;
  const uint32_t clock = ++committed_[counter_of(Queue::Copies)][lane];
  append(handed_over_, actor_of(serial_, Queue::Copies), clock, lane);
  append(pool.own, actor_of(serial_, Queue::Copies), clock, lane);
}

void WarpOrder::await(Mask lanes, Queue queue, int64_t pending) {
  change(lanes, [&](Group& group) { group.knowledge.known.add(queued(group.lanes, queue, pending)); });
}

}  // namespace stoker::emulator
