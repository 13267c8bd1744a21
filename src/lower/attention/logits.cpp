#include "lower/attention/logits.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "lower/attention/bounds.h"

namespace stoker::lowering {
namespace {

using Kind = Factor::Kind;

constexpr int kMostOperations = 100;  // for one logit; the kernels repeat them for each score of a tile

// A finite logit that is meant to hide a key. Rows whose own logits come near it take a slow path.
constexpr double kHighestFill = -1000;

NodeId real(Builder& builder, double number) { return builder.add({.op = Op::Constant, .reals = {number}}); }

NodeId boolean(Builder& builder, bool truth) {
  return builder.add({.op = Op::Constant, .type = DType::Bool, .integers = {truth ? 1 : 0}});
}

// Of real nodes, either of which may be a scalar.
NodeId arithmetic(Builder& builder, Op op, NodeId one, NodeId other) {
  return builder.apply(op, DType::F64, builder.shape_of(builder.shape_of(one).empty() ? other : one),
                       {one, other});
}

NodeId times_power(Builder& builder, std::optional<NodeId> product, NodeId factor, int power) {
  for (int i = 0; i < std::abs(power); ++i)
    product = !product && power > 0 ? factor
                                    : arithmetic(builder, power > 0 ? Op::Mul : Op::Div,
                                                 product ? *product : real(builder, 1), factor);
  return product.value();
}

// The scale times a whole number, unless that is 1.
std::optional<NodeId> scale_node(Builder& builder, const Scale& scale, int times) {
  std::optional<NodeId> product;
  if (scale.binary || times != 1) product = real(builder, times * (scale.binary ? std::numbers::ln2 : 1.0));
  for (const auto& [scalar, power] : scale.powers) product = times_power(builder, product, scalar, power);
  return product;
}

NodeId plus_term(Builder& builder, std::optional<NodeId> sum, NodeId term, const Scale& scale, int power) {
  const bool subtracts = sum && power < 0;
  if (const std::optional<NodeId> factor = scale_node(builder, scale, subtracts ? -power : power))
    term = arithmetic(builder, Op::Mul, term, *factor);
  return sum ? arithmetic(builder, subtracts ? Op::Sub : Op::Add, *sum, term) : term;
}

NodeId where(Builder& builder, NodeId condition, bool truth, NodeId kept, NodeId otherwise) {
  return builder.apply(Op::Where, DType::F64, builder.shape_of(condition),
                       {condition, truth ? kept : otherwise, truth ? otherwise : kept});
}

class LogitBuilder {
 public:
  LogitBuilder(Recognized& found, Builder& builder, NodeId scores)
      : found_(found),
        space_(found.space),
        builder_(builder),
        axes_(space_.outer + Axes{space_.key}),
        attention_{.scores = scores, .fill = real(builder, -std::numeric_limits<double>::infinity())} {}

  std::optional<Attention> run() {
    std::vector<Factor> terms = found_.weights.all();
    take_finite_masks(terms);
    std::vector<Factor> masks;
    std::ranges::copy_if(terms, back_inserter(masks), is_mask);
    std::erase_if(terms, is_mask);
    add_terms(terms);
    for (const Factor& mask : masks) add_mask(mask);

    attention_.first = bounds_.first.value_or(builder_.integer(0));
    attention_.end = bounds_.end.value_or(builder_.integer(space_.key.extent));
    attention_.mask = mask_.value_or(boolean(builder_, true));
    attention_.solid = bounds_.solid.value_or(boolean(builder_, bounds_.exact));
    return failed_ ? std::nullopt : std::optional(attention_);
  }

 private:
  static bool is_mask(const Factor& factor) { return factor.kind == Kind::Mask; }

  // Logits of the form where(mask, x, -1e9) become x and a mask, if that mask is solved. A row that sees no
  // key takes the slow path, so inputs may only say where the keys end.
  void take_finite_masks(std::vector<Factor>& terms) {
    if (terms.size() != 1 || terms[0].kind != Kind::Exponential || terms[0].power != 1) return;
    const Factor whole = terms[0];
    if (space_.node(whole.at).op != Op::Where || !whole.scale.is_positive(*space_.graph)) return;
    const bool truth = space_.constant(space_.argument(whole.at, 2)).has_value();
    const Access fill = space_.argument(whole.at, truth ? 2 : 1);
    Factors kept;
    kept.multiply_by_exp(space_, space_.argument(whole.at, truth ? 1 : 2), whole.scale);
    if (!(space_.constant(fill).value_or(0) <= kHighestFill) || std::ranges::any_of(kept.all(), is_mask))
      return;

    for (const Factor& mask : masks_of(space_, space_.argument(whole.at, 0), truth)) {
      if (found_.from_scores[mask.at.node]) return;
      const KeyBounds bounds = solve_mask(space_, builder_, mask);
      if (!bounds.exact || (bounds.first && reads_inputs(*bounds.first))) return;
      kept.add(mask);
    }
    terms = kept.all();
    attention_.fill = plus_term(builder_, std::nullopt, fill.node, whole.scale, 1);
  }

  bool reads_inputs(NodeId node) const {
    std::vector<NodeId> inputs;
    for (const Tensor& input : builder_.graph().inputs)
      if (input.node >= 0) inputs.push_back(input.node);
    return dependents_of(builder_.graph(), inputs)[node];
  }

