#include "learn/launch_features.h"

#include <algorithm>
#include <cmath>

#include "device/launch_limits.h"
#include "learn/tally.h"

namespace stoker::learn {
namespace {

// The real count of registers is not known before the compile. Occupancy is given at a lean count, and at one
// that is guessed from the kernel's arrays and its limit.
constexpr int kLeanRegisters = 32;
constexpr double kScalarRegisters = 24;
constexpr double kMostRegisters = 255;
constexpr double kRegistersPerSm = 65536;
constexpr double kMostBoundedBlocks = 16;  // as in the lowerings' resident_blocks

// They only set the scale of rough times, so they need not be a card's own.
constexpr double kCyclesPerUs = 1700;
constexpr double kSchedulers = 4;
constexpr double kCyclesPerOperation = 4;
constexpr double kBytesPerUs = 3e6;

// The share of its last round that a count of rounds fills, spread over all of them.
float evenness(double rounds) { return static_cast<float>(rounds / std::ceil(rounds)); }

float unless_zero(double amount) { return amount > 0 ? log_of(amount) : kAbsent; }

double bytes_of(const std::vector<Tensor>& tensors, const std::set<std::string>& names) {
  double bytes = 0;
  for (const Tensor& tensor : tensors)
    if (names.contains(tensor.name)) bytes += static_cast<double>(tensor.bytes());
  return bytes;
}

class Launch {
 public:
  Launch(const Surroundings& around, const LaunchNode& node, const KernelStep<int64_t>& step,
         const Setting& setting)
      : around_(around),
        node_(node),
        step_(step),
        setting_(setting),
        tally_(tally_of(node.sketch, setting)),
        threads_(real_volume(step.block)),
        warps_(std::ceil(threads_ / 32)),
        blocks_(real_volume(step.grid)),
        per_sm_(blocks_ / around.card.sm_count),
        read_(bytes_of(around.graph.inputs, node.tensors)),
        written_(bytes_of(around.graph.outputs, node.tensors)),
        spilled_(node.tensors.contains("workspace") ? static_cast<double>(around.workspace_bytes) : 0),
        block_bytes_((std::min(read_ + written_, around.work.bytes) + spilled_) / blocks_) {}

  Features of_sizes() const {
    const Work& work = around_.work;
    const double resident = resident_blocks(0, kLeanRegisters);
    double box_bytes = 0;
    for (const Argument<int64_t>& argument : step_.args)
      if (const auto* map = std::get_if<TensorMap<int64_t>>(&argument))
        box_bytes += real_volume(map->box) * dtype_bytes(map->dtype);
    const auto share_of_bytes = [&](double part) { return log_of(part / std::max(work.bytes, 1.0)); };
    return {log_of(threads_),
            log_of(blocks_),
            log_of(real_volume(step_.cluster)),
            log_of(static_cast<double>(step_.shared.value_or(0)) / 1024),
            log_of(resident),
            static_cast<float>(std::min(resident, per_sm_) * threads_ / around_.card.threads_per_sm),
            log_of(std::min(resident, per_sm_) * warps_),
            log_of(per_sm_ / resident),
            evenness(per_sm_ / resident),
            evenness(per_sm_),
            log_of(1 / per_sm_ - 1),
            log_of(block_bytes_),
            log_of(block_bytes_ / threads_),
            unless_zero(work.matrix_operations / blocks_),
            unless_zero(work.matrix_operations / blocks_ / threads_),
            log_of(work.other_operations / blocks_ / threads_),
            unless_zero(box_bytes),
            share_of_bytes(read_),
            share_of_bytes(written_),
            share_of_bytes(spilled_),
            flag(step_.overlap),
            log_of(node_.repeats),
            log_of(static_cast<double>(around_.steps)),
            static_cast<float>(around_.log_baseline_us),
            share_of_bytes(work.matrix_operations),
            share_of_bytes(work.other_operations),
            log_of(dtype_bytes(work.matrix_type))};
  }

  Features of_code() const {
    const Costs& run = tally_.run;
    Features features;
    for (const double count : run.counts) features.push_back(log_of(count));
    features.insert(
        features.end(),
        {log_of(tally_.code_operations), log_of(tally_.array_bytes / 4), log_of(tally_.shared_bytes / 1024),
         log_of(tally_.widest_load), flag(tally_.guesses_rounds),
         static_cast<float>(tally_.useful_operations / std::max(run[Cost::Operations], 1.0)),
         log_of(tally_.main_rounds), evenness(tally_.main_rounds),
         flag(tally_.main_rounds == std::ceil(tally_.main_rounds)), log_of(tally_.loops),
         log_of(bytes_in_flight()),
         static_cast<float>(run[Cost::BytesUnderPolicy] / std::max(run[Cost::LoadedBytes], 1.0))});
    return features;
  }

