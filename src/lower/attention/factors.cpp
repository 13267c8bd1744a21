#include "lower/attention/factors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace stoker::lowering {
namespace {

using Kind = Factor::Kind;

constexpr int kMostSteps = 200;  // what lies beyond is left whole
constexpr int kDeepestConstant = 8;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_positive(const Graph& graph, const Node& node, int depth) {
  const auto argument = [&](NodeId arg) { return is_positive(graph, graph.nodes[arg], depth - 1); };
  if (depth == 0) return false;
  switch (node.op) {
    case Op::Constant: return node.is_real() && node.reals[0] > 0 && node.reals[0] < kInfinity;
    case Op::Size: return (node.size - 1).is_never_negative();
    case Op::Pow:
      return node.is_real() && argument(node.args[0]) && graph.nodes[node.args[1]].op == Op::Constant;
    case Op::Cast:
    case Op::Sqrt:
    case Op::Add:
    case Op::Mul:
    case Op::Div: return node.is_real() && std::ranges::all_of(node.args, argument);
    default: return false;
  }
}

// An element that is one of two numbers, as `1 - np.tri(S)` is. A constant has no condition.
struct Choice {
  std::optional<Access> condition;
  std::array<double, 2> values;  // where it is false, and true
};

std::optional<double> fold(const Node& node, const std::vector<double>& x) {
  switch (node.op) {
    case Op::Where: return x[0] != 0 ? x[1] : x[2];
    case Op::Eq: return x[0] == x[1];
    case Op::Ne: return x[0] != x[1];
    case Op::Lt: return x[0] < x[1];
    case Op::Le: return x[0] <= x[1];
    default: break;
  }
  if (node.type == DType::Bool) {
    if (node.op == Op::Cast || node.op == Op::Not) return (x[0] != 0) == (node.op == Op::Cast);
    return std::nullopt;
  }
  // Integers may wrap, and so are followed only from 0 and 1.
  if (!node.is_real() && std::ranges::any_of(x, [](double one) { return one != 0 && one != 1; }))
    return std::nullopt;
  switch (node.op) {
    case Op::Cast: return x[0];
    case Op::Add: return x[0] + x[1];
    case Op::Mul: return x[0] * x[1];
    case Op::Sub: return node.is_real() || x[0] >= x[1] ? std::optional(x[0] - x[1]) : std::nullopt;
    case Op::Neg: return node.is_real() ? std::optional(-x[0]) : std::nullopt;
    case Op::Log: return std::log(x[0]);
    default: return std::nullopt;
  }
}

std::optional<Choice> choice_of(Space& space, const Access& at, int depth = kDeepestConstant);

std::optional<Choice> folded_choice(Space& space, const Access& at, int depth) {
  const Node& node = space.node(at);
  if (!is_elementwise(node.op) || depth == 0) return std::nullopt;
  std::optional<Access> condition;
  std::array<std::vector<double>, 2> arguments;
  for (size_t place = 0; place < node.args.size(); ++place) {
    const std::optional<Choice> part = choice_of(space, space.argument(at, place), depth - 1);
    if (!part) return std::nullopt;
    if (condition && part->condition && condition != part->condition) return std::nullopt;
    if (part->condition) condition = part->condition;
    for (const size_t truth : {0, 1}) arguments.at(truth).push_back(part->values.at(truth));
  }
  const std::optional<double> if_false = fold(node, arguments[0]);
  const std::optional<double> if_true = fold(node, arguments[1]);
  if (!if_false || !if_true) return std::nullopt;
  return Choice{condition, {*if_false, *if_true}};
}

std::optional<Choice> choice_of(Space& space, const Access& at, int depth) {
  if (const std::optional<double> number = space.constant(at))
    return Choice{std::nullopt, {*number, *number}};
  if (std::optional<Choice> folded = folded_choice(space, at, depth)) return folded;
  if (space.node(at).type == DType::Bool) return Choice{at, {0, 1}};
  return std::nullopt;
}

class Factorizer {
 public:
  Factorizer(Space& space, Factors& factors, bool finds_masks)
      : space_(space), factors_(factors), finds_masks_(finds_masks) {}

