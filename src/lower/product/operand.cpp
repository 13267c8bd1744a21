#include "lower/product/operand.h"

#include <algorithm>
#include <set>

#include "lower/code/views.h"
#include "lower/context.h"
#include "lower/cuts.h"

namespace stoker::lowering {

namespace {

bool has(const std::vector<Tensor>& tensors, DType dtype) {
  return std::ranges::any_of(tensors, [&](const Tensor& one) { return one.dtype == dtype && one.node >= 0; });
}

Index any_line(const Shape& shape) { return Index::variable("line", shape[1], Level::Vector); }
Index any_term(const Shape& shape) { return Index::variable("term", shape[2], Level::Vector); }
Index any_element_of(const Shape& shape) { return element_of(shape, any_line(shape), any_term(shape)); }

std::optional<OperandLayout> layout_at(const Access& access, const Shape& shape, int bytes, Facts& facts) {
  const std::optional<Size> line_stride = shape[1] == 1 ? shape[2] : access.index.stride("line");
  const std::optional<Size> term_stride = access.index.stride("term");
  if (!line_stride || !term_stride || (*line_stride != 1 && *term_stride != 1)) return std::nullopt;

  OperandLayout layout{.source = access.node, .across = *term_stride != 1, .offset = access.index.offset()};
  layout.pitch = layout.across ? *term_stride : *line_stride;
  const Index planes =
      access.index - any_line(shape) * *line_stride - any_term(shape) * *term_stride - layout.offset;
  const Shape factors = planes.factors();
  layout.plane_pitch = factors.empty() ? layout.pitch : std::ranges::min(factors, {}, &Size::value);
  if (layout.pitch.value() <= 0 || layout.plane_pitch.value() <= 0) return std::nullopt;
  for (const Size& size : {layout.offset, layout.pitch, layout.plane_pitch})
    if (!facts.quotient(size, kVectorBytes / bytes)) return std::nullopt;
  for (const Size& factor : factors)
    if (!facts.quotient(factor, layout.plane_pitch)) return std::nullopt;
  layout.plane = planes.divide(layout.plane_pitch, planes.greatest() + 2, facts).first;
  return layout;
}

}  // namespace

bool computes_in_f64(const Graph& graph) {
  return has(graph.inputs, DType::F64) || has(graph.outputs, DType::F64);
}

std::optional<DType> narrow_result_type(const Graph& graph) {
  if (computes_in_f64(graph) || has(graph.outputs, DType::F32) ||
      has(graph.outputs, DType::BF16) == has(graph.outputs, DType::F16))
    return std::nullopt;
  return has(graph.outputs, DType::BF16) ? DType::BF16 : DType::F16;
}

std::optional<DType> operand_type(const Graph& graph) {
  if (computes_in_f64(graph)) return std::nullopt;
  for (const DType dtype : {DType::BF16, DType::F16})
    if (has(graph.inputs, dtype)) return dtype;
  return std::nullopt;
}

bool is_narrowed(const Graph& graph, const Node& node) {
  return node.op == Op::Cast && node.type == graph.nodes[node.args[0]].type &&
         (node.is_real() || node.type == DType::I8 || node.type == DType::U8);
}

std::optional<NodeId> largest_source(const Graph& graph, NodeId id) {
  std::optional<NodeId> largest;
  for (std::set<NodeId> pending{id}; !pending.empty();) {
    id = pending.extract(std::prev(pending.end())).value();
    const Node& node = graph.nodes[id];
    if (node.op != Op::Input && node.op != Op::Table && !is_collective(node) && !is_narrowed(graph, node))
      pending.insert(node.args.begin(), node.args.end());
    else if (!largest || node.count() > graph.nodes[*largest].count())
      largest = id;
  }
  return largest;
}

bool lies_across(const Graph& graph, NodeId operand) {
  Facts facts(integer_extents_of(graph));
  Access access{operand, any_element_of(graph.nodes[operand].shape)};
  const std::optional<NodeId> source = largest_source(graph, operand);
  const auto leads_there = [&](NodeId arg) { return largest_source(graph, arg) == source; };
  for (access = follow_views(graph, access, facts);
       source && access.node != *source && is_elementwise(graph.nodes[access.node].op);) {
    const std::vector<NodeId>& args = graph.nodes[access.node].args;
    const auto arg = std::ranges::find_if(args, leads_there);
    if (arg == args.end() || graph.nodes[*arg].shape.empty()) break;
    access = follow_views(graph, {*arg, access.index}, facts);
  }
  const auto step = [&](const std::string& variable) {
    return std::abs(access.index.evaluate({{variable, 1}}) - access.index.evaluate({}));
  };
  return step("line") == 1 && step("term") != 1;
}

Index element_of(const Shape& shape, const Index& line, const Index& term) {
  return (Index::variable("plane", shape[0], Level::Outer) * shape[1] + line) * shape[2] + term;
}

std::optional<OperandLayout> operand_layout(const Graph& graph, NodeId operand, Facts& facts, int bytes) {
  const Shape& shape = graph.nodes[operand].shape;
  return layout_at(follow_views(graph, {operand, any_element_of(shape)}, facts), shape, bytes, facts);
}

std::optional<OperandLayout> view_layout(const Node& view, const Shape& shape, Facts& facts, int bytes) {
  return layout_at({.index = source_index(view, any_element_of(shape), facts)}, shape, bytes, facts);
}

}  // namespace stoker::lowering
