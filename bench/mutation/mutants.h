#pragma once

// Puts one small fault at a time into CUDA code. It reads tokens, not types, so some results do not compile.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/kernel_file.h"

namespace stoker::mutation {

enum class Kind : uint8_t { Bounds, Index, Operator, Constant, Precision, Barrier };
inline constexpr std::array<std::string_view, 6> kKindNames{"bounds",    "indices",   "operators",
                                                            "constants", "precision", "barriers and waits"};

struct Mutant {
  Kind kind = Kind::Bounds;
  std::string name;  // "LINE:COLUMN old -> new", by the kernel file's lines
  std::string code;  // the whole device code
};

// Every mutant of the file's code, in an order drawn from the seed in which the kinds take turns.
std::vector<Mutant> make_mutants(const KernelFile& file, const Graph& graph, uint64_t seed);

}  // namespace stoker::mutation
