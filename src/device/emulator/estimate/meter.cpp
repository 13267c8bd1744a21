#include "device/emulator/estimate/meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/random.h"
#include "device/emulator/machine/cluster.h"

namespace stoker::emulator {
namespace {

// Round figures for recent cards.
constexpr double kCyclesPerMicrosecond = 1700;
constexpr double kLaunchMicroseconds = 2;
constexpr double kOverlappedLaunchMicroseconds = 0.7;
constexpr double kCyclesToStartBlock = 60;
constexpr double kL2Speedup = 1.8;  // over the bandwidth of memory
constexpr float kGlobalLatency = 700;
constexpr std::array<float, kPipes> kLatencies{4, 20, 16, 28, 32};

constexpr int kSectorBytes = 32;
constexpr int kSectorsPerLine = 4;
constexpr int kBanks = 32;
constexpr int kSampledClusters = 4;

void keep_distinct(std::vector<uint64_t>& values) {
  if (!std::ranges::is_sorted(values)) std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// Near the largest, but each of the others still counts a little, as they never overlap perfectly.
double soft_maximum(std::initializer_list<double> values) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value, 4);
  return std::pow(sum, 0.25);
}

}  // namespace

void Meter::count(Warp& warp, const Op& op) {
  const float issue = op.is_move ? 0.F : op.pipe == Pipe::Arithmetic ? op.sm_cycles : 0.25F;
  issue_cycles_ += issue;
  if (!op.is_move) ++sample_.warp_instructions;
  pipe_cycles_[static_cast<int>(op.pipe)] += op.sm_cycles;

  Timeline& line = timelines_[warp.order().serial()];
  line.ready.resize(warp.launch().kernel.register_count);
  line.issued += 4 * issue;
  float start = line.block_start;
  for (const Slot slot : op.inputs)
    if (slot >= 0) start = std::max(start, line.ready[slot]);
  if (op.guard && *op.guard >= 0) start = std::max(start, line.ready[*op.guard]);
  const float done = start + (op.is_move ? 0 : kLatencies[static_cast<int>(op.pipe)]);
  for (const Slot slot : op.outputs) line.ready[slot] = done;
  line.latest_issue = std::max(line.latest_issue, start);
  line.end = std::max({line.end, done, line.issued});
  if (op.kind == OpKind::Branch || op.is_wait) {
    line.issued = line.block_start = std::max(line.issued, line.latest_issue);
    // A pipeline hides most of a copy's latency, but the counts do not say how much.
    if (op.is_wait) line.issued = line.block_start += std::max(0.F, line.copies_ready - line.block_start) / 3;
    if (op.is_wait) line.copies_ready = 0;
  }
}

void Meter::touch(const Buffer& buffer, int64_t offset, int bytes, bool writes) {
  if (buffer.space == ptx::Space::Shared) {
    for (int i = 0; i < bytes; i += 4) words_.push_back((buffer.address + offset + i) / 4);
  } else if (buffer.space == ptx::Space::Global) {
    sectors_.push_back((buffer.address + offset) / kSectorBytes);
    sample_.global_bytes += bytes;
    buffer_ = &buffer;
    writes_ = writes;
    read_writable_ |= buffer.writable && !writes;
  } else if (buffer.space == ptx::Space::Local) {
    local_bytes_ += bytes;
    sample_.local_bytes += bytes;
  }
}

void Meter::end_shared_access(bool async_proxy) {
  double& cycles = pipe_cycles_[static_cast<int>(Pipe::Memory)];
  if (async_proxy) {
    cycles += static_cast<double>(words_.size()) / kBanks / 4;  // the four warps of a wgmma share their reads
  } else {
    keep_distinct(words_);
    std::array<int, kBanks> hits{};
    for (const uint64_t word : words_) ++hits[word % kBanks];
    const int worst = *std::ranges::max_element(hits);
    cycles += worst;
    sample_.shared_cycles += worst;
    sample_.least_shared_cycles += std::ceil(static_cast<double>(words_.size()) / kBanks);
  }
  words_.clear();
}

void Meter::end_global_access(Warp& warp, bool async_proxy) {
  keep_distinct(sectors_);
  sample_.sector_bytes += static_cast<double>(sectors_.size()) * kSectorBytes;
  Traffic& traffic = traffic_[{buffer_, writes_}];
  traffic.buffer_bytes = static_cast<double>(buffer_->bytes);
  const uint64_t block = scramble(warp.block().first_serial());
  for (uint64_t& sector : sectors_) {
    if (traffic.sectors.insert(sector + block).second || writes_) ++l2_requests_;
    sector /= kSectorsPerLine;
  }
  keep_distinct(sectors_);
  if (!async_proxy) pipe_cycles_[static_cast<int>(Pipe::Memory)] += static_cast<double>(sectors_.size());
  sectors_.clear();
}

