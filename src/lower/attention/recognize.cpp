#include "lower/attention/recognize.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "lower/cuts.h"

namespace stoker::lowering {
namespace {

using Kind = Factor::Kind;

constexpr size_t kMostProducts = 2;
constexpr size_t kMostSearched = 100;  // nodes between the scores and the exponential

// A sum of products over one loop: a contraction, or the sum of an elementwise product.
struct Product {
  Size terms;
  std::array<NodeId, 2> operands;
  std::array<std::vector<int>, 2> loops;  // as a contraction's `left` and `right`

  // The loops are the result's axes, then the terms.
  Access operand(Space& space, size_t side, const std::vector<Index>& at_loops) const {
    const Shape& shape = space.graph->nodes[operands.at(side)].shape;
    std::vector<Index> own;
    for (const int loop : loops.at(side)) own.push_back(at_loops[loop]);
    return space.resolve({operands.at(side), strided_index(own, row_major_strides(shape))});
  }
};

std::optional<Product> product_of(const Graph& graph, const Node& node) {
  if (!node.is_real()) return std::nullopt;
  const auto rank = static_cast<int>(node.shape.size());
  if (node.op == Op::Contract) {
    const Shape loops = contraction_loops(graph, node);
    if (std::ssize(loops) != rank + 1) return std::nullopt;
    return Product{loops.back(), {node.args[0], node.args[1]}, {node.left, node.right}};
  }
  if (node.op != Op::Reduce || node.combine != Combine::Sum || node.axes.size() != 1) return std::nullopt;
  const Node& terms = graph.nodes[node.args[0]];
  const auto is_scalar = [&](NodeId arg) { return graph.nodes[arg].shape.empty(); };
  if (terms.op != Op::Mul || std::ranges::any_of(terms.args, is_scalar)) return std::nullopt;
  std::vector<int> loops;
  for (int axis = 0; axis < rank; ++axis) loops.push_back(axis);
  loops.insert(loops.begin() + node.axes[0], rank);
  return Product{terms.shape[node.axes[0]], {terms.args[0], terms.args[1]}, {loops, loops}};
}

class Recognizer {
 public:
  Recognizer(const Space& blank, NodeId id, Product product, size_t weights_side)
      : graph_(*blank.graph),
        id_(id),
        product_(std::move(product)),
        side_(weights_side),
        found_{blank},
        space_(found_.space) {
    space_.key.extent = product_.terms;
  }

  std::optional<Recognized> run() {
    if (!find_axes()) return std::nullopt;
    Factors factors;
    factors.multiply(space_, product_.operand(space_, side_, loops_));
    if (!find_scores(factors) || found_.from_scores[found_.values.node]) return std::nullopt;
    found_.result.at = {id_, strided_index(loops_, row_major_strides(graph_.nodes[id_].shape))};
    if (!separate(factors, found_.weights, found_.result.outer)) return std::nullopt;
    find_statistics();
    found_.normalized = normalize(found_.result) || normalize_in_user();

    for (std::vector<Derived>* list : {&found_.totals, &found_.peaks})
      std::erase_if(*list, [&](const Derived& one) {
        return is_masked(one.outer) || !order_in(graph_, one.at, space_.outer);
      });
    found_.owns_scores = !is_masked(found_.result.outer) && !scores_have_other_uses();
    if (found_.owns_scores) return std::move(found_);
    // Another stage would round the scores differently, so nothing may be shared with it.
    found_.totals.clear();
    found_.peaks.clear();
    return found_.normalized ? std::optional(std::move(found_)) : std::nullopt;
  }

 private:
  Access values() { return product_.operand(space_, 1 - side_, loops_); }

  // Heads that share their values by np.repeat or np.tile are two axes.
  void split_axis(size_t loop, size_t place) {
    const Axis whole = space_.outer[place];
    const Access blocked = values();
    if (space_.node(blocked).op != Op::View || !whole.moves(blocked.index)) return;
    const Space before = space_;
    for (const Size& inner : space_.node(blocked).shape) {
      const std::optional<Size> outer = space_.facts.quotient(whole.extent, inner);
      if (outer && *outer != 1 && inner != 1) {
        space_.outer[place].extent = *outer;
        space_.outer.insert(space_.outer.begin() + static_cast<ptrdiff_t>(place) + 1,
                            {whole.name + "i", inner});
        loops_[loop] = space_.outer[place].variable() * inner + space_.outer[place + 1].variable();
        if (values().node != blocked.node) return;
      }
      space_ = before;
    }
    loops_[loop] = whole.variable();
  }

