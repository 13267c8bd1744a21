#include "lower/attention/form.h"

#include <algorithm>
#include <array>

namespace stoker::lowering {
namespace {

constexpr std::array kArguments{&Attention::scores, &Attention::logits, &Attention::scale,
                                &Attention::values, &Attention::first,  &Attention::end,
                                &Attention::mask,   &Attention::solid,  &Attention::fill};

Access element_at(const Graph& graph, NodeId operand, const Index& line, Facts& facts) {
  const Shape& shape = graph.nodes[operand].shape;
  const Index row = Index::variable("plane", shape[0], Level::Outer) * shape[1] + line;
  return follow_views(graph, {operand, row * shape[2] + Index::variable("term", shape[2], Level::Vector)},
                      facts);
}

std::optional<StoredLines> paged_lines(const Graph& graph, NodeId operand, const Size& page_lines,
                                       Facts& facts) {
  const std::optional<Size> pages = facts.quotient(graph.nodes[operand].shape[1], page_lines);
  if (!pages || (*pages != 1 && page_lines.value() % kLeastTileKeys != 0)) return std::nullopt;
  const Index line = Index::variable("page", *pages, Level::Outer) * page_lines +
                     Index::variable("line", page_lines, Level::Vector);
  const Access at = element_at(graph, operand, line, facts);
  const Node& gather = graph.nodes[at.node];
  const Shape& shape = graph.nodes[gather.args[0]].shape;
  const Size page_size = row_major_strides(shape)[0];
  const auto [which, within] =
      at.index.divide(page_size, element_count(graph.nodes[gather.args[1]].shape), facts);
  const Index element = Index::computed("position", shape[0], Level::Outer) * page_size + within;
  const Access source = follow_views(graph, {gather.args[0], element}, facts);
  const std::optional<LineLayout> layout = line_layout(source.index, "line", "term", facts);
  if (which.level() != Level::Outer || !layout || layout->pitch == 0) return std::nullopt;
  return StoredLines{source.node, *layout, Paging{page_lines, shape[0], {gather.args[1], which}}};
}

}  // namespace

Node part_node(Part part, Shape shape, std::vector<NodeId> args) {
  return {.op = Op::Contract,
          .shape = std::move(shape),
          .args = std::move(args),
          .axes = {static_cast<int>(part)}};
}

Node sums_node(Part part, Shape shape, const Attention& attention) {
  std::vector<NodeId> args;
  for (const auto argument : kArguments) args.push_back(attention.*argument);
  Node node = part_node(part, std::move(shape), std::move(args));
  node.axes.push_back(attention.plane_axes);
  return node;
}

std::optional<Part> part_of(const Node& node) {
  if (node.op != Op::Contract || !node.left.empty() || node.axes.empty()) return std::nullopt;
  return static_cast<Part>(node.axes[0]);
}

Attention attention_of(const Node& node) {
  Attention attention{.plane_axes = node.axes.at(1)};
  for (size_t place = 0; place < kArguments.size(); ++place)
    attention.*kArguments.at(place) = node.args.at(place);
  return attention;
}

std::optional<LineLayout> line_layout(const Index& index, const std::string& line, const std::string& along,
                                      Facts& facts) {
  const std::optional<Size> pitch = index.stride(line);
  if (!pitch || pitch->value() < 0 || index.stride(along) != Size(1)) return std::nullopt;
  // Only a variable's name and factor matter in taking it away.
  const auto variable = [](const std::string& name) { return Index::variable(name, 2, Level::Vector); };
  if (!(index - variable(along)).is_multiple_of(kChunkElements, facts)) return std::nullopt;
  const Index start = index - variable(along) - variable(line) * *pitch - index.offset();
  const Shape factors = start.factors();
  if (std::ranges::any_of(factors, [](const Size& factor) { return factor.value() < 0; }))
    return std::nullopt;

  Size unit =
      factors.empty() ? (*pitch == 0 ? kChunkElements : *pitch) : std::ranges::min(factors, {}, &Size::value);
  if (!std::ranges::all_of(factors,
                           [&](const Size& factor) { return facts.quotient(factor, unit).has_value(); }))
    unit = kChunkElements;
  const Index plane = start.divide(unit, start.greatest() + 2, facts).first;
  if (!facts.fits_int(plane.greatest())) return std::nullopt;
  return LineLayout{index.offset(), *pitch, unit, plane};
}

std::optional<StoredLines> stored_lines(const Graph& graph, NodeId operand, Facts& facts) {
  const Size& lines = graph.nodes[operand].shape[1];
  const Access at = element_at(graph, operand, Index::variable("line", lines, Level::Vector), facts);
  if (const Node& gather = graph.nodes[at.node]; gather.op == Op::Gather && gather.args.size() == 2) {
    for (const Size& page_lines : graph.nodes[gather.args[0]].shape) {
      Facts trial = facts;
      std::optional<StoredLines> paged = paged_lines(graph, operand, page_lines, trial);
      if (!paged) continue;
      facts = std::move(trial);
      return paged;
    }
  }
  std::optional<LineLayout> layout = line_layout(at.index, "line", "term", facts);
  if (layout && lines == 1) layout->pitch = graph.nodes[operand].shape[2];
  if (!layout || layout->pitch == 0) return std::nullopt;
  return StoredLines{at.node, *layout};
}

}  // namespace stoker::lowering
