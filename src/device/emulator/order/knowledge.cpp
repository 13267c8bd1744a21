#include "device/emulator/order/knowledge.h"

#include <algorithm>
#include <utility>

namespace stoker::emulator {
namespace {

constexpr auto kInOrder = [](const Deeds& a, const Deeds& b) {
  return a.actor != b.actor ? a.actor < b.actor : a.clock > b.clock;
};

void drop_superseded(std::vector<Deeds>& sorted) {
  size_t kept = 0;
  Mask covered = 0;
  for (Deeds next : sorted) {
    const bool same_actor = kept > 0 && sorted[kept - 1].actor == next.actor;
    if (!same_actor) covered = 0;
    next.lanes &= ~covered;
    covered |= next.lanes;
    if (same_actor && sorted[kept - 1].clock == next.clock) {
      sorted[kept - 1].lanes |= next.lanes;
    } else if (next.lanes != 0) {
      sorted[kept++] = next;
    }
  }
  sorted.resize(kept);
}

}  // namespace

void View::merge(const std::vector<Deeds>& sorted) {
  const std::vector<Deeds> none;
  const std::vector<Deeds>& present = deeds_ ? *deeds_ : none;
  std::vector<Deeds> merged(present.size() + sorted.size());
  std::ranges::merge(present, sorted, merged.begin(), kInOrder);
  drop_superseded(merged);
  deeds_ = std::make_shared<const std::vector<Deeds>>(std::move(merged));
}

void View::add(const View& other) {
  if (!deeds_) deeds_ = other.deeds_;
  if (other.deeds_ && other.deeds_ != deeds_) merge(*other.deeds_);
}

void View::add(std::vector<Deeds> deeds) {
  if (deeds.empty()) return;
  std::ranges::sort(deeds, kInOrder);
  merge(deeds);
}

Mask View::lanes(Actor actor, uint32_t clock) const {
  if (!deeds_) return 0;
  Mask found = 0;
  auto entry = std::ranges::lower_bound(*deeds_, actor, {}, &Deeds::actor);
  for (; entry != deeds_->end() && entry->actor == actor && entry->clock >= clock; ++entry)
    found |= entry->lanes;
  return found;
}

void Knowledge::add(const Knowledge& other) {
  known.add(other.known);
  settled.add(other.settled);
  visible.add(other.visible);
  proxied.add(other.proxied);
  previous_launch |= other.previous_launch;
}

const Knowledge& Pool::total() {
  shared.known.add(std::exchange(own, {}));
  return shared;
}

}  // namespace stoker::emulator