  bool find_axes() {
    const Shape& shape = graph_.nodes[id_].shape;
    std::vector<size_t> own_loops;
    for (size_t loop = 0; loop < shape.size(); ++loop) {
      const Axis axis{fmt::format("axis{}", loop), shape[loop]};
      loops_.push_back(axis.variable());
      if (axis.extent == 1) continue;
      space_.outer.push_back(axis);
      own_loops.push_back(loop);
    }
    loops_.push_back(space_.key.variable());
    for (size_t place = own_loops.size(); place-- > 0;) split_axis(own_loops[place], place);

    const Index weights = product_.operand(space_, side_, loops_).index;
    const auto is_column = [&](const Axis& axis) { return !axis.moves(weights); };
    if (std::ranges::count_if(space_.outer, is_column) != 1) return false;
    space_.column = *std::ranges::find_if(space_.outer, is_column);
    std::erase_if(space_.outer, is_column);
    found_.values = values();
    for (const Axis& axis : space_.outer)
      (axis.moves(found_.values.index) ? found_.planes : found_.rows).push_back(axis);
    return true;
  }

  std::optional<ScoreProduct> score_product(const Access& at) {
    const std::optional<Product> product = product_of(graph_, space_.node(at));
    if (!product) return std::nullopt;
    space_.term.extent = product->terms;
    std::vector<Index> loops = coordinates(space_.node(at).shape, at.index, space_.facts);
    for (const Index& loop : loops)
      if (!space_.is_strided(loop)) return std::nullopt;
    loops.push_back(space_.term.variable());
    ScoreProduct found{.at = at, .width = product->terms};
    found.queries = without_scalars(space_, product->operand(space_, 0, loops), found.scale);
    found.keys = without_scalars(space_, product->operand(space_, 1, loops), found.scale);
    if (space_.key.moves(found.queries.index)) std::swap(found.queries, found.keys);
    const auto moves_keys = [&](const Axis& axis) { return axis.moves(found.keys.index); };
    if (space_.key.moves(found.queries.index) || std::ranges::any_of(found_.rows, moves_keys))
      return std::nullopt;
    return found;
  }

  // Takes the products that are terms of one sum, with one scale.
  void take_products(const std::vector<Factor>& terms) {
    std::optional<std::pair<Scale, int>> first;
    for (const Factor& term : terms) {
      if (found_.products.size() == kMostProducts || !space_.key.moves(term.at.index)) continue;
      const std::optional<ScoreProduct> product = score_product(term.at);
      if (!product) continue;
      found_.products.push_back(*product);
      const std::pair scale(found_.scale_as_scores(term).value(), term.power);
      if (first.value_or(scale) == scale)
        first = scale;
      else
        found_.products.pop_back();
    }
  }

  // The products nearest to the exponential. Any others are read from memory, as a bias is.
  bool find_scores(const Factors& factors) {
    std::vector<std::vector<Factor>> sums{factors.all()};
    std::erase_if(sums[0], [](const Factor& factor) { return factor.kind != Kind::Exponential; });
    for (size_t i = 0; i < std::min(sums.size(), kMostSearched) && found_.products.empty(); ++i) {
      const std::vector<Factor> terms = sums[i];
      take_products(terms);
      for (const Factor& term : terms) {
        const Node& node = space_.node(term.at);
        if (!is_elementwise(node.op) || !space_.key.moves(term.at.index)) continue;
        for (size_t place = 0; place < node.args.size(); ++place)
          if (graph_.nodes[node.args[place]].is_real())
            sums.push_back(terms_of(space_, space_.argument(term.at, place)));
      }
    }
    if (found_.products.empty()) return false;
    std::vector<NodeId> nodes;
    for (const ScoreProduct& product : found_.products) nodes.push_back(product.at.node);
    found_.from_scores = dependents_of(graph_, nodes);
    return std::ranges::none_of(found_.products, [&](const ScoreProduct& product) {
      return found_.from_scores[product.queries.node] || found_.from_scores[product.keys.node];
    });
  }

  bool is_from_scores(const Factor& factor) const {
    return std::ranges::any_of(factor.nodes(), [&](NodeId node) { return found_.from_scores[node]; });
  }

  // Parts what the kernel computes for each key from what can wait until all keys are summed.
  bool separate(const Factors& factors, Factors& inner, Factors& outer) const {
    for (const Factor& factor : factors.all()) {
      const bool by_key = space_.key.moves(factor.at.index);
      if (factor.kind == Kind::Plain && by_key) return false;
      const bool waits = factor.kind == Kind::Plain || factor.kind == Kind::Switch ||
                         (factor.kind == Kind::Exponential && !by_key && is_from_scores(factor));
      (waits ? outer : inner).add(factor);
    }
    return true;
  }

  // The element of a reduction into which a row of its argument goes.
  std::optional<Index> reduced_row(const Node& node, const Index& element) {
    std::vector<Index> kept = coordinates(graph_.nodes[node.args[0]].shape, element, space_.facts);
    if (node.axes.size() != 1 || kept[node.axes[0]] != space_.key.variable() ||
        graph_.nodes[node.args[0]].shape[node.axes[0]] != space_.key.extent)
      return std::nullopt;
    kept.erase(kept.begin() + node.axes[0]);
    const Index row = strided_index(kept, row_major_strides(node.shape));
    return space_.key.moves(row) || !space_.is_strided(row) ? std::nullopt : std::optional(row);
  }

