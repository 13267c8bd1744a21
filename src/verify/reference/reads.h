#pragma once

// Which elements of which nodes each node reads.

#include <optional>

#include "graph/graph.h"
#include "verify/reference/layout.h"
#include "verify/rules/dense_passes.h"

namespace stoker {

// One argument, as an affine function of the reader's loops.
struct Read {
  NodeId base = -1;  // the argument, or what it is a view of
  int64_t offset = 0;
  Numbers strides;  // along the reader's axes; for an index of a gather or scatter, along its own
  Numbers dropped_extents, dropped_strides;  // along the loops that the reader merges
};

class Reads {
 public:
  explicit Reads(const Graph& graph);

  // False for a view that is only ever read through its strides.
  bool is_stored(NodeId id) const { return stored_[id]; }

  Read read(NodeId reader, size_t argument) const;

  // The elements of each stored node that the given windows of the outputs depend on.
  std::vector<Window> demand(const std::vector<Window>& outputs) const;

  // The last node that reads each one; the node itself if none does.
  NodeId last_reader(NodeId id) const { return last_readers_[id]; }

  // The part of a concatenation's box that one argument fills, if any.
  std::optional<Box> clip(const Node& concat, size_t argument, Box box) const;

  // Elements for each index, of a gather or scatter.
  int64_t slice_of(const Node& node) const;

 private:
  Read whole(NodeId id) const;
  int64_t granule_of(const Node& node) const;
  Window demand_on(NodeId reader, size_t argument, Window window) const;

  const Graph& graph_;
  std::vector<bool> stored_;
  std::vector<NodeId> last_readers_;
};

// The place of a gather's or scatter's first index among its arguments.
inline size_t first_index(const Node& node) { return node.op == Op::Scatter ? 2 : 1; }

// The lines of a scan or sort within a window of whole lines.
rules::Lines lines_of(const Node& node, Window window);

}  // namespace stoker