  Features of_both() const {
    const Costs& run = tally_.run;
    const double limit = register_limit();
    const double needed = kScalarRegisters + tally_.array_bytes / 4;
    // Under a limit, the compiler takes most of what it may.
    const double wanted =
        node_.sketch.register_limit ? std::max(needed, 0.75 * std::min(limit, 64.0)) : needed;
    const double resident = resident_blocks(tally_.shared_bytes, std::min(limit, wanted));
    const double at_once = std::min(resident, per_sm_);
    const double waves = per_sm_ / resident;
    const double fill = tile_fill();

    const double baseline_us = std::exp(around_.log_baseline_us);
    const auto over_baseline = [&](double time_us) { return log_of(4 * time_us / baseline_us); };
    const double thread_us = run[Cost::Operations] / kCyclesPerUs;
    return {log_of(limit),
            log_of(needed / limit),
            log_of(needed - limit),
            log_of(resident),
            log_of(at_once * warps_),
            log_of(waves),
            evenness(waves),
            log_of(at_once * warps_ * bytes_in_flight()),
            over_baseline(thread_us * std::ceil(per_sm_) * warps_ / kSchedulers),
            over_baseline(std::ceil(waves) *
                          (std::max(tally_.rounds, 1.0) + 1)),  // a microsecond for each trip to memory
            over_baseline(std::ceil(waves) * thread_us * kCyclesPerOperation),
            over_baseline(run[Cost::LoadedBytes] * threads_ * blocks_ / kBytesPerUs),
            log_of(per_sm_ / baseline_us),
            log_of(tally_.code_operations / 100 / baseline_us),
            log_of(at_once * around_.card.sm_count * block_bytes_ / 1e6),
            static_cast<float>(fill),
            log_of(1 / fill - 1),
            log_of(run[Cost::BytesUnderPolicy] / std::max(block_bytes_ / threads_, 1e-3)),
            log_of(tally_.array_bytes * threads_ * std::ceil(tally_.main_rounds) * std::ceil(per_sm_) / 1e5),
            log_of(1 / fill / std::max(evenness(tally_.main_rounds), 0.01F) / evenness(per_sm_) - 1)};
  }

 private:
  double resident_blocks(double static_shared_bytes, double registers) const {
    const int64_t shared = step_.shared.value_or(0) + static_cast<int64_t>(static_shared_bytes);
    return static_cast<double>(std::max<int64_t>(
        1, blocks_per_sm(static_cast<int64_t>(warps_), shared, static_cast<int>(registers), around_.card)));
  }

  double register_limit() const {
    const std::optional<Amount>& knob = node_.sketch.register_limit;
    const std::optional<int64_t> asked = knob ? knob->at(setting_) : std::nullopt;
    if (!asked || *asked < 1) return std::min(kMostRegisters, kRegistersPerSm / threads_);
    const double room =
        std::min<double>(kRegistersPerSm / static_cast<double>(*asked), around_.card.threads_per_sm);
    const double blocks = std::clamp(std::floor(room / threads_), 1.0, kMostBoundedBlocks);
    return std::floor(std::min(kMostRegisters, kRegistersPerSm / (blocks * threads_)) / 8) * 8;
  }

  // Of one thread, in a round of its main loop.
  double bytes_in_flight() const {
    return tally_.main_loaded_bytes > 0 ? tally_.main_loaded_bytes / std::ceil(tally_.main_rounds)
                                        : tally_.run[Cost::LoadedBytes];
  }

  // The share of the grid's tiles that lies within the tensors.
  double tile_fill() const {
    double fill = 1;
    for (const auto& [extent, tile] : node_.roundings)
      if (const int64_t size = tile.at(setting_).value_or(0); size > 0 && extent > 0)
        fill *= evenness(static_cast<double>(extent) / static_cast<double>(size));
    return fill;
  }

  const Surroundings& around_;
  const LaunchNode& node_;
  const KernelStep<int64_t>& step_;
  const Setting& setting_;
  Tally tally_;
  double threads_, warps_, blocks_, per_sm_;
  double read_, written_, spilled_, block_bytes_;
};

}  // namespace

Features launch_features(const Surroundings& around, const LaunchNode& node, const KernelStep<int64_t>& step,
                         const Setting& setting) {
  const Launch launch(around, node, step, setting);
  Features features = launch.of_sizes();
  for (const Features& more : {launch.of_code(), launch.of_both()})
    features.insert(features.end(), more.begin(), more.end());
  return features;
}

}  // namespace stoker::learn
