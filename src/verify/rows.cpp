#include "verify/rows.h"

#include <algorithm>

#include "verify/reference/reads.h"

namespace stoker {
namespace {

using rules::Row;

constexpr size_t kMostRows = 3;

// Pieces that continue each other become one row.
void add_rows(std::vector<Row>& rows, std::vector<Row> pieces) {
  std::erase_if(pieces, [](const Row& piece) { return piece.stride == 0 || piece.length < 2; });
  std::ranges::sort(pieces, {}, &Row::stride);
  for (size_t k = 0; k < pieces.size();) {
    Row row = pieces[k];
    for (++k; k < pieces.size() && pieces[k].stride == row.stride * row.length; ++k)
      row.length *= pieces[k].length;
    const auto same = std::ranges::find(rows, row.stride, &Row::stride);
    if (same == rows.end())
      rows.push_back(row);
    else
      same->length = std::max(same->length, row.length);
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::length);
  if (rows.size() > kMostRows) rows.resize(kMostRows);
}

// Where a row of an array of that shape lies in what the array is read from.
std::vector<Row> pieces_through(const Row& row, const Numbers& shape, const Numbers& strides) {
  const Numbers dense = dense_strides(shape);
  std::vector<Row> pieces;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t low = std::max(row.stride, dense[axis]);
    const int64_t high = std::min(row.stride * row.length, dense[axis] * shape[axis]);
    if (low < high) pieces.push_back({std::abs(strides[axis]) * (low / dense[axis]), high / low});
  }
  return pieces;
}

// With no graph to say which axes are reduced, any may be. The last are likeliest.
std::vector<std::vector<Row>> every_axis(const Graph& graph) {
  std::vector<std::vector<Row>> of_inputs;
  for (const Tensor& input : graph.inputs) {
    std::vector<Row>& rows = of_inputs.emplace_back();
    int64_t stride = 1;
    for (size_t axis = input.shape.size(); axis-- > 0;) {
      const int64_t extent = input.shape[axis].value();
      if (extent > 1) rows.push_back({stride, extent});
      stride *= extent;
    }
  }
  return of_inputs;
}

}  // namespace

std::vector<std::vector<Row>> find_reduced_rows(const Graph& graph) {
  if (graph.untraced) return every_axis(graph);
  const Reads reads(graph);
  std::vector<std::vector<Row>> rows(graph.nodes.size());
  for (auto id = static_cast<NodeId>(graph.nodes.size()); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (!reads.is_stored(id)) continue;
    if (node.op == Op::Scatter)
      add_rows(rows[node.args[1]], {{reads.slice_of(node), graph.nodes[node.args.back()].count()}});
    if (node.op == Op::Gather)
      for (const Row& row : rows[id])
        if (row.stride * row.length <= reads.slice_of(node)) add_rows(rows[node.args[0]], {row});
    if (node.op == Op::Scatter || node.op == Op::Gather) continue;

    if (node.op == Op::Scan || node.op == Op::Sort || node.op == Op::Argsort) {
      const rules::Lines lines = lines_of(node, {0, node.count()});
      add_rows(rows[id], {{lines.stride, lines.length}});
    }
    for (size_t k = 0; k < node.args.size(); ++k) {
      const Read read = reads.read(id, k);
      std::vector<Row> dropped;
      for (size_t loop = 0; loop < read.dropped_extents.size(); ++loop)
        dropped.push_back({std::abs(read.dropped_strides[loop]), read.dropped_extents[loop]});
      add_rows(rows[read.base], dropped);
      const Numbers shape = values_of(node.shape);
      for (const Row& row : rows[id]) {
        std::vector<Row> pieces = pieces_through(row, shape, read.strides);
        // A row of a concatenation can be longer than one argument.
        for (Row& piece : pieces)
          if (piece.stride > 0)
            piece.length = std::min(piece.length, graph.nodes[read.base].count() / piece.stride);
        add_rows(rows[read.base], pieces);
      }
    }
  }
  std::vector<std::vector<Row>> of_inputs;
  of_inputs.reserve(graph.inputs.size());
  for (const Tensor& input : graph.inputs)
    of_inputs.push_back(input.node < 0 ? std::vector<Row>() : rows[input.node]);
  return of_inputs;
}

}  // namespace stoker
