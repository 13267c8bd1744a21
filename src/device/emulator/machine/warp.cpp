#include "device/emulator/machine/warp.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/random.h"
#include "device/emulator/estimate/meter.h"
#include "device/emulator/jit/hot_runs.h"
#include "device/emulator/kernel_fault.h"
#include "device/emulator/machine/cluster.h"
#include "device/emulator/machine/special_registers.h"

namespace stoker::emulator {
namespace {

// Instructions in a turn. Long turns let one warp run far ahead, which brings out missing barriers.
constexpr int kTurn = 20'000;

// Spare registers, in which threads at different instructions bring their operands together.
constexpr int kMeetingRegisters = 8;

Mask existing_lanes(const Launch& launch, int warp) {
  return static_cast<Mask>(low_bits(static_cast<int>(launch.block.count()) - warp * kWarpSize));
}

}  // namespace

Warp::Warp(Block& block, int index)
    : block_(block),
      launch_(block.launch()),
      kernel_(launch_.kernel),
      index_(index),
      live_(existing_lanes(launch_, index)),
      order_(block.first_serial() + index, launch_.detect_races, !launch_.overlaps),
      registers_(new Lanes[kernel_.register_count + kMeetingRegisters]),
      current_(registers_.get()),
      constants_(kernel_.constants.data()),
      paths_{{.lanes = live_}} {
  for (const Slot slot : kernel_.read_before_set) current_[slot].fill(~uint64_t{0});
  for (const auto& [special, slot] : kernel_.specials) read_special_register(special, *this, current_[slot]);
  if (kernel_.has_wgmma && launch_.detect_races)
    accumulating_.resize(kernel_.register_count + kMeetingRegisters);

  const int64_t bytes = kernel_.local_bytes * kWarpSize;
  frame_storage_.resize(2 * bytes);
  std::fill_n(frame_storage_.begin(), bytes, kGarbageByte);
  frames_ = {.name = "local memory",
             .space = ptx::Space::Local,
             .address = kLocalWindow,
             .bytes = static_cast<uint64_t>(kernel_.local_bytes),
             .data = frame_storage_.data(),
             .is_set = frame_storage_.data() + bytes,
             .lane_stride = kernel_.local_bytes};
}

void Warp::start_twins() {
  if (!has_twins()) twins_.assign(current_, current_ + kernel_.register_count + kMeetingRegisters);
}

const Lanes& Warp::twin_in(const Op& op, size_t index) const {
  const Slot slot = op.inputs[index];
  return slot < 0 || !has_twins() ? at(slot) : twins_[slot];
}

// A thread that sees what it has seen before is probably waiting for another.
void Warp::note_poll(const Op& op, uint64_t fingerprint, bool global) {
  constexpr size_t kMostRemembered = 4096;
  if (polls_.size() > kMostRemembered) polls_.clear();
  if (polls_.insert(scramble(fingerprint) + kernel_.index_of(op)).second) return;
  rest();
  activity_->polled_global |= global;
}

void Warp::note_bulk_store(const Op& op, int lane) {
  if (launch_.detect_races) bulk_stores_[lane] = {&op, order_.clock(Queue::BulkReads, lane)};
  note_change();
}

void Warp::fail(Reason reason, const Op& op, int lane, std::string_view what) const {
  std::string detail =
      fmt::format("{}: {} {}", kernel_.place_of(op), launch_.thread_name(order_.serial(), lane), what);
  if (reason == Reason::Uninitialized && !block_.first_garbage.empty()) detail += "; " + block_.first_garbage;
  throw KernelFault(reason, detail);
}

void Warp::use_garbage(const Op& op, int lane, std::string_view what) const {
  if (!launch_.meter) fail(Reason::Uninitialized, op, lane, what);
  launch_.misled = true;
}

void Warp::resume(uint64_t result) {
  for (const Slot slot : suspended_at_->outputs) {
    registers_[slot].fill(result);
    if (has_twins()) twins_[slot].fill(result);
  }
  suspended_at_ = nullptr;
}

void Warp::run(Activity& activity) {
  activity_ = &activity;
  turn_left_ = kTurn;
  for (Path& path : paths_) path.waiting = false;
  while (!paths_.empty() && !suspended_at_ && turn_left_ > 0) {
    const auto next = std::ranges::min_element(
        paths_, {}, [&](const Path& path) { return std::pair(path.waiting, kernel_.ops[path.pc].rank); });
    if (!next->waiting) {
      const Path path = *next;
      paths_.erase(next);
      follow(path);
    } else if (!meet_across_paths()) {
      return;
    }
  }
  if (turn_left_ <= 0) note_change();
}

void Warp::add_path(Path path) {
  if (path.lanes == 0) return;
  const auto same = std::ranges::find(paths_, path.pc, &Path::pc);
  if (same == paths_.end()) return paths_.push_back(path);
  same->lanes |= path.lanes;
  same->waiting &= path.waiting;
}

// Runs the path until another may have to go first.
void Warp::follow(Path path) {
  while (step(path) && --turn_left_ > 0) {
    if (paths_.empty()) continue;
    if (kernel_.ops[path.pc].starts_block || std::ranges::find(paths_, path.pc, &Path::pc) != paths_.end())
      break;
  }
  add_path(path);
}

Mask Warp::guarded(const Op& op, Mask lanes) const {
  if (!op.guard) return lanes;
  if (has_twins()) require_set(op, *op.guard, lanes, "decides by");
  const Mask holds = true_lanes(at(*op.guard));
  return lanes & (op.guard_negated ? ~holds : holds);
}

// Returns false if the path has split, or cannot go on.
bool Warp::step(Path& path) {
  if (step_compiled(path)) return true;
  const Op& op = kernel_.ops[path.pc];
  const Mask active = guarded(op, path.lanes);
  activity_->executed += count_lanes(path.lanes);
  if (launch_.meter) launch_.meter->count(*this, op);
  if (active == 0) {
    ++path.pc;
    return true;
  }
  if (op.kind == OpKind::Branch && active == path.lanes) {
    path.pc = op.target;
    return true;
  }
  if (op.kind != OpKind::Branch && op.kind != OpKind::Exit) return step_gathered(path, op, active);
  path = {path.pc + 1, path.lanes & ~active};
  if (op.kind == OpKind::Branch) {
    add_path({op.target, active});
  } else {
    exit(active);
  }
  return false;
}

bool Warp::step_compiled(Path& path) {
  const HotRuns::Compiled run = launch_.hot_runs.visit(path.pc);
  if (!run.function) return false;
  for (int pc = path.pc; pc < run.end && (launch_.meter || !accumulating_.empty()); ++pc) {
    if (launch_.meter) launch_.meter->count(*this, kernel_.ops[pc]);
    if (!accumulating_.empty()) track_accumulators(kernel_.ops[pc], path.lanes);
  }
  run.function(registers_.get(), path.lanes);
  if (has_twins()) run.function(twins_.data(), path.lanes);
  activity_->executed += int64_t{run.end - path.pc} * count_lanes(path.lanes);
  path.pc = run.end;
  return true;
}

bool Warp::step_gathered(Path& path, const Op& op, Mask active) {
  Mask done = op.gather == Gather::None ? active : gathered(op, active);
  outcome_ = Outcome::Done;
  if (done != 0) execute(op, done);
  if (outcome_ == Outcome::Retry) done = 0;
  const Mask held = active & ~done;
  add_path({path.pc, held, true});
  path = {path.pc + 1, path.lanes & ~held, outcome_ == Outcome::Rest};
  return held == 0 && !path.waiting && !suspended_at_;
}

// Those of the lanes whose partners are all present.
Mask Warp::gathered(const Op& op, Mask present) const {
  if (op.gather == Gather::Warp) return present == live_ ? present : 0;
  const Lanes& members = at(op.inputs.back());
  Mask ready = 0;
  for (const int lane : EachLane(present)) {
    const auto named = static_cast<Mask>(members[lane]);
    if (!has_lane(named, lane))
      fail(Reason::Deadlock, op, lane,
           fmt::format("is not in the mask {:#x} of its own `{}`", named, op.name));
    if ((named & live_ & ~present) == 0) ready |= lane_bit(lane);
  }
  return ready;
}

void Warp::converge(const Op& op, Mask lanes) {
  if (op.gather == Gather::Warp) return order_.converge(kAllLanes);
  const Lanes& members = at(op.inputs.back());
  while (lanes != 0) {
    const Mask team = static_cast<Mask>(members[first_lane(lanes)]) & (lanes | ~live_);
    order_.converge(team);
    lanes &= ~team;
  }
}

void Warp::copy_lanes(Slot from, Slot to, Mask lanes) {
  for (const int lane : EachLane(lanes)) {
    if (has_twins()) twins_[to][lane] = from < 0 ? at(from)[lane] : twins_[from][lane];
    current_[to][lane] = at(from)[lane];
  }
}

// Threads may meet at different copies of a shuffle or a barrier, as in the two arms of an `if`.
bool Warp::meet_across_paths() {
  if (paths_.size() < 2) return false;
  for (const Path& first : paths_) {
    if (!kernel_.ops[first.pc].meets_anywhere) continue;
    Op joint = kernel_.ops[first.pc];
    Slot spare = kernel_.register_count;
    for (Slot& slot : joint.inputs) slot = spare++;
    for (Slot& slot : joint.outputs) slot = spare++;
    const auto joins = [&](const Op& op) {
      return op.name == joint.name && op.inputs.size() == joint.inputs.size() &&
             op.outputs.size() == joint.outputs.size();
    };
    Mask present = 0;
    for (const Path& path : paths_) {
      const Op& op = kernel_.ops[path.pc];
      if (!joins(op)) continue;
      present |= guarded(op, path.lanes);
      for (size_t i = 0; i < op.inputs.size(); ++i) copy_lanes(op.inputs[i], joint.inputs[i], path.lanes);
    }
    const Mask done = gathered(joint, present);
    if (done == 0) continue;
    execute(joint, done);
    if (suspended_at_) suspended_at_ = &kernel_.ops[first.pc];
    for (const Path& path : std::exchange(paths_, {})) {
      const Op& op = kernel_.ops[path.pc];
      for (size_t i = 0; joins(op) && i < op.outputs.size(); ++i)
        copy_lanes(joint.outputs[i], op.outputs[i], path.lanes & done);
      add_path({path.pc, path.lanes & ~done, true});
      add_path({path.pc + 1, path.lanes & done});
    }
    return true;
  }
  return false;
}

void Warp::execute(const Op& op, Mask lanes) {
  if (op.gather != Gather::None) converge(op, lanes);
  if (!accumulating_.empty()) track_accumulators(op, lanes);
  if (has_twins() && op.kind == OpKind::Effect)
    for (size_t i = 0; i < std::min(op.inputs.size(), op.strict_inputs); ++i)
      require_set(op, op.inputs[i], lanes, "takes an address or an operand from");
  op.run(*this, op, lanes);
  if (has_twins()) execute_twice(op, lanes);
}

void Warp::execute_twice(const Op& op, Mask lanes) {
  if (op.kind == OpKind::Compute) {
    current_ = twins_.data();
    op.run(*this, op, lanes);
    current_ = registers_.get();
  } else if (!op.sets_twins) {
    for (const Slot slot : op.outputs)
      for (const int lane : EachLane(lanes)) twins_[slot][lane] = current_[slot][lane];
  }
}

void Warp::require_set(const Op& op, Slot slot, Mask lanes, std::string_view use) const {
  if (slot < 0) return;
  for (const int lane : EachLane(lanes))
    if (current_[slot][lane] != twins_[slot][lane])
      return use_garbage(op, lane, fmt::format("{} a value that nothing has set", use));
}

// A wgmma's result is there at once, but must not be used before a wait. Moves only rename it.
void Warp::track_accumulators(const Op& op, Mask lanes) {
  const int lane = first_lane(lanes);
  uint32_t group = 0;
  for (const Slot slot : op.inputs)
    if (slot >= 0) group = std::max(group, accumulating_[slot]);
  if (op.is_wgmma) {
    group = order_.clock(Queue::Matrix, lane);
  } else if (group != 0 && !op.is_move) {
    if (order_.group(lane).knowledge.known.lanes(actor_of(order_.serial(), Queue::Matrix), group) == 0)
      fail(Reason::Race, op, lane, "uses the result of a wgmma that it has not waited for");
    group = 0;
  }
  for (const Slot slot : op.outputs) accumulating_[slot] = group;
}

void Warp::exit(Mask lanes) {
  for (const auto& [lane, store] : bulk_stores_) {
    const Mask awaited =
        order_.group(lane).knowledge.known.lanes(actor_of(order_.serial(), Queue::BulkReads), store.second);
    if (has_lane(lanes & ~awaited, lane))
      fail(Reason::Race, *store.first, lane,
           "exits, and so frees its shared memory, without waiting for this copy to read it");
  }
  live_ &= ~lanes;
  for (Path& path : paths_) path.waiting = false;
  note_change();
  block_.note_exit(*this, lanes);
}

uint64_t Warp::fingerprint() const {
  uint64_t state = 0;
  for (const Path& path : paths_) state += scramble(uint64_t{path.lanes} << 32 | path.pc);
  for (int slot = 0; slot < kernel_.register_count && !suspended_at_; ++slot)
    for (const int lane : EachLane(live_)) state = scramble(state + registers_[slot][lane]);
  return state;
}

std::vector<std::pair<const Op*, Mask>> Warp::positions() const {
  if (suspended_at_) return {{suspended_at_, live_}};
  std::vector<std::pair<const Op*, Mask>> found;
  found.reserve(paths_.size());
  for (const Path& path : paths_) found.emplace_back(&kernel_.ops[path.pc], path.lanes);
  return found;
}

}  // namespace stoker::emulator
