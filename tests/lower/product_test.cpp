#include <fmt/core.h>

#include "lowered.h"

namespace stoker {
namespace {

constexpr const char* kProducts = "tests/lower/products.py";

// The values `first`, `first + step`, ... up to `last`.
struct Range {
  int64_t first, last, step = 1;
};

using Ranges = std::map<std::string, Range>;

struct Case {
  std::string function;
  std::string arch;
  Ranges dims;
  std::string method;   // that one of its lowerings has
  size_t launches = 1;  // of that lowering
  bool tf32 = false;
};

const Ranges kAligned{{"M", {72, 200, 8}}, {"N", {40, 152, 8}}, {"K", {48, 208, 16}}};
const Ranges kOdd{{"M", {65, 99, 2}}, {"N", {33, 75, 2}}, {"K", {17, 75, 2}}};
const Ranges kEven{{"M", {66, 98, 4}}, {"N", {34, 74, 4}}, {"K", {18, 74, 8}}};
const Ranges kDeep{{"M", {40, 64, 8}}, {"N", {40, 64, 8}}, {"K", {512, 704, 64}}};
const Ranges kFewRows{{"M", {2, 19}}, {"N", {40, 88, 8}}, {"K", {288, 480, 32}}};
const Ranges kFewOddRows{{"M", {2, 19}}, {"N", {33, 51, 2}}, {"K", {264, 488, 16}}};
const Ranges kImage{{"B", {2, 3}},   {"H", {4, 7}},      {"W", {5, 9}},
                    {"M", {17, 50}}, {"C", {32, 72, 8}}, {"N", {32, 72, 8}}};
const Ranges kOddImage{{"B", {2, 3}}, {"H", {4, 7}}, {"W", {5, 9}}, {"C", {9, 21, 2}}, {"N", {17, 37, 2}}};

const std::vector<Case> kCases{
    {"heads_between", "sm_90a", kAligned, "wgmma with"},
    {"plain", "sm_90a", kDeep, "wgmma with", 2},
    {"gated", "sm_90a", kAligned, "wgmma with", 2},
    {"gated_across", "sm_90a", kAligned, "wgmma with"},
    {"normed_result", "sm_90a", kAligned, "wgmma with", 2},
    {"fp8_scaled", "sm_90a", kAligned, "wgmma with"},
    {"single", "sm_90a", kAligned, "wgmma with", 3, true},

    {"linear_relu", "sm_86", kAligned, "mma.sync on tiles"},
    {"both_transposed", "sm_80", kAligned, "mma.sync on tiles"},
    {"two_layers", "sm_80", kOdd, "mma.sync on tiles", 6},
    {"plain", "sm_80", kEven, "mma.sync on tiles"},
    {"activated_operand", "sm_80", kAligned, "computed as they are loaded"},
    {"fp8_across", "sm_89", kAligned, "mma.sync on tiles", 2},
    {"single", "sm_80", kAligned, "mma.sync on tiles", 1, true},
    {"single", "sm_90a", kOdd, "tiles of f32"},
    {"single_transposed", "sm_86", kAligned, "tiles of f32 products that are computed"},

    {"gated", "sm_90a", kFewRows, "weights streamed", 2},
    {"plain", "sm_90a", kFewRows, "weights streamed"},
    {"int8_weights", "sm_80", kFewOddRows, "weights streamed"},
    {"int8_groups_across", "sm_90a", kFewRows, "weights streamed"},
    {"int4_one_token", "sm_90a", kFewRows, "4-bit"},
    {"int4_in_words", "sm_86", kFewRows, "4-bit"},
    {"int4_signed_halves", "sm_90a", kFewRows, "4-bit"},
    {"int4_by_remainders", "sm_80", kFewRows, "4-bit"},
    {"int4_that_wraps", "sm_90a", kFewRows, "weights streamed"},

    {"conv_windows", "sm_90a", kImage, "wgmma on patches"},
    {"conv_taps", "sm_90a", kImage, "wgmma on patches", 2},
    {"conv_columns", "sm_90a", kImage, "wgmma on patches", 2},
    {"conv_strided", "sm_90a", kImage, "wgmma on patches"},
    {"conv_channels_first", "sm_90a", kImage, "wgmma on patches", 3},
    {"conv_causal", "sm_90a", kImage, "wgmma on patches"},
    {"conv_volume", "sm_90a", kImage, "wgmma on patches"},
    {"conv_strided", "sm_80", kImage, "tiles of an image"},
    {"conv_groups", "sm_90a", kImage, "tiles of an image"},
    {"conv_colours", "sm_90a", kOddImage, "tiles of an image", 3},
    {"conv_single", "sm_80", kOddImage, "f32 products of an image"},
};

class Products : public testing::TestWithParam<size_t> {};

// With few multiprocessors, resident blocks take several tiles each.
DeviceInfo small_card(const std::string& arch) {
  DeviceInfo card = usual_card(arch);
  card.sm_count = 2;
  return card;
}

// One lowering gets the full check, at random knobs. Further rounds try other dims, and every lowering of
// products.
TEST_P(Products, AgreeWithTheReferenceAtRandomDimsAndKnobs) {
  const Case& one = kCases[GetParam()];
  const DeviceInfo card = small_card(one.arch);
  Random random(GetParam());
  for (int round = 0; round < rounds(); ++round) {
    SpecRequest request{.path = kProducts, .function = one.function, .allow_tf32 = one.tf32};
    for (const auto& [name, range] : one.dims)
      request.dims[name] =
          range.first +
          range.step * static_cast<int64_t>(random.below((range.last - range.first) / range.step + 1));
    SCOPED_TRACE(testing::PrintToString(request.dims));
    Judge judge(trace_spec(request).graph, card);
    std::string offered;
    bool found = false;
    for (const KernelFile& file : lower(judge.graph(), card)) {
      ASSERT_TRUE(is_valid(file, judge.graph())) << format_kernel_file(file);
      offered += fmt::format("\n{}, in {} launches", file.origin, file.plan.steps.size());
      const bool wanted = !found && file.origin.find(one.method) != std::string::npos &&
                          file.plan.steps.size() == one.launches;
      found = found || wanted;
      if (wanted || (round > 0 && file.code.find("products[") != std::string::npos))
        expect_passes(judge, with_random_knobs(file, judge.graph(), random),
                      wanted ? Depth::Full : Depth::Screen);
    }
    EXPECT_TRUE(found) << offered;
  }
}

INSTANTIATE_TEST_SUITE_P(Lower, Products, testing::Range<size_t>(0, kCases.size()), [](const auto& param) {
  const Case& one = kCases[param.param];
  return fmt::format("{}_{}_{}", one.function, one.arch, param.index);
});

}  // namespace
}  // namespace stoker
