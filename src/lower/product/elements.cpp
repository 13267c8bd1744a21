#include "lower/product/elements.h"

#include <algorithm>

#include "lower/product/operand.h"

namespace stoker::lowering {
namespace {

// The type that the node's values came in, if they are an input's or converted integers.
std::optional<DType> own_type(const Graph& graph, NodeId id) {
  while (graph.nodes[id].op == Op::View) id = graph.nodes[id].args[0];
  const Node& node = graph.nodes[id];
  if (node.op == Op::Input) return graph.inputs[node.input].dtype;
  if (node.op == Op::Cast && !is_narrowed(graph, node)) return graph.nodes[node.args[0]].type;
  return std::nullopt;
}

}  // namespace

std::array<DType, 2> element_types(const Graph& graph, std::array<NodeId, 2> sources, bool fp8) {
  if (!graph.nodes[sources[0]].is_real()) return {graph.nodes[sources[0]].type, graph.nodes[sources[1]].type};
  const std::optional<DType> left = own_type(graph, sources[0]);
  const std::optional<DType> right = own_type(graph, sources[1]);
  if (left && right && is_float(*left) && is_float(*right)) {
    const int bytes = std::max(dtype_bytes(*left), dtype_bytes(*right));
    if ((bytes == 1 && fp8) || (bytes == 2 && left == right)) return {*left, *right};
  }
  // Every byte's value is a bf16. An f32 input keeps its digits, even where the rule would let them go.
  const bool bytes = left && right && dtype_bytes(*left) == 1 && dtype_bytes(*right) == 1;
  const DType common = left == DType::F32 || right == DType::F32
                           ? DType::F32
                           : operand_type(graph).value_or(bytes ? DType::BF16 : DType::F32);
  return {common, common};
}

bool is_packed(const Graph& graph, NodeId id) {
  const std::optional<NodeId> source = largest_source(graph, id);
  if (!source || graph.nodes[*source].op != Op::Input) return false;
  const DType dtype = graph.inputs[graph.nodes[*source].input].dtype;
  return !is_float(dtype) || dtype_bytes(dtype) == 1;
}

bool is_input_of(const Graph& graph, NodeId id, DType dtype) {
  return graph.nodes[id].op == Op::Input && graph.inputs[graph.nodes[id].input].dtype == dtype;
}

}  // namespace stoker::lowering
