#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace stoker {

// A number in a plan: an integer expression over dims, knobs and SM_COUNT.
struct Formula {
  std::string text;
  int line = 0;  // in the kernel file; 0 if it was not read from one
};

struct Knob {
  std::string name;
  int64_t value = 0;
  std::vector<int64_t> choices;
};

// The plan's parts come twice: with Formula as written, and with int64_t once resolved.

template <class Number>
struct TensorMap {
  std::string of;
  DType dtype = DType::F32;
  Number offset;
  std::vector<Number> dims, strides, box;
  Number swizzle;
  Number l2_promotion;
};

struct PointerArgument {
  std::string name;  // an input, an output, or "workspace"
};

template <class Number>
struct IntegerArgument {
  int bytes = 4;  // 4 or 8
  Number value;
};

template <class Number>
using Argument = std::variant<PointerArgument, IntegerArgument<Number>, TensorMap<Number>>;

// Once resolved, grid and block have three entries, cluster has three or none, and `shared` is set.
template <class Number>
struct KernelStep {
  std::string kernel;
  std::vector<Number> grid, block, cluster;
  std::optional<Number> shared;
  bool cooperative = false;
  bool overlap = false;
  std::vector<Argument<Number>> args;
  int line = 0;
};

// Once resolved, `bytes` is set.
template <class Number>
struct ZeroStep {
  std::string name;
  std::optional<Number> bytes;
  int line = 0;
};

template <class Number>
using Step = std::variant<KernelStep<Number>, ZeroStep<Number>>;

struct Plan {
  std::vector<Knob> knobs;
  std::vector<Formula> conditions;  // "requires"
  std::optional<Formula> workspace;
  std::vector<Step<Formula>> steps;  // "launches"
};

// A plan at given dims and knob values.
struct Launches {
  int64_t workspace_bytes = 0;
  std::vector<Step<int64_t>> steps;
};

struct KernelFile {
  std::string origin;  // what messages call it: a path, or a lowering's name
  Plan plan;
  std::string code;  // the device code
};

// Throws UserError with `origin`, the line and the cause.
KernelFile parse_kernel_file(std::string_view text, const std::string& origin);
std::string format_kernel_file(const KernelFile& file);

// The graph's dims, the knobs' values, and SM_COUNT. Throws UserError if two share a name.
Constants constants_of(const KernelFile& file, const Graph& graph, int sm_count);

// The first of the plan's conditions that is false, if any.
std::optional<Formula> unmet_condition(const KernelFile& file, const Constants& constants);

// Throws UserError if the plan names an unknown tensor or constant, or a formula has no value.
Launches resolve_plan(const KernelFile& file, const Graph& graph, const Constants& constants);

}  // namespace stoker
