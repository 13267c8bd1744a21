#pragma once

// The loops of one attention, and where their elements lie in the graph's nodes.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lower/builder.h"
#include "lower/code/views.h"

namespace stoker::lowering {

struct Axis {
  std::string name;
  Size extent;

  Index variable() const { return Index::variable(name, extent, Level::Vector); }
  bool moves(const Index& index) const { return index.stride(name) != Size(0); }
};

using Axes = std::vector<Axis>;

Shape extents_of(const Axes& axes);
Index index_over(const Axes& axes);  // row-major
Axes operator+(Axes axes, const Axes& more);

// An index along each axis of a shape, from a row-major one, and back.
std::vector<Index> coordinates(const Shape& shape, Index index, Facts& facts);
Index strided_index(const std::vector<Index>& coordinates, const Shape& strides);

// The order, outermost first, in which axes with these strides fill memory with no gap, if there is one.
// No extent is 1.
std::optional<std::vector<int>> dense_order(const Shape& extents, const Shape& strides);

// From one element of each seed: its place in each node up to `last` that is computed from a seed element by
// element, or only rearranges one.
std::map<NodeId, Index> places_from(const Graph& graph, std::map<NodeId, Index> seeds, NodeId last,
                                    Facts& facts);

// For each node, whether it is one of the sources or is computed from one.
std::vector<bool> dependents_of(const Graph& graph, const std::vector<NodeId>& sources);

// Follows elements through a graph, at indices that have a constant stride along each axis.
struct Space {
  explicit Space(const Graph& its_graph);

  const Graph* graph;
  // For each node, whether scores, a shift or an infinite mask may be among what it adds up. Other sums are
  // left whole: they may be exact as written, and lose everything if rearranged, as (1 - mask) * -1e10 would.
  std::vector<bool> is_open;
  Facts facts;
  Axes outer;  // the queries, heads and batches
  Axis key{"key"}, column{"column"}, term{"term"};

  const Node& node(const Access& at) const { return graph->nodes[at.node]; }

  bool is_strided(const Index& index) const;
  // The same element behind all the views that leave the strides constant.
  Access resolve(Access at);
  // What an element of an elementwise node is computed from, resolved.
  Access argument(const Access& at, size_t place);
  std::optional<double> constant(const Access& at) const;
};

// The order of the axes in the node, if they cover each of its elements once.
std::optional<std::vector<int>> order_in(const Graph& graph, const Access& at, const Axes& axes);

// The elements as a node with those axes. Along any other axis it has the first.
NodeId view_along(Builder& builder, const Access& at, const Axes& axes);

}  // namespace stoker::lowering
