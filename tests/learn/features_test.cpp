#include "learn/features.h"

#include <gmock/gmock.h>

#include <cmath>

#include "learn/tally.h"
#include "lower/lower.h"
#include "support/specs.h"

namespace stoker::learn {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

const DeviceInfo& card() {
  static const DeviceInfo device = nominal_card("sm_90a", 132);
  return device;
}

KnobSpace space_of(const KernelFile& file, const Graph& graph) {
  return {file, constants_of(file, graph, card().sm_count)};
}

bool is_sound(float feature) { return feature == kAbsent || (feature >= 0 && std::isfinite(feature)); }

TEST(Features, EveryLoweringHasThemAllAndNoneIsTakenForPadding) {
  for (const SpecRequest& request : small_suite()) {
    SCOPED_TRACE(request.path);
    const Graph graph = trace_spec(request).graph;
    for (const OpNode& node : op_nodes(graph)) {
      ASSERT_EQ(node.features.size(), kOpFeatures);
      ASSERT_THAT(node.features, Each(testing::Truly(is_sound))) << node.opcode;
    }
    const KernelFile file = lower(graph, card()).front();
    ASSERT_TRUE(is_lowering(file));
    const DesignFeatures features(graph, file, space_of(file, graph), card());
    ASSERT_EQ(features.panel().size(), kPanelSize);
    for (const LaunchNode& launch : features.launches())
      ASSERT_GT(tally_of(launch.sketch, features.panel().front()).run[Cost::Operations], 0);
    for (const Setting& setting : features.panel()) {
      const std::vector<Features> geometry = features.geometry(setting).value();
      ASSERT_EQ(geometry.size(), features.launches().size());
      for (const Features& launch : geometry) {
        ASSERT_EQ(launch.size(), kLaunchFeatures);
        ASSERT_THAT(launch, Each(testing::Truly(is_sound)));
      }
    }
  }
}

TEST(Features, DoNotDependOnTheNamesInASpec) {
  const auto features_of = [](std::string_view spec) {
    const Graph graph = trace_text(spec);
    const KernelFile file = lower(graph, card()).front();
    const DesignFeatures design(graph, file, space_of(file, graph), card());
    std::vector<Features> all = design.geometry(design.panel().back()).value();
    for (const OpNode& node : op_nodes(graph)) all.push_back(node.features);
    return std::tuple(all, design.launches().front().words, design.knob_words());
  };
  EXPECT_EQ(
      features_of("M, N = 64, 512\ndef total(x: 'f32[M, N]') -> 'f32[M]':\n  return x.sum(1)\n"),
      features_of("ROWS, K = 64, 512\ndef my_op_2(y: 'f32[ROWS, K]') -> 'f32[ROWS]':\n  return y.sum(1)\n"));
}

TEST(Features, NoEdgeLeavesASegment) {
  const Graph graph =
      trace_text("def f(x: 'f32[8]') -> 'f32[8]':\n  for _ in range(300):\n    x = np.sin(x)\n  return x\n");
  const std::vector<OpNode> nodes = op_nodes(graph);
  EXPECT_THAT(nodes.at(kSegmentNodes - 1).args, ElementsAre(kSegmentNodes - 2));
  EXPECT_THAT(nodes.at(kSegmentNodes).args, IsEmpty());
}

class TwoStages : public testing::Test {
 protected:
  Graph graph = trace_text("def f(x: 'f32[4096]') -> 'f32[4096]':\n  return np.exp(np.sin(np.cos(x)))\n");
  KernelFile file = parse_kernel_file(R"(/* stoker
{"format": 1, "workspace": 16384,
 "knobs": {"BLOCK_1": {"value": 64, "choices": [32, 64, 2048]}, "LOAD_1": {"value": 0, "choices": [0, 1]},
           "BLOCK_2": {"value": 32, "choices": [0, 32]}},
 "launches": [{"kernel": "f_rows", "grid": [1], "block": ["BLOCK_1"], "args": ["x", "workspace"]},
              {"kernel": "f_merge", "grid": [1], "block": [32], "args": ["workspace"]},
              {"kernel": "f_merge", "grid": [1], "block": [32], "args": ["workspace"]},
              {"kernel": "f_map", "grid": ["4096 / BLOCK_2"], "block": [32], "args": ["workspace", "out"]}]}
*/
__global__ void f_rows() {}
__global__ void f_merge() {}
__global__ void f_map() {}
)",
                                      "one, two");
  DesignFeatures features{graph, file, space_of(file, graph), card()};
};

TEST_F(TwoStages, EachLaunchGetsItsStagesKnobsAndItsDistanceToTheOps) {
  const std::vector<LaunchNode>& launches = features.launches();
  ASSERT_EQ(launches.size(), 3);
  EXPECT_THAT(launches[0].knobs, ElementsAre(0, 1));
  EXPECT_THAT(launches[0].hops, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(launches[1].knobs, IsEmpty());
  EXPECT_EQ(launches[1].repeats, 2);
  EXPECT_THAT(launches[2].knobs, ElementsAre(2));
  EXPECT_THAT(launches[2].hops, ElementsAre(3, 2, 1, 0));
  EXPECT_THAT(launches[2].words, ElementsAre(Key("method: one"), Key("method: two"), Key("role: map")));
  EXPECT_THAT(features.knob_words()[0][0], Contains(Key("BLOCK=32")));
  EXPECT_THAT(features.knob_words()[0][0], Contains(Key("BLOCK below")));
  EXPECT_FALSE(is_lowering(file));
}

TEST_F(TwoStages, ASettingThatCannotBeLaunchedHasNone) {
  EXPECT_TRUE(features.geometry({64, 0, 32}));
  EXPECT_FALSE(features.geometry({2048, 0, 32}));
  EXPECT_FALSE(features.geometry({64, 0, 0}));
}

}  // namespace
}  // namespace stoker::learn
