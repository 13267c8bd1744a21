#include "lower/attention/fuse.h"

#include <algorithm>
#include <utility>

#include "lower/attention/logits.h"
#include "lower/knobs.h"
#include "lower/product/operand.h"

namespace stoker::lowering {
namespace {

// Below these, most of a tile would be padding.
constexpr int64_t kFewestKeys = 16;
constexpr int64_t kNarrowest = 8;
constexpr int64_t kMostLines = 1 << 30;

// An axis that fills a tile by itself makes the rows alone, so that no tile spans two heads.
constexpr int64_t kTileRows = 128;

using Replacements = std::map<NodeId, NodeId>;

// Lets each replaced node give way, and puts what replaces it before its users. Returns the nodes' new
// places, unless two attentions now wait for each other.
std::optional<std::vector<NodeId>> apply_replacements(Graph& graph, const Replacements& replacements) {
  const auto final = [&](NodeId id) { return replacements.contains(id) ? replacements.at(id) : id; };
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::vector<NodeId> places(nodes.size(), -1);
  const auto place_of = [&](NodeId id) { return places[final(id)]; };
  Builder builder(graph);
  for (NodeId next = 0; next < std::ssize(nodes); ++next) {
    for (std::vector<NodeId> pending{final(next)}; place_of(next) < 0;) {
      if (pending.size() > nodes.size()) return std::nullopt;
      Node& node = nodes[pending.back()];
      if (const auto missing = std::ranges::find(node.args, -1, place_of); missing != node.args.end()) {
        pending.push_back(final(*missing));
        continue;
      }
      std::ranges::transform(node.args, node.args.begin(), place_of);
      places[pending.back()] = builder.add(std::move(node));
      pending.pop_back();
    }
    places[next] = place_of(next);
  }
  builder.rename_tensors(places);
  return places;
}

bool fits_kernels(const Recognized& found) {
  const Space& space = found.space;
  const auto is_wide_input = [&](const Access& at) {
    return space.node(at).op == Op::Input && dtype_bytes(space.graph->inputs[space.node(at).input].dtype) > 2;
  };
  int64_t boxes = 0;
  for (const ScoreProduct& product : found.products) {
    if (is_wide_input(product.queries) || is_wide_input(product.keys)) return false;
    boxes += ceil_div(product.width.value(), kBoxWidth);
  }
  const int64_t keys = space.key.extent.value();
  const int64_t columns = space.column.extent.value();
  return !is_wide_input(found.values) && boxes <= kMostKeyBoxes && columns <= kMostColumns &&
         keys >= kFewestKeys && std::min(columns, found.products[0].width.value()) >= kNarrowest &&
         std::max(keys, element_count(extents_of(space.outer)).value()) <= kMostLines;
}

// Puts the planes' axes first among the outer ones.
void choose_rows(Recognized& found) {
  const auto longest =
      std::ranges::max_element(found.rows, {}, [](const Axis& axis) { return axis.extent.value(); });
  if (longest != found.rows.end() && longest->extent.value() >= kTileRows) {
    const Axes rows{*longest};
    found.rows.erase(longest);
    found.planes = found.planes + found.rows;
    found.rows = rows;
  }
  found.space.outer = found.planes + found.rows;
}

// Adds the nodes of one attention to a copy of the graph in which it was found.
class Fuser : Builder {
 public:
  Fuser(Graph& fused, Recognized found, DType type)
      : Builder(fused), found_(std::move(found)), space_(found_.space), type_(type) {
    choose_rows(found_);
  }

