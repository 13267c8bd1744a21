#pragma once

#include "spec/function_process.h"
#include "verify/reference/evaluation.h"

namespace stoker {

// The reference of a spec that cannot be traced: its own function on real NumPy. docs/untraced.md says how
// its error budget is found.
class FunctionReference {
 public:
  // Throws UserError if the tensors are too large. The graph and the machine must outlive it.
  FunctionReference(const Graph& graph, Machine& machine);

  // Gives every element of every output to the sink once, unless the function has no result on these inputs:
  // then it says why.
  std::optional<std::string> evaluate(const std::vector<Region>& inputs, uint64_t seed, bool is_standard,
                                      const OutputSink& sink);

 private:
  std::string widened(const Tensor& input, Region region) const;

  const Graph& graph_;
  Machine& machine_;
  FunctionProcess function_;
  std::unique_ptr<Allocation> scratch_;
};

}  // namespace stoker
