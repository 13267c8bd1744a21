#pragma once

#include "verify/reference/evaluation.h"

namespace stoker {

// The graph in float64, each value with its error budget.
//
// It is computed in as many parts as it takes to stay within `scratch_bytes`, so far as the outputs can be
// split: each part has a window of every output, and of every node that those depend on.
class Reference {
 public:
  // Throws UserError if the device has no room. The graph and the machine must outlive it.
  Reference(const Graph& graph, Machine& machine, int64_t scratch_bytes);

  // Gives every element of every output to the sink once, unless an index is out of range: then the inputs
  // are outside the spec's domain, and the result is the node that met it.
  std::optional<NodeId> evaluate(const std::vector<Region>& inputs, const InputTraits& traits,
                                 const OutputSink& sink);

  int64_t parts() const { return parts_; }
  int64_t scratch_bytes() const { return scratch_->region().bytes; }

 private:
  void store_constants(const std::vector<NodeFacts>& facts);
  std::vector<Window> windows_of(int64_t part, int64_t parts) const;
  int64_t scratch_for(int64_t parts, const std::vector<NodeFacts>& facts) const;

  const Graph& graph_;
  Machine& machine_;
  Reads reads_;
  std::vector<Place> leaves_;
  std::unique_ptr<Allocation> constants_;
  std::unique_ptr<Allocation> scratch_;
  int64_t parts_ = 1;
};

}  // namespace stoker
