#pragma once

// Attention in a normal graph. Its parts are Contract nodes with no loops, which the tracer never makes.
// Their shapes begin with the same outer axes: first those that make the planes, then those of the rows.
//
// With peak = a row's largest logit, and weight = exp(logit - peak):

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "lower/code/views.h"

namespace stoker::lowering {

enum class Part : uint8_t {
  Scores,  // [outer..., keys], from one or two pairs of queries and keys. Only the logits use them
  Sums,    // [outer..., columns]: the sum of weight * value
  Means,   // the same, over the sum of the weights
  Totals,  // [outer...], from Sums or Means: the sum of the weights
  Peaks,   // likewise
};

// The arguments of Sums and Means. Queries, keys and values have the shape [planes, lines, width].
struct Attention {
  NodeId scores = -1;
  NodeId logits = -1;  // computed element by element from the scores, and still to be multiplied by the scale
  NodeId scale = -1;   // a positive scalar
  NodeId values = -1;

  // A row sees the keys from `first` up to `end` for which `mask` is true. Where `solid` is true, so is the
  // mask for all of those. The other keys have the logit `fill`. Each may be a scalar.
  NodeId first = -1, end = -1, mask = -1, solid = -1, fill = -1;

  int plane_axes = 0;
};

Node part_node(Part part, Shape shape, std::vector<NodeId> args);
Node sums_node(Part part, Shape shape, const Attention& attention);
std::optional<Part> part_of(const Node& node);
Attention attention_of(const Node& node);

// The kernels move lines in boxes of 64 elements, and hold a tile of each operand in shared memory.
constexpr int64_t kBoxWidth = 64;
constexpr int64_t kMostKeyBoxes = 9;
constexpr int64_t kMostColumns = 512;
constexpr int64_t kLeastTileKeys = 16;
constexpr int64_t kChunkElements = 8;  // of 16 bytes; every width is a multiple

// Matrices whose lines are dense and start on 16 bytes. Sizes count 16-bit elements.
struct LineLayout {
  Size offset, pitch, plane_pitch;
  Index plane;  // in units of `plane_pitch`

  bool operator==(const LineLayout& other) const = default;
};

// From the index of an element, in the variables `plane` and these two.
std::optional<LineLayout> line_layout(const Index& index, const std::string& line, const std::string& along,
                                      Facts& facts);

// Lines that a gather picks a page at a time. Their layout is then within a page, and names its `position`.
struct Paging {
  Size lines;     // in a page
  Size pages;     // that there are to pick from
  Access picked;  // the position, from the variables `plane` and `page`

  bool operator==(const Paging& other) const = default;
};

struct StoredLines {
  NodeId source = -1;  // the first node behind any views, and behind that gather
  LineLayout layout;
  std::optional<Paging> paging;

  bool operator==(const StoredLines& other) const = default;
};

std::optional<StoredLines> stored_lines(const Graph& graph, NodeId operand, Facts& facts);

}  // namespace stoker::lowering
