#include "learn/foresight.h"

#include <algorithm>

#include "learn/dataset.h"
#include "learn/network.h"
#include "lower/lower.h"

namespace stoker::learn {
namespace {

// The trial says nothing of ops that are far smaller or larger than its own.
constexpr double kFloorReach = 4;

}  // namespace

Foresight foresight_of(const std::shared_ptr<const Weights>& weights, const Graph& graph,
                       const DeviceInfo& device) {
  const auto op = std::make_shared<const OpEncoding>(weights->ensemble, graph);
  const DeviceInfo card = nominal_card(device.arch, device.sm_count);
  const auto prior_for = [weights, op, card, &graph](const KernelFile& file,
                                                     const KnobSpace& space) -> Prior {
    if (!is_lowering(file)) return {};
    const auto predictor = std::make_shared<const Predictor>(*op, DesignFeatures(graph, file, space, card));
    // The predictor lives on the weights.
    return [weights, predictor](const Setting& setting) { return predictor->log_time_us(setting); };
  };
  return {.prior_for = prior_for};
}

bool beats_estimate(const Weights& weights, const Graph& graph, const DeviceInfo& device,
                    const std::vector<KernelFile>& designs) {
  const auto is_familiar = [&](const KernelFile& file) {
    return is_lowering(file) && std::ranges::all_of(method_words(file.origin), [&](const auto& word) {
             return weights.ensemble.words.contains(word.first);
           });
  };
  const double floor = floor_us(count_work(graph), nominal_card(device.arch, device.sm_count));
  return device.emulated && weights.arch == device.arch && floor >= weights.floors_us[0] / kFloorReach &&
         floor <= weights.floors_us[1] * kFloorReach && weights.beats_estimate.contains(family_of(graph)) &&
         std::ranges::all_of(designs, is_familiar);
}

}  // namespace stoker::learn
