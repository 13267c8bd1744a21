#pragma once

// The reductions that one stage computes, whatever its loops.

#include <string>
#include <vector>

#include "lower/code/body.h"
#include "lower/reduce/accumulator.h"

namespace stoker::lowering {

// The frame that suits a Reduce node: its threads run along whichever direction is nearer to memory's.
Frame reduction_frame(const Context& context, NodeId id);

// Whether the stores have an element for each term of the frame's rows, and not one for each row.
bool is_elementwise_store(const Context& context, const Frame& frame, const Store& store);

// One accumulator. It serves two nodes where the second is a sum that can follow the first as it goes: the
// exponentials under a maximum, or the squared deviations from a mean.
struct Reduction {
  NodeId node = -1;
  NodeId follower = -1;
  int pass = 0;  // over the row
  std::string name;
  Accumulator accumulator;

  int padded_bytes() const { return (accumulator.bytes + 7) / 8 * 8; }
};

class Reductions {
 public:
  // Finds those that the job's stores need, and that need no more passes than its frame has.
  Reductions(const Context& context, const Job& job, Stage& stage);

  const std::vector<Reduction>& all() const { return all_; }
  int bytes() const;  // of one of each accumulator
  int passes() const;
  int pass_of(const Store& store) const;

  // What the terms and the elementwise stores read.
  const std::vector<Access>& accesses() const { return accesses_; }

  // Adds a term to the accumulator `target`. Where the lanes of a vector lie along the row, all go to one.
  void add_term(Body& body, const Reduction& reduction, const std::string& target, const Index& row,
                const Index& column) const;

  // From here on, the body reads the row's results from the accumulator.
  void bind_results(Body& body, const Reduction& reduction, const Index& row) const;

  // Binds every result, and writes the stores that have one element for each row. Returns the statements.
  std::string write_row(Body& body, const Index& row) const;

 private:
  int passes_before(const std::vector<Access>& accesses);
  const Reduction* find(NodeId node) const;
  bool can_fuse(const Access& access) const;
  void fuse(NodeId node);
  bool follow(NodeId node);

  const Context& context_;
  const Job& job_;
  Stage& stage_;
  Index row_, element_;
  std::vector<Reduction> all_;
  std::vector<int> store_passes_;
  std::vector<Access> accesses_;
  size_t begun_ = 0;
};

}  // namespace stoker::lowering
