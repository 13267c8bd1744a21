#pragma once

#include <vector>

#include "graph/graph.h"
#include "lower/code/index.h"

namespace stoker::lowering {

// A node's element, by its row-major position.
struct Access {
  NodeId node = -1;
  Index index;

  bool operator==(const Access& other) const = default;
};

struct ViewAxis {
  Size extent, stride;
};

// A view's axes, without those of one element, and with neighbours merged where one continues the other.
std::vector<ViewAxis> merged_axes(const Node& view);

// The extents with a division in them, which the graph's conditions make exact.
std::vector<Size> integer_extents_of(const Graph& graph);

// Where a view's element lies in its argument.
Index source_index(const Node& view, const Index& index, Facts& facts);

// The same element, in the first node behind any views.
Access follow_views(const Graph& graph, Access access, Facts& facts);

}  // namespace stoker::lowering
