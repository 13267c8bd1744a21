#pragma once

#include "learn/features.h"

namespace stoker::learn {

// What all launches of a design have in common.
struct Surroundings {
  const Graph& graph;
  const DeviceInfo& card;
  const Work& work;
  double log_baseline_us = 0;
  size_t steps = 0;
  int64_t workspace_bytes = 0;
};

// kLaunchFeatures numbers: of the launch's sizes, of its code, and of both together.
Features launch_features(const Surroundings& around, const LaunchNode& node, const KernelStep<int64_t>& step,
                         const Setting& setting);

}  // namespace stoker::learn