  Replacements run() {
    std::vector<NodeId> operands;
    for (const ScoreProduct& product : found_.products) {
      const Axis term{space_.term.name, product.width};
      operands.push_back(matrices(product.queries, found_.rows, term));
      operands.push_back(matrices(product.keys, {space_.key}, term));
    }
    const NodeId scores = add(part_node(Part::Scores, extents_of(space_.outer + Axes{space_.key}), operands));
    std::optional<Attention> attention = add_logits(found_, *this, scores);
    if (!attention) return {};
    attention->values = matrices(found_.values, {space_.key}, space_.column);
    attention->plane_axes = static_cast<int>(found_.planes.size());

    const Axes axes = space_.outer + Axes{space_.column};
    const Shape padded = extents_of(space_.outer + Axes{{"", shape_of(attention->values)[2]}});
    const NodeId sums = add(sums_node(found_.normalized ? Part::Means : Part::Sums, padded, *attention));
    const NodeId peaks = add(part_node(Part::Peaks, extents_of(space_.outer), {sums}));
    const NodeId totals = add(part_node(Part::Totals, extents_of(space_.outer), {sums}));
    const NodeId result = view(sums, extents_of(axes), row_major_strides(padded));
    const NodeId spread_peaks = view_along(*this, {peaks, index_over(space_.outer)}, axes);
    replace(found_.result, result, axes, found_.normalized ? std::nullopt : std::optional(spread_peaks));
    for (const Derived& total : found_.totals) replace(total, totals, space_.outer, peaks);
    for (const Derived& peak : found_.peaks) replace(peak, peaks, space_.outer, std::nullopt);

    assume(space_.facts);
    return replacements_;
  }

 private:
  void replace(const Derived& derived, NodeId part, const Axes& axes, std::optional<NodeId> peaks) {
    const Node& old = space_.node(derived.at);
    const NodeId value = times_factors(*this, part, axes, derived.outer, peaks);
    replacements_[derived.at.node] =
        reshape(permute(value, order_in(*space_.graph, derived.at, axes).value()), old.shape);
  }

  // An operand as [planes, lines, width]: in place if it can be, else from a 16-bit copy of its source, else
  // from a copy that is laid out for the purpose.
  NodeId matrices(const Access& at, const Axes& lines, const Axis& along) {
    const auto arranged = [&](const Access& elements, const Axis& last) {
      return reshape(
          view_along(*this, elements, found_.planes + lines + Axes{last}),
          {element_count(extents_of(found_.planes)), element_count(extents_of(lines)), last.extent});
    };
    const NodeId plain = arranged(at, along);
    Facts trial = space_.facts;
    const std::optional<StoredLines> stored = stored_lines(graph(), plain, trial);
    if (stored && trial.quotient(along.extent, kChunkElements)) {
      const Node& holder = graph().nodes[stored->source];
      const bool is_input = holder.op == Op::Input && graph().inputs[holder.input].dtype == type_;
      if (is_input && (!stored->paging || space_.key.moves(at.index))) return plain;
      if (stored->source == at.node && holder.count() <= 4 * graph().nodes[plain].count())
        return arranged({narrow(at.node), at.index}, along);
    }
    Axes own = found_.planes;
    std::erase_if(own, [&](const Axis& axis) { return !axis.moves(at.index); });
    own = own + lines + Axes{along};
    const NodeId copy =
        narrow(pad(view_along(*this, at, own), static_cast<int>(own.size()) - 1, kChunkElements));
    own.back().extent = shape_of(copy).back();
    return arranged({copy, index_over(own)}, own.back());
  }

  NodeId narrow(NodeId id) {
    if (!narrowed_.contains(id)) narrowed_[id] = apply(Op::Cast, DType::F64, shape_of(id), {id});
    return narrowed_[id];
  }

  Recognized found_;
  Space& space_;
  DType type_;
  std::map<NodeId, NodeId> narrowed_;
  Replacements replacements_;
};

}  // namespace

std::optional<Graph> fuse_attention(const Graph& graph) {
  const std::optional<DType> type = operand_type(graph);
  if (!type) return std::nullopt;
  const Space blank(graph);
  Graph fused = graph;
  Replacements replacements;
  std::vector<NodeId> kept_in_kernels;
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::optional<Recognized> found = recognize_attention(blank, id);
    if (!found || !fits_kernels(*found)) continue;
    Replacements own = Fuser(fused, *found, *type).run();
    if (!own.empty() && found->owns_scores)
      for (const ScoreProduct& product : found->products) kept_in_kernels.push_back(product.at.node);
    replacements.merge(own);
  }
  if (replacements.empty()) return std::nullopt;
  const std::optional<std::vector<NodeId>> places = apply_replacements(fused, replacements);
  if (!places) return std::nullopt;
  const std::vector<NodeId> kept = drop_unused_nodes(fused);
  // One attention may have reached into another, and made its scores needed after all.
  const auto is_kept = [&](NodeId id) { return kept[places->at(id)] >= 0; };
  return std::ranges::any_of(kept_in_kernels, is_kept) ? std::nullopt : std::optional(std::move(fused));
}

}  // namespace stoker::lowering
