#pragma once

// What the network sees of an op and of a design. Training and inference both take it from here.
// docs/learned-model.md lists the features; a change of their meaning needs a new kWeightsVersion.

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "device/device_info.h"
#include "learn/sketch.h"
#include "search/knob_space.h"

namespace stoker::learn {

// No feature is negative, so this cannot be taken for a value.
inline constexpr float kAbsent = -1;

inline constexpr size_t kOpFeatures = 16;
inline constexpr size_t kLaunchFeatures = 70;
inline constexpr size_t kPanelSize = 8;

// A long graph is cut into segments of this many nodes, which are trained one at a time.
inline constexpr size_t kSegmentNodes = 256;

using Features = std::vector<float>;

// Of 1 more, so that it is never negative.
inline float log_of(double amount) { return static_cast<float>(std::log2(1 + std::max(amount, 0.0))); }

inline float flag(bool is_so) { return is_so ? 1 : 0; }

// Features that few nodes have, by name: "THREADS", "LOAD=2", "method: one fused pass".
using Words = std::map<std::string, float>;

// One for each method that a lowering's name lists.
Words method_words(const std::string& origin);

struct OpNode {
  std::string opcode;
  Features features;
  std::vector<NodeId> args;  // those in its own segment
};

// One for each of the graph's nodes.
std::vector<OpNode> op_nodes(const Graph& graph);

// All launches of one kernel.
struct LaunchNode {
  Words words;
  std::vector<size_t> knobs;  // those of its stage, by their places in the plan
  std::vector<int> hops;      // from its tensors to each op node; empty if it has no knob or no tensor
  int repeats = 1;
  std::set<std::string> tensors;
  Sketch sketch;
  std::vector<std::pair<int64_t, Amount>> roundings;  // of its grid
};

// A journal records no more of a card than this, so every feature rests on no more.
DeviceInfo nominal_card(const std::string& arch, int sm_count);

class DesignFeatures {
 public:
  // The graph must outlive it, and the space be the file's.
  DesignFeatures(const Graph& graph, const KernelFile& file, const KnobSpace& space, DeviceInfo card);

  // In the plan's order. Each is the neighbour of the next.
  const std::vector<LaunchNode>& launches() const { return launches_; }

  // For each knob, the words of each of its choices.
  const std::vector<std::vector<Words>>& knob_words() const { return knob_words_; }

  // The settings that any other is compared with. They are fixed, so that a score does not depend on what
  // else is being scored.
  const std::vector<Setting>& panel() const { return panel_; }

  // The network predicts ln(time) less this.
  double log_baseline_us() const { return log_baseline_us_; }

  // Of each knob's value among its choices.
  std::vector<size_t> places(const Setting& setting) const;

  // For each launch node. Nothing if the plan has no value there, or the card could not launch it.
  std::optional<std::vector<Features>> geometry(const Setting& setting) const;

 private:
  void choose_launches(const Plan& plan);
  void sketch_launches(const std::string& code);
  void draw_panel(const KnobSpace& space);

  const Graph& graph_;
  DeviceInfo card_;
  Work work_;
  double log_baseline_us_ = 0;
  size_t step_count_ = 0;
  Constants constants_;
  std::vector<Knob> knobs_;
  KernelFile outline_;  // no code, and only a step for each launch node
  std::vector<LaunchNode> launches_;
  std::vector<std::vector<Words>> knob_words_;
  std::vector<Setting> panel_;
};

}  // namespace stoker::learn
