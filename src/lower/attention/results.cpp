#include "lower/attention/results.h"

#include <algorithm>

#include "lower/attention/space.h"

namespace stoker::lowering {

Results::Results(const Context& context, NodeId sums, const Index& column, Facts& facts)
    : context_(context), sums_(sums) {
  const Node& node = context.graph.nodes[sums];
  const auto first_row_axis = node.shape.begin() + attention_of(node).plane_axes;
  // Axis by axis, which is how an index comes back through a view that exchanges them.
  const auto along = [&](const std::string& variable, const Shape& shape) {
    const Index whole = Index::variable(variable, element_count(shape), Level::Outer);
    return strided_index(coordinates(shape, whole, facts), row_major_strides(shape));
  };
  const Shape rows(first_row_axis, node.shape.end() - 1);
  const Index row =
      along("plane", Shape(node.shape.begin(), first_row_axis)) * element_count(rows) + along("row", rows);
  places_[sums] = row * node.shape.back() + column;
  for (NodeId id = sums; id < std::ssize(context.graph.nodes); ++id)
    if (part_of(context.graph.nodes[id]) >= Part::Totals && context.graph.nodes[id].args[0] == sums)
      places_[id] = row;
}

void Results::bind(Body& body) const {
  for (const auto& [node, index] : places_) {
    Value value{"own.sums[e]", DType::F32, Level::Lane};
    const std::optional<Part> part = part_of(context_.graph.nodes[node]);
    if (part == Part::Means)
      value = apply(Op::Mul, DType::F32,
                    {value, body.define("inverse", {"__fdividef(1.0f, own.total)", DType::F32, Level::Outer,
                                                    Binding::Call})});
    if (part == Part::Totals) value = {"own.total"};
    if (part == Part::Peaks) value = {"own.peak"};
    body.bind(node, index, value);
  }
}

std::optional<Index> Results::place_of(const Store& store, Facts& facts) const {
  const std::map<NodeId, Index> places = places_from(context_.graph, places_, store.node, facts);
  const auto place = places.find(store.node);
  return place == places.end() ? std::nullopt : std::optional(place->second);
}

std::pair<std::vector<Store>, std::vector<Store>> Results::sort_out(const std::vector<Store>& stores) const {
  std::pair<std::vector<Store>, std::vector<Store>> sorted;
  for (const Store& store : stores)
    (context_.count_of(store.node) == context_.count_of(sums_) ? sorted.first : sorted.second)
        .push_back(store);
  return sorted;
}

std::set<NodeId> Results::nodes() const {
  std::set<NodeId> all;
  for (const auto& [node, index] : places_) all.insert(node);
  return all;
}

std::optional<Frame> attention_frame(const Context& context, const Store& store,
                                     const std::set<NodeId>& unfused) {
  const std::vector<Node>& nodes = context.graph.nodes;
  if (std::ranges::none_of(nodes, [](const Node& node) { return part_of(node).has_value(); }))
    return std::nullopt;
  NodeId sums = -1;
  for (const Access& read :
       accesses_of(context, std::vector{store}, any_element(context.count_of(store.node))))
    if (const std::optional<Part> part = part_of(nodes[read.node]))
      sums = std::max(sums, part >= Part::Totals ? nodes[read.node].args[0] : read.node);
  if (sums < 0) return std::nullopt;

  const Shape& shape = nodes[sums].shape;
  Stage trial(context);
  const Results results(context, sums, Index::variable("column", shape.back(), Level::Vector), trial.facts);
  const std::optional<Index> place = results.place_of(store, trial.facts);
  if (!place) return std::nullopt;
  Body body(context, trial, 0);
  results.bind(body);
  body.value_to_store(store, *place);
  const std::set<NodeId> own = results.nodes();
  const auto is_result = [&](NodeId node) { return own.contains(node); };
  const bool is_kept_apart =
      std::ranges::any_of(unfused, is_result) && !(store.read_back && is_result(store.node));
  if (is_kept_apart || std::ranges::any_of(trial.reads, is_result)) return std::nullopt;
  return Frame{.kind = Frame::Kind::Attention, .length = element_count(shape), .source = sums};
}

}  // namespace stoker::lowering