  // Both take what is to be taken apart as a factor.
  void product(const Factor& whole) {
    const Op op = take_step(whole);
    const auto exponential = [&](bool binary) {
      Factor term = part(whole, 0);
      term.kind = Kind::Exponential;
      term.scale.binary = binary;
      sum(term);
    };
    if (space_.constant(whole.at) == 1.0 || is_mask(whole, 1, 0)) return;
    if (op == Op::Mul || op == Op::Div) {
      product(part(whole, 0));
      product(part(whole, 1, op == Op::Div));
    } else if (op == Op::Exp || op == Op::Exp2) {
      exponential(op == Op::Exp2);
    } else if (const std::optional<Factor> kept = op == Op::Where ? unmasked(whole, 0) : std::nullopt) {
      product(*kept);
    } else {
      factors_.add(whole);
    }
  }

  void sum(Factor whole) {
    const double nothing = -kInfinity * whole.power;
    const auto can_mask = [&] { return finds_masks_ && whole.scale.is_positive(*space_.graph); };
    if (can_mask() && is_mask(whole, 0, nothing)) return;
    whole.at = without_scalars(space_, whole.at, whole.scale);
    const Op op = space_.is_open[whole.at.node] ? take_step(whole) : Op::Input;
    if (op == Op::Add || op == Op::Sub) {
      sum(part(whole, 0));
      sum(part(whole, 1, op == Op::Sub));
    } else if (op == Op::Neg) {
      sum(part(whole, 0, true));
    } else if (const auto kept = op == Op::Where && can_mask() ? unmasked(whole, nothing) : std::nullopt) {
      sum(*kept);
    } else if (space_.constant(whole.at) != 0.0) {
      factors_.add(whole);
    }
  }

 private:
  // The operation to take apart, which is none once the steps are used up.
  Op take_step(const Factor& whole) { return ++steps_ > kMostSteps ? Op::Input : space_.node(whole.at).op; }

  Factor part(Factor whole, size_t place, bool inverted = false) {
    whole.at = space_.argument(whole.at, place);
    return inverted ? whole.inverse() : whole;
  }

  // Adds the mask, if the element is one: `kept` for some keys, and `hidden` for the others.
  bool is_mask(const Factor& whole, double kept, double hidden) {
    if (whole.kind == Kind::Plain && (whole.power < 0 || !space_.key.moves(whole.at.index))) return false;
    const std::optional<Choice> choice = choice_of(space_, whole.at);
    if (!choice || !choice->condition) return false;
    const bool truth = choice->values[1] == kept;
    if (choice->values.at(truth) != kept || choice->values.at(!truth) != hidden) return false;
    add_mask(*choice->condition, truth);
    return true;
  }

  // Adds the mask of a `where` that has `hidden` on one side, and returns the other.
  std::optional<Factor> unmasked(const Factor& whole, double hidden) {
    const bool truth = space_.constant(space_.argument(whole.at, 2)) == hidden;
    if (!truth && space_.constant(space_.argument(whole.at, 1)) != hidden) return std::nullopt;
    if (whole.kind == Kind::Plain && whole.power < 0) return std::nullopt;
    const Access condition = space_.argument(whole.at, 0);
    Factor kept = part(whole, truth ? 1 : 2);
    if (whole.kind == Kind::Plain && !space_.key.moves(condition.index)) {
      factors_.add({.kind = Kind::Switch, .at = condition, .truth = truth, .masked = whole.masked});
    } else {
      add_mask(condition, truth);
      kept.masked = true;
    }
    return kept;
  }

  void add_mask(const Access& condition, bool truth) {
    for (const Factor& mask : masks_of(space_, condition, truth)) factors_.add(mask);
  }

  Space& space_;
  Factors& factors_;
  bool finds_masks_;
  int steps_ = 0;
};

}  // namespace

