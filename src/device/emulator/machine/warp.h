#pragma once

#include <unordered_set>

#include "device/emulator/code/kernel.h"
#include "device/emulator/machine/memory.h"
#include "device/emulator/order/warp_order.h"
#include "device/fault.h"

namespace stoker::emulator {

class Block;
struct Launch;

// What happened in a round of the scheduler.
struct Activity {
  bool advanced = false;  // memory or a barrier changed, or a warp used up its turn
  bool polled_global = false;
  int64_t executed = 0;  // instructions of single threads
};

// Runs 32 threads together, and apart where they branch apart.
//
// Once it has read memory that nothing has set, a warp does all its arithmetic twice: in its registers, and
// in their twins, which got other garbage. A value depends on garbage if it differs from its twin. So padding
// may be read and dropped, and no instruction needs a rule of its own.
class Warp {
 public:
  Warp(Block& block, int index);

  Block& block() const { return block_; }
  Launch& launch() const { return launch_; }
  WarpOrder& order() { return order_; }
  Buffer& frames() { return frames_; }
  int index() const { return index_; }
  Mask live() const { return live_; }

  const Lanes& at(Slot slot) const { return slot < 0 ? constants_[~slot] : current_[slot]; }
  const Lanes& in(const Op& op, size_t index) const { return at(op.inputs[index]); }
  Lanes& out(const Op& op, size_t index = 0) { return current_[op.outputs[index]]; }

  bool has_twins() const { return !twins_.empty(); }
  bool in_twins() const { return current_ != registers_.get(); }
  // Call before the instruction writes any output.
  void start_twins();
  const Lanes& twin_in(const Op& op, size_t index) const;
  Lanes& twin_out(const Op& op, size_t index = 0) { return twins_[op.outputs[index]]; }

  // For instructions, while they run.
  void note_change() { activity_->advanced = true; }
  void retry_later() { outcome_ = Outcome::Retry; }
  void rest() { outcome_ = Outcome::Rest; }
  void note_poll(const Op& op, uint64_t fingerprint, bool global);
  void note_bulk_store(const Op& op, int lane);
  void suspend(const Op& barrier) { suspended_at_ = &barrier; }
  [[noreturn]] void fail(Reason reason, const Op& op, int lane, std::string_view what) const;

  // A fault, except in a sample, where the blocks that were left out may be the cause.
  void use_garbage(const Op& op, int lane, std::string_view what) const;

  // Ends a suspension, and gives the barrier's outputs that value.
  void resume(uint64_t result);

  // Goes on until every thread waits or has exited, or its turn is over.
  void run(Activity& activity);

  // Of the registers and positions.
  uint64_t fingerprint() const;
  // The instructions at which its threads stand.
  std::vector<std::pair<const Op*, Mask>> positions() const;

  Mask arrived_in_cluster = 0;  // in the cluster barrier's present phase
  Mask owes_cluster_wait = 0;
  uint64_t ticks = 0;

 private:
  enum class Outcome : uint8_t { Done, Rest, Retry };

  // Threads that are at the same instruction.
  struct Path {
    int pc = 0;
    Mask lanes = 0;
    bool waiting = false;
  };

  void add_path(Path path);
  void follow(Path path);
  bool step(Path& path);
  bool step_compiled(Path& path);
  bool step_gathered(Path& path, const Op& op, Mask active);
  Mask guarded(const Op& op, Mask lanes) const;
  Mask gathered(const Op& op, Mask present) const;
  void converge(const Op& op, Mask lanes);
  bool meet_across_paths();
  void execute(const Op& op, Mask lanes);
  void execute_twice(const Op& op, Mask lanes);
  void require_set(const Op& op, Slot slot, Mask lanes, std::string_view use) const;
  void track_accumulators(const Op& op, Mask lanes);
  void copy_lanes(Slot from, Slot to, Mask lanes);
  void exit(Mask lanes);

  Block& block_;
  Launch& launch_;
  const Kernel& kernel_;
  int index_;
  Mask live_;
  WarpOrder order_;

  std::unique_ptr<Lanes[]> registers_;  // NOLINT(modernize-avoid-c-arrays): a vector would clear them
  std::vector<Lanes> twins_;
  Lanes* current_;
  const Lanes* constants_;
  std::vector<uint32_t> accumulating_;  // for each register, the wgmma group that writes it, or 0

  std::vector<uint8_t> frame_storage_;
  Buffer frames_;

  std::vector<Path> paths_;
  const Op* suspended_at_ = nullptr;
  Outcome outcome_ = Outcome::Done;
  int turn_left_ = 0;
  Activity* activity_ = nullptr;
  std::unordered_set<uint64_t> polls_;
  std::map<int, std::pair<const Op*, uint32_t>> bulk_stores_;  // each lane's latest, with its clock
};

}  // namespace stoker::emulator
