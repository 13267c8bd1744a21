#include "lower/product/operand.h"

#include <algorithm>

#include "lower/code/views.h"

namespace stoker::lowering {
namespace {

constexpr int kLineElements = 8;

}  // namespace

std::optional<DType> operand_type(const Graph& graph) {
  const auto has = [](const std::vector<Tensor>& tensors, DType dtype) {
    return std::ranges::count(tensors, dtype, &Tensor::dtype) > 0;
  };
  if (has(graph.inputs, DType::F64) || has(graph.outputs, DType::F64)) return std::nullopt;
  for (const DType dtype : {DType::BF16, DType::F16})
    if (has(graph.inputs, dtype)) return dtype;
  return std::nullopt;
}

bool is_narrowed(const Graph& graph, const Node& node) {
  return node.op == Op::Cast && node.is_real() && graph.nodes[node.args[0]].is_real();
}

std::optional<OperandLayout> operand_layout(const Graph& graph, NodeId operand, Facts& facts) {
  const Shape& shape = graph.nodes[operand].shape;
  const Index line = Index::variable("line", shape[1], Level::Vector);
  const Index term = Index::variable("term", shape[2], Level::Vector);
  const Index element =
      (Index::variable("plane", shape[0], Level::Outer) * shape[1] + line) * shape[2] + term;
  const Access access = follow_views(graph, {operand, element}, facts);
  const std::optional<Size> line_stride = access.index.stride("line");
  const std::optional<Size> term_stride = access.index.stride("term");
  if (!line_stride || !term_stride || (*line_stride != 1 && *term_stride != 1)) return std::nullopt;

  OperandLayout layout{.source = access.node, .across = *term_stride != 1, .offset = access.index.offset()};
  layout.pitch = layout.across ? *term_stride : *line_stride;
  const Index planes = access.index - line * *line_stride - term * *term_stride - layout.offset;
  const Shape factors = planes.factors();
  layout.plane_pitch = factors.empty() ? layout.pitch : std::ranges::min(factors, {}, &Size::value);
  if (layout.pitch.value() <= 0 || layout.plane_pitch.value() <= 0) return std::nullopt;
  for (const Size& size : {layout.offset, layout.pitch, layout.plane_pitch})
    if (!facts.quotient(size, kLineElements)) return std::nullopt;
  for (const Size& factor : factors)
    if (!facts.quotient(factor, layout.plane_pitch)) return std::nullopt;
  layout.plane = planes.divide(layout.plane_pitch, planes.greatest() + 2, facts).first;
  return layout;
}

}  // namespace stoker::lowering
