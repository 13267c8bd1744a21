#pragma once

// Knobs that several families share.

#include <cstdint>
#include <string>
#include <vector>

#include "lower/context.h"
#include "lower/stage.h"

namespace stoker::lowering {

constexpr int64_t kWarp = 32;
constexpr int64_t kLargestBlock = 1024;
constexpr int64_t kUsualBlock = 256;
constexpr int64_t kStaticSharedBytes = 48 << 10;

int64_t ceil_div(int64_t dividend, int64_t divisor);
int64_t next_power_of_two(int64_t number);

// From `low`, a power of two, to the first that reaches `enough`, but not past `high`.
std::vector<int64_t> powers_of_two(int64_t low, int64_t enough, int64_t high);

// Sets the knob to the choice nearest to `wish`, and returns that.
int64_t add_knob(Stage& stage, const std::string& name, int64_t wish, std::vector<int64_t> choices);

// LOAD and STORE, the cache policies of library/memory.cuh.
void add_cache_knobs(const Context& context, Stage& stage);

// UNROLL: the vectors that a thread has in flight, each of `words` registers. Returns its value.
int64_t add_unroll_knob(Stage& stage, int words, int64_t wish, int64_t useful);

// THREADS and ROWS, for teams that each cover a row of `vectors`.
void add_team_knobs(Stage& stage, int64_t threads, int64_t vectors, int64_t rows);

// REGISTERS. Returns the arguments of __launch_bounds__.
std::string add_register_knob(const Context& context, Stage& stage, const std::string& block, int64_t wish,
                              std::vector<int64_t> choices = {32, 40, 48, 64, 80, 128, 255});

}  // namespace stoker::lowering