Scale Scale::times(NodeId scalar, int power) const {
  Scale product = *this;
  product.powers[scalar] += power;
  if (product.powers[scalar] == 0) product.powers.erase(scalar);
  return product;
}

bool Scale::is_positive(const Graph& graph) const {
  return std::ranges::all_of(powers, [&](const auto& power) {
    return lowering::is_positive(graph, graph.nodes[power.first], kDeepestConstant);
  });
}

Access without_scalars(Space& space, Access at, Scale& scale) {
  while (space.node(at).is_real() && (space.node(at).op == Op::Mul || space.node(at).op == Op::Div)) {
    const bool divides = space.node(at).op == Op::Div;
    Access left = space.argument(at, 0);
    Access right = space.argument(at, 1);
    if (!divides && space.node(left).shape.empty()) std::swap(left, right);
    if (!space.node(right).shape.empty()) break;
    scale = scale.times(right.node, divides ? -1 : 1);
    at = left;
  }
  return at;
}

std::vector<Factor> masks_of(Space& space, const Access& condition, bool truth) {
  std::vector<Factor> masks;
  std::vector<Factor> pending{{.kind = Kind::Mask, .at = condition, .truth = truth}};
  for (int step = 0; !pending.empty(); ++step) {
    Factor mask = pending.back();
    pending.pop_back();
    const Choice choice = choice_of(space, mask.at).value();
    if (choice.condition && choice.values[0] != choice.values[1]) {
      mask.at = *choice.condition;
      mask.truth = mask.truth == (choice.values[1] != 0);
    }
    if (step < kMostSteps && space.node(mask.at).op == (mask.truth ? Op::And : Op::Or)) {
      for (const size_t place : {0, 1})
        pending.push_back({.kind = Kind::Mask, .at = space.argument(mask.at, place), .truth = mask.truth});
    } else {
      masks.push_back(mask);
    }
  }
  return masks;
}

std::vector<Factor> terms_of(Space& space, const Access& at) {
  Factors factors;
  Factorizer(space, factors, false).sum({.kind = Kind::Exponential, .at = space.resolve(at)});
  return factors.all();
}

Factor Factor::inverse() const {
  Factor result = *this;
  result.power = -power;
  return result;
}

std::vector<NodeId> Factor::nodes() const {
  std::vector<NodeId> all{at.node};
  for (const auto& [scalar, times] : scale.powers) all.push_back(scalar);
  return all;
}

std::string Factor::identity() const {
  std::string text =
      fmt::format("{} {} at {} {} {}", static_cast<int>(kind), at.node, at.index.key(), truth, scale.binary);
  for (const auto& [scalar, times] : scale.powers) text += fmt::format(" {}^{}", scalar, times);
  return text;
}

void Factors::multiply(Space& space, const Access& at, int power) {
  Factorizer(space, *this, true).product({.at = space.resolve(at), .power = power});
}

void Factors::multiply_by_exp(Space& space, const Access& at, const Scale& scale) {
  Factorizer(space, *this, true).sum({.kind = Kind::Exponential, .at = space.resolve(at), .scale = scale});
}

void Factors::add(const Factor& factor) {
  const auto [known, is_new] = factors_.emplace(factor.identity(), factor);
  if (is_new || factor.kind == Kind::Mask || factor.kind == Kind::Switch) return;
  known->second.masked = known->second.masked || factor.masked;
  known->second.power += factor.power;
  if (known->second.power == 0) factors_.erase(known);
}

std::vector<Factor> Factors::all() const {
  std::vector<Factor> list;
  for (const auto& [identity, factor] : factors_) list.push_back(factor);
  return list;
}

bool Factors::operator==(const Factors& other) const {
  return std::ranges::equal(factors_, other.factors_, [](const auto& mine, const auto& theirs) {
    return mine.first == theirs.first && mine.second.power == theirs.second.power;
  });
}

}  // namespace stoker::lowering