void Meter::end_access(Warp& warp, const Op& op, bool async_proxy) {
  pipe_cycles_[static_cast<int>(Pipe::Memory)] += std::exchange(local_bytes_, 0) / (4.0 * kBanks);
  if (!words_.empty()) end_shared_access(async_proxy);
  if (sectors_.empty()) return;
  const double requests = l2_requests_;
  end_global_access(warp, async_proxy);
  if (l2_requests_ == requests) return;
  Timeline& line = timelines_[warp.order().serial()];
  for (const Slot slot : op.outputs) line.ready[slot] += kGlobalLatency;
  if (op.outputs.empty() && !writes_) line.copies_ready = line.latest_issue + kGlobalLatency;
}

double Meter::microseconds(const Launch& launch, const DeviceInfo& card, int64_t sampled_clusters) const {
  const auto blocks = static_cast<double>(launch.grid.count());
  const auto sampled = static_cast<double>(std::max<int64_t>(sampled_clusters, 1) * launch.cluster.count());
  const double blocks_on_sm = std::ceil(blocks / card.sm_count);

  const double block_cycles = std::max(issue_cycles_, *std::ranges::max_element(pipe_cycles_)) / sampled;
  const double work = blocks_on_sm * std::max(block_cycles, kCyclesToStartBlock) / kCyclesPerMicrosecond;

  double longest = 0;
  for (const auto& [serial, line] : timelines_) longest = std::max<double>(longest, line.end);
  const auto resident = static_cast<double>(launch.resident_blocks) / static_cast<double>(card.sm_count);
  const double latency = std::max(1.0, blocks_on_sm / resident) * longest / kCyclesPerMicrosecond;

  // What several blocks touch comes from memory once if it fits in the L2 cache.
  double memory_bytes = 0;
  for (const auto& [key, traffic] : traffic_) {
    const double touched = static_cast<double>(traffic.sectors.size()) * kSectorBytes * blocks / sampled;
    const double missed = std::max(0.0, 1 - static_cast<double>(card.l2_bytes) / traffic.buffer_bytes);
    memory_bytes +=
        std::min(touched, traffic.buffer_bytes) + std::max(0.0, touched - traffic.buffer_bytes) * missed / 2;
  }
  const double l2_bytes = l2_requests_ * kSectorBytes * blocks / sampled;
  const double busy_share = std::min(1.0, 2 * blocks / card.sm_count);  // half the SMs can fill the bus
  const double transfer =
      1e6 * std::max(memory_bytes, l2_bytes / kL2Speedup / busy_share) / card.bytes_per_second;

  return (launch.overlaps ? kOverlappedLaunchMicroseconds : kLaunchMicroseconds) +
         soft_maximum({work, latency, transfer});
}

LaunchCounts Meter::counts(const Launch& launch, const DeviceInfo& card, int64_t sampled_clusters) const {
  const double scale = static_cast<double>(launch.cluster_count()) /
                       static_cast<double>(std::max<int64_t>(sampled_clusters, 1));
  LaunchCounts whole = sample_;
  whole.estimate_us = microseconds(launch, card, sampled_clusters);
  for (double* count : {&whole.warp_instructions, &whole.global_bytes, &whole.sector_bytes,
                        &whole.shared_cycles, &whole.least_shared_cycles, &whole.local_bytes})
    *count *= scale;
  for (const auto& [key, traffic] : traffic_)
    if (const auto [buffer, writes] = key; !writes)
      whole.rereads[std::string(buffer->name)] =
          static_cast<double>(traffic.sectors.size()) * kSectorBytes * scale / traffic.buffer_bytes;
  return whole;
}

std::vector<int64_t> sample_of_clusters(const Launch& launch) {
  const int64_t count = launch.cluster_count();
  const int64_t size = std::min<int64_t>(count, kSampledClusters);
  Random random(count);
  std::vector<int64_t> sample;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t share = count / size;
    if (launch.kernel.polls || i == 0) {
      sample.push_back(i);
    } else {
      sample.push_back(i == size - 1 ? count - 1 : i * share + static_cast<int64_t>(random.below(share)));
    }
  }
  return sample;
}

}  // namespace stoker::emulator