  // A positive scale of all the logits costs the kernels nothing.
  void add_terms(const std::vector<Factor>& terms) {
    const std::vector<std::pair<NodeId, Factor>> parts = term_nodes(terms);
    const bool alone =
        parts.size() == 1 && parts[0].second.power > 0 && parts[0].second.scale.is_positive(*space_.graph);
    attention_.logits = alone ? parts[0].first : sum(parts);
    const std::optional<NodeId> scale =
        alone ? scale_node(builder_, parts[0].second.scale, parts[0].second.power) : std::nullopt;
    attention_.scale = scale.value_or(real(builder_, 1));
  }

  void add_mask(const Factor& mask) {
    if (found_.from_scores[mask.at.node]) {
      const NodeId hidden = real(builder_, -std::numeric_limits<double>::infinity());
      attention_.logits = where(builder_, element(mask.at), mask.truth, attention_.logits, hidden);
      return;
    }
    KeyBounds bounds = solve_mask(space_, builder_, mask);
    if (!bounds.exact) {
      bounds = search_mask(space_, builder_, mask).value_or(bounds);
      const Shape shape = extents_of(axes_);
      const NodeId seen =
          mask.truth ? element(mask.at) : builder_.apply(Op::Not, DType::Bool, shape, {element(mask.at)});
      mask_ = mask_ ? builder_.apply(Op::And, DType::Bool, shape, {*mask_, seen}) : seen;
    }
    bounds_ = intersection(space_, builder_, bounds_, bounds);
  }

  // Each term's node, before its scale. The products must occur together, and count as one term.
  std::vector<std::pair<NodeId, Factor>> term_nodes(const std::vector<Factor>& terms) {
    std::vector<std::pair<NodeId, Factor>> parts;
    std::vector<Factor> products;
    for (Factor term : terms) {
      for (const auto& [scalar, power] : term.scale.powers) failed_ = failed_ || found_.from_scores[scalar];
      if (const std::optional<Scale> scale = found_.scale_as_scores(term)) {
        term.scale = *scale;
        products.push_back(term);
      } else {
        parts.emplace_back(operation(term.at), term);
      }
    }
    if (products.empty()) return parts;
    failed_ = failed_ || products.size() != found_.products.size() ||
              products[0].scale != products.back().scale || products[0].power != products.back().power;
    parts.emplace(parts.begin(), attention_.scores, products[0]);
    return parts;
  }

  NodeId sum(const std::vector<std::pair<NodeId, Factor>>& parts) {
    std::optional<NodeId> total;
    for (const auto& [node, term] : parts) total = plus_term(builder_, total, node, term.scale, term.power);
    return total.value_or(real(builder_, 0));
  }

  NodeId element(const Access& at) {
    const bool is_sum = found_.from_scores[at.node] && space_.node(at).is_real();
    return is_sum ? sum(term_nodes(terms_of(space_, at))) : operation(at);
  }

  // What differs by key and by row is computed with the logits, so that it never goes through memory.
  NodeId operation(const Access& at) {
    const Node& node = space_.node(at);
    if (node.op == Op::Constant) return at.node;
    const std::pair key(at.node, at.index.key());
    if (const auto known = built_.find(key); known != built_.end()) return known->second;
    const bool varies =
        space_.key.moves(at.index) &&
        std::ranges::any_of(space_.outer, [&](const Axis& axis) { return axis.moves(at.index); });
    if (!is_elementwise(node.op) || !(varies || found_.from_scores[at.node]) ||
        ++operations_ > kMostOperations) {
      failed_ = failed_ || found_.from_scores[at.node];
      return built_[key] = view_along(builder_, at, axes_);
    }
    Node copy = node;
    copy.shape = extents_of(axes_);
    for (size_t place = 0; place < node.args.size(); ++place)
      copy.args[place] = element(space_.argument(at, place));
    const bool narrows = node.type == DType::I64 && is_within_int(space_, at.node);
    return built_[key] = narrows ? in_ints(std::move(copy)) : builder_.add(std::move(copy));
  }

  // Arithmetic on positions is several times as quick in 32 bits.
  NodeId in_ints(Node node) {
    const Shape shape = node.shape;
    for (NodeId& arg : node.args) arg = builder_.apply(Op::Cast, DType::I32, builder_.shape_of(arg), {arg});
    node.type = DType::I32;
    return builder_.apply(Op::Cast, DType::I64, shape, {builder_.add(std::move(node))});
  }

  Recognized& found_;
  Space& space_;
  Builder& builder_;
  Axes axes_;
  Attention attention_;
  KeyBounds bounds_{.exact = true};
  std::optional<NodeId> mask_;
  std::map<std::pair<NodeId, std::string>, NodeId> built_;
  int operations_ = 0;
  bool failed_ = false;
};

}  // namespace

std::optional<Attention> add_logits(Recognized& found, Builder& builder, NodeId scores) {
  return LogitBuilder(found, builder, scores).run();
}

NodeId times_factors(Builder& builder, NodeId node, const Axes& axes, const Factors& factors,
                     std::optional<NodeId> peaks) {
  std::optional<NodeId> exponent = peaks;
  std::optional<NodeId> product;
  for (const Factor& factor : factors.all()) {
    const NodeId x = view_along(builder, factor.at, axes);
    if (factor.kind == Kind::Exponential)
      exponent = plus_term(builder, exponent, x, factor.scale, factor.power);
    if (factor.kind == Kind::Plain) product = times_power(builder, product, x, factor.power);
  }
  if (exponent)
    product =
        times_power(builder, product, builder.apply(Op::Exp, DType::F64, extents_of(axes), {*exponent}), 1);
  if (product) node = arithmetic(builder, Op::Mul, node, *product);
  for (const Factor& factor : factors.all())
    if (factor.kind == Kind::Switch)
      node = where(builder, view_along(builder, factor.at, axes), factor.truth, node, real(builder, 0));
  return node;
}

}  // namespace stoker::lowering
