#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "device/device_info.h"
#include "device/emulator/code/kernel.h"
#include "device/emulator/machine/memory.h"
#include "device/launch_counts.h"

namespace stoker::emulator {

struct Launch;

// Counts what a sample of a launch's blocks do, and estimates from that the time of the whole launch. The
// estimate is for ranking kernels; it is no measurement.
class Meter {
 public:
  void count(Warp& warp, const Op& op);

  // Each lane's part of an access, then its end.
  void touch(const Buffer& buffer, int64_t offset, int bytes, bool writes);
  void end_access(Warp& warp, const Op& op, bool async_proxy);

  // Whether the sample has read memory that an earlier launch may have written.
  bool read_writable() const { return read_writable_; }

  LaunchCounts counts(const Launch& launch, const DeviceInfo& card, int64_t sampled_clusters) const;

 private:
  // When things happen in a warp that has its SM to itself, in cycles.
  struct Timeline {
    std::vector<float> ready;  // of each register
    float block_start = 0;     // loads move up as far as the start of their basic block
    float issued = 0;
    float latest_issue = 0;
    float copies_ready = 0;
    float end = 0;
  };

  // Sectors that a block touches are counted once, since its L1 cache serves the repeats.
  struct Traffic {
    std::unordered_set<uint64_t> sectors;  // with the block's serial mixed in
    double buffer_bytes = 0;
  };

  double microseconds(const Launch& launch, const DeviceInfo& card, int64_t sampled_clusters) const;
  void end_shared_access(bool async_proxy);
  void end_global_access(Warp& warp, bool async_proxy);

  std::array<double, kPipes> pipe_cycles_{};
  double issue_cycles_ = 0;
  std::unordered_map<uint32_t, Timeline> timelines_;
  std::map<std::pair<const Buffer*, bool>, Traffic> traffic_;  // by buffer, and whether written
  double l2_requests_ = 0;                                     // sectors that are written, each time
  bool read_writable_ = false;
  LaunchCounts sample_;

  // Of the access in hand.
  std::vector<uint64_t> words_;
  std::vector<uint64_t> sectors_;
  const Buffer* buffer_ = nullptr;
  bool writes_ = false;
  int local_bytes_ = 0;
};

// The first, the last, and some between.
std::vector<int64_t> sample_of_clusters(const Launch& launch);

}  // namespace stoker::emulator
