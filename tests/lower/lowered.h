#pragma once

// For tests that check lowerings on the emulator.

#include <gmock/gmock.h>

#include "base/random.h"
#include "lower/lower.h"
#include "support/judge.h"

namespace stoker {

inline bool is_valid(const KernelFile& file, const Graph& graph) {
  return !unmet_condition(file, constants_of(file, graph, usual_card("sm_90a").sm_count));
}

inline KernelFile with_random_knobs(KernelFile file, const Graph& graph, Random& random) {
  do {
    for (Knob& knob : file.plan.knobs) knob.value = knob.choices[random.below(knob.choices.size())];
  } while (!is_valid(file, graph));
  return file;
}

// Longer runs, with more settings of the knobs: STOKER_TEST_ROUNDS=20.
inline int rounds() { return std::stoi(environment_variable("STOKER_TEST_ROUNDS").value_or("1")); }

inline void expect_passes(Judge& judge, const KernelFile& file, Depth depth) {
  // By way of the text, as a user would have it.
  const std::string text = format_kernel_file(file);
  const Verdict verdict = judge.check(text, depth);
  EXPECT_TRUE(verdict.passed()) << file.origin << ": " << verdict << "\n" << text.substr(0, text.find("*/"));
}

}  // namespace stoker