  void find_statistics() {
    const Access& scores = found_.products[0].at;
    const std::map<NodeId, Index> places =
        places_from(graph_, {{scores.node, scores.index}}, std::ssize(graph_.nodes) - 1, space_.facts);
    for (NodeId id = scores.node + 1; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      const bool sums = node.combine == Combine::Sum;
      if (node.op != Op::Reduce || (!sums && node.combine != Combine::Max) || !node.is_real()) continue;
      const auto place = places.find(node.args[0]);
      if (place == places.end() || !space_.is_strided(place->second)) continue;
      const std::optional<Index> row = reduced_row(node, place->second);
      if (!row) continue;
      Factors factors;
      if (sums)
        factors.multiply(space_, {place->first, place->second});
      else
        factors.multiply_by_exp(space_, {place->first, place->second});
      Factors inner;
      Derived derived{{id, *row}};
      if (separate(factors, inner, derived.outer) && inner == found_.weights &&
          (sums || derived.outer.all().empty()))
        (sums ? found_.totals : found_.peaks).push_back(derived);
    }
  }

  static bool is_masked(const Factors& factors) {
    return std::ranges::any_of(factors.all(), &Factor::masked);
  }

  // Takes the result if it is divided by a total, or by exp(log(total)), and all else from the scores
  // cancels.
  bool normalize(const Derived& result) {
    for (const Factor& factor : result.outer.all()) {
      if (factor.power != -1 || factor.masked) continue;
      const bool is_log =
          factor.kind == Kind::Exponential && factor.scale == Scale{} && space_.node(factor.at).op == Op::Log;
      if (factor.kind != Kind::Plain && !is_log) continue;
      const Access divisor = is_log ? space_.argument(factor.at, 0) : factor.at;
      const auto total = std::ranges::find(found_.totals, divisor, &Derived::at);
      if (total == found_.totals.end()) continue;
      Factors rest = result.outer;
      rest.add(factor.inverse());
      for (const Factor& shift : total->outer.all()) rest.add(shift.inverse());
      const auto is_in_the_way = [&](const Factor& other) {
        return is_from_scores(other) || other.masked || other.kind == Kind::Mask ||
               other.kind == Kind::Switch;
      };
      if (std::ranges::any_of(rest.all(), is_in_the_way)) continue;
      found_.result = {result.at, rest};
      return true;
    }
    return false;
  }

  // The same for a softmax that is divided after the second product.
  bool normalize_in_user() {
    for (NodeId id = id_ + 1; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      if (node.op != Op::Div && node.op != Op::Mul) continue;
      const size_t other = skip_reshapes(graph_, node.args[0]) == id_ ? 1 : 0;
      if (other == 0 && (node.op == Op::Div || skip_reshapes(graph_, node.args[1]) != id_)) continue;
      Derived result{{id, found_.result.at.index}, found_.result.outer};
      result.outer.multiply(space_, space_.argument(result.at, other), node.op == Op::Div ? -1 : 1);
      if (normalize(result)) return true;
    }
    return false;
  }

  // Whether the scores would still be needed once the kernel gives all that is derived.
  bool scores_have_other_uses() const {
    std::map<NodeId, const Derived*> derived{{found_.result.at.node, &found_.result}};
    for (const std::vector<Derived>* list : {&found_.totals, &found_.peaks})
      for (const Derived& one : *list) derived[one.at.node] = &one;
    std::vector<bool> needed(graph_.nodes.size());
    for (const Tensor& output : graph_.outputs) needed[output.node] = true;
    for (auto id = static_cast<NodeId>(needed.size()); id-- > 0;) {
      if (!needed[id]) continue;
      if (derived.contains(id)) {
        for (const Factor& factor : derived[id]->outer.all())
          for (const NodeId node : factor.nodes()) needed[node] = true;
      } else {
        for (const NodeId arg : graph_.nodes[id].args) needed[arg] = true;
      }
    }
    return std::ranges::any_of(found_.products,
                               [&](const ScoreProduct& product) { return needed[product.at.node]; });
  }

  const Graph& graph_;
  NodeId id_;
  Product product_;
  size_t side_;
  Recognized found_;
  Space& space_;
  std::vector<Index> loops_;  // of the second product
};

}  // namespace

std::optional<Scale> Recognized::scale_as_scores(const Factor& term) const {
  const auto product = std::ranges::find(products, term.at, &ScoreProduct::at);
  if (product == products.end()) return std::nullopt;
  Scale scale = term.scale;
  for (const auto& [scalar, power] : product->scale.powers) scale = scale.times(scalar, power);
  return scale;
}

std::optional<Recognized> recognize_attention(const Space& blank, NodeId product) {
  const std::optional<Product> loops = product_of(*blank.graph, blank.graph->nodes[product]);
  if (!loops) return std::nullopt;
  for (const size_t side : {0, 1})
    if (std::optional<Recognized> found = Recognizer(blank, product, *loops, side).run()) return found;
  return std::nullopt;
}

}  // namespace stoker::lowering
