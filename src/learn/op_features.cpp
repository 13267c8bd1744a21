#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "learn/features.h"

namespace stoker::learn {
namespace {

constexpr size_t kAxesSeen = 4;  // the last ones

float bits_of(double count) { return static_cast<float>(std::log2(std::max(count, 1.0))); }

std::string opcode_of(const Node& node) {
  const bool combines = node.op == Op::Reduce || node.op == Op::Scan || node.op == Op::Scatter;
  return std::string(op_name(node.op)) + (combines ? " " + std::string(combine_name(node.combine)) : "");
}

void add_shape(Features& features, const Node& node) {
  const std::vector<int64_t> shape = values_of(node.shape);
  features.push_back(bits_of(static_cast<double>(node.count())));
  features.push_back(static_cast<float>(shape.size()));
  for (size_t back = 1; back <= kAxesSeen; ++back)
    features.push_back(back <= shape.size() ? bits_of(static_cast<double>(shape[shape.size() - back]))
                                            : kAbsent);
  // Whole vectors and whole tiles need rows that are multiples of a power of two.
  features.push_back(
      shape.empty() ? kAbsent : static_cast<float>(std::min(8, std::countr_zero<uint64_t>(shape.back()))));
}

void add_type(Features& features, const Graph& graph, NodeId id) {
  const auto input = std::ranges::find(graph.inputs, id, &Tensor::node);
  const auto output = std::ranges::find(graph.outputs, id, &Tensor::node);
  features.push_back(flag(graph.nodes[id].is_real()));
  features.push_back(input == graph.inputs.end() ? kAbsent : bits_of(dtype_bytes(input->dtype)));
  features.push_back(output == graph.outputs.end() ? kAbsent : bits_of(dtype_bytes(output->dtype)));
}

void add_layout(Features& features, const Node& node) {
  if (node.strides.empty()) {
    features.insert(features.end(), 3, kAbsent);
    return;
  }
  double repeats = 1;
  double contiguous = 1;
  for (size_t axis = 0; axis < node.strides.size(); ++axis) {
    const auto extent = static_cast<double>(node.shape[axis].value());
    if (node.strides[axis].value() == 0) repeats *= extent;
    if (node.strides[axis].value() == 1) contiguous = std::max(contiguous, extent);
  }
  features.push_back(bits_of(1 + std::abs(static_cast<double>(node.strides.back().value()))));
  features.push_back(bits_of(repeats));
  features.push_back(bits_of(contiguous));
}

// How many terms meet in one result, whether they lie along memory, and how many arguments there are.
void add_loops(Features& features, const Graph& graph, const Node& node) {
  double terms = 1;
  float is_along_memory = kAbsent;
  if (node.op == Op::Contract) {
    const Shape loops = contraction_loops(graph, node);
    for (size_t i = node.shape.size(); i < loops.size(); ++i) terms *= static_cast<double>(loops[i].value());
    if (!node.right.empty())
      is_along_memory = flag(std::cmp_greater_equal(node.right.back(), node.shape.size()));
  } else if (!node.axes.empty()) {
    const Shape& shape = graph.nodes[node.args.front()].shape;
    for (const int axis : node.axes) terms *= static_cast<double>(shape[axis].value());
    is_along_memory = flag(std::cmp_equal(node.axes.back() + 1, shape.size()));
  }
  features.push_back(is_along_memory == kAbsent ? kAbsent : bits_of(terms));
  features.push_back(is_along_memory);
  features.push_back(bits_of(1 + static_cast<double>(node.args.size())));
}

}  // namespace

std::vector<OpNode> op_nodes(const Graph& graph) {
  std::vector<OpNode> nodes;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    OpNode& added = nodes.emplace_back(OpNode{.opcode = opcode_of(node)});
    add_shape(added.features, node);
    add_type(added.features, graph, id);
    add_layout(added.features, node);
    add_loops(added.features, graph, node);
    for (const NodeId arg : node.args)
      if (arg / kSegmentNodes == id / kSegmentNodes) added.args.push_back(arg);
  }
  return nodes;
}

}  // namespace stoker::learn
