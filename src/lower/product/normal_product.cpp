#include "lower/product/normal_product.h"

#include <algorithm>

#include "lower/product/operand.h"

namespace stoker::lowering {
namespace {

// Below these, most of a tile would be padding.
constexpr int64_t kShortestSide = 4;
constexpr int64_t kShortestLongSide = 32;
constexpr int64_t kFewestTerms = 16;
constexpr int64_t kLongestSide = 1 << 30;
constexpr int64_t kLineElements = 8;

using Loops = std::vector<int>;

// How many of the loops, counted from the last, run on in memory like one.
ptrdiff_t merging_loops(const Node& view, const Loops& loops) {
  ptrdiff_t count = std::min<ptrdiff_t>(1, std::ssize(loops));
  for (; count < std::ssize(loops); ++count) {
    const int inner = loops.end()[-count];
    if (view.strides[loops.end()[-count - 1]] != view.strides[inner] * view.shape[inner]) break;
  }
  return count;
}

// The result's loops that only this operand follows, as far as they make one axis of its matrices.
Loops own_loops(const Node& view, const Node& other, const Loops& terms) {
  Loops loops;
  for (int loop = 0; loop < terms.front(); ++loop)
    if (other.strides[loop] == 0 && view.strides[loop] != 0) loops.push_back(loop);
  const bool is_copied_anyway = merging_loops(view, terms) < std::ssize(terms);
  if (!is_copied_anyway) loops.erase(loops.begin(), loops.end() - merging_loops(view, loops));
  return loops;
}

Loops joined(const std::vector<Loops>& parts) {
  Loops loops;
  for (const Loops& part : parts) loops.insert(loops.end(), part.begin(), part.end());
  return loops;
}

}  // namespace

std::optional<DType> ProductNormalizer::operand_type_of(const Builder& builder) {
  return operand_type(builder.graph());
}

NodeId ProductNormalizer::narrow(NodeId id) {
  if (!narrowed_.contains(id))
    narrowed_[id] = builder_.apply(Op::Cast, DType::F64, builder_.shape_of(id), {id});
  return narrowed_[id];
}

// In place if it can be, else from a 16-bit copy of the source, else from a copy that is laid out for the
// purpose.
NodeId ProductNormalizer::matrices(Node view, const Shape& shape) {
  const Graph& graph = builder_.graph();
  const NodeId source = view.args[0];
  const bool dense_terms =
      std::abs(view.strides.back().value()) == 1 || std::ranges::count(view.strides, Size(1)) == 0;
  const NodeId plain = builder_.reshape(builder_.add(view), shape);
  Facts facts;
  if (const auto layout = operand_layout(graph, plain, facts); layout && layout->source == source) {
    const Node& node = graph.nodes[source];
    if (node.op == Op::Input && graph.inputs[node.input].dtype == type_) return plain;
    if (node.count() <= 4 * graph.nodes[plain].count()) {
      view.args[0] = narrow(source);
      return builder_.reshape(builder_.add(view), shape);
    }
  }
  const NodeId copy =
      narrow(builder_.pad(dense_terms ? plain : builder_.permute(plain, {0, 2, 1}), 2, kLineElements));
  const Shape strides = row_major_strides(builder_.shape_of(copy));
  return builder_.view(copy, shape, dense_terms ? strides : reordered(strides, {0, 2, 1}));
}

std::optional<NodeId> ProductNormalizer::rewrite(const Node& node, std::array<Node, 2> operands) {
  const Shape extents = operands[0].shape;
  const auto is_wide_input = [&](const Node& view) {
    const Node& source = builder_.graph().nodes[view.args[0]];
    return source.op == Op::Input && dtype_bytes(builder_.graph().inputs[source.input].dtype) > 2;
  };
  if (!type_ || !node.is_real() || std::ranges::any_of(operands, is_wide_input)) return std::nullopt;

  Loops terms;
  for (auto loop = static_cast<int>(node.shape.size()); loop < std::ssize(extents); ++loop)
    terms.push_back(loop);
  Loops rows = own_loops(operands[0], operands[1], terms);
  Loops columns = own_loops(operands[1], operands[0], terms);
  if (rows.empty() || columns.empty()) return std::nullopt;
  if (rows.back() > columns.back()) {  // results are written along the columns
    std::swap(rows, columns);
    std::swap(operands[0], operands[1]);
  }
  Loops planes;
  for (int loop = 0; loop < terms.front(); ++loop)
    if (std::ranges::count(rows, loop) + std::ranges::count(columns, loop) == 0) planes.push_back(loop);

  const auto extent = [&](const Loops& loops) { return element_count(reordered(extents, loops)); };
  const auto [shorter, longer] = std::minmax({extent(rows).value(), extent(columns).value()});
  if (shorter < kShortestSide || longer < kShortestLongSide || extent(terms).value() < kFewestTerms ||
      std::max({longer, extent(terms).value(), extent(planes).value()}) > kLongestSide)
    return std::nullopt;

  Node product = node;
  product.shape = {extent(planes), extent(rows), extent(columns)};
  product.left = {0, 1, 3};
  product.right = {0, 2, 3};
  for (size_t side = 0; side < 2; ++side) {
    const Loops& own = side == 0 ? rows : columns;
    Node& view = operands.at(side);
    view.shape = reordered(extents, joined({planes, own, terms}));
    view.strides = reordered(view.strides, joined({planes, own, terms}));
    product.args[side] = matrices(view, {extent(planes), extent(own), extent(terms)});
  }
  const Loops order = joined({planes, rows, columns});
  return builder_.permute(builder_.reshape(builder_.add(product), reordered(extents, order)),
                          inverse_order(order));
}

}  // namespace stoker::lowering
