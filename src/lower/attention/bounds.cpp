#include "lower/attention/bounds.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace stoker::lowering {
namespace {

constexpr int kDeepest = 8;
constexpr int64_t kFewestSharing = 8;

// With positions and divisors below these, no bound can overflow.
constexpr int64_t kFarthest = int64_t{1} << 40;
constexpr int64_t kLargestDivisor = 1 << 20;

std::optional<NodeId> joined(const Space& space, Builder& builder, Op op, std::optional<NodeId> one,
                             std::optional<NodeId> other) {
  if (!one || !other) return one ? one : other;
  return builder.apply(op, builder.graph().nodes[*one].type, extents_of(space.outer), {*one, *other});
}

bool is_wide_integer(const Node& node) { return node.type == DType::I32 || node.type == DType::I64; }

// How far from zero an integer node's elements can be, if no step on the way to them wraps.
std::optional<Size> reach(Space& space, NodeId id, int depth) {
  const Node& node = space.graph->nodes[id];
  if (!is_wide_integer(node) || depth == 0) return std::nullopt;
  Size sum = 0;
  switch (node.op) {
    case Op::Iota: return node.shape[0];
    case Op::Size: return node.size.value() < 0 ? -node.size : node.size;
    case Op::Constant:
      if (node.integers[0] <= -kFarthest || node.integers[0] >= kFarthest) return std::nullopt;
      return std::abs(node.integers[0]);
    case Op::View: return reach(space, node.args[0], depth);
    case Op::Cast:
    case Op::Neg:
    case Op::Abs:
    case Op::Add:
    case Op::Sub:
    case Op::Min:
    case Op::Max:
    case Op::Mod:
    case Op::FloorDiv:
      for (const NodeId arg : node.args) {
        std::optional<Size> part = reach(space, arg, depth - 1);
        if (!part && space.graph->nodes[arg].type == DType::I32) part = std::numeric_limits<uint32_t>::max();
        if (!part) return std::nullopt;
        sum = sum + *part;
      }
      return node.type == DType::I64 || space.facts.fits_int(sum) ? std::optional(sum) : std::nullopt;
    default: return std::nullopt;
  }
}

class Solver {
 public:
  Solver(Space& space, Builder& builder) : space_(space), builder_(builder) {}

  // The keys for which a bool element has that value.
  KeyBounds where(const Access& at, bool truth, int depth = kDeepest) {
    const Op op = space_.node(at).op;
    if (depth == 0) return {};
    if (op == Op::Not) return where(space_.argument(at, 0), !truth, depth - 1);
    if (op == Op::And || op == Op::Or) {
      const KeyBounds one = where(space_.argument(at, 0), truth, depth - 1);
      const KeyBounds other = where(space_.argument(at, 1), truth, depth - 1);
      return truth == (op == Op::And) ? both(one, other) : either(one, other);
    }
    if (op != Op::Lt && op != Op::Le && op != (truth ? Op::Eq : Op::Ne)) return {};

    Access position = space_.argument(at, 0);
    Access fixed = space_.argument(at, 1);
    const bool swapped = space_.key.moves(fixed.index);
    if (swapped) std::swap(position, fixed);
    if (space_.key.moves(fixed.index) || !is_wide_integer(space_.node(fixed))) return {};
    const NodeId bound = number(fixed);
    if (op == Op::Eq || op == Op::Ne)
      return both(beside(position, bound, Side::From), beside(position, next(bound), Side::Below));
    return beside(position, swapped == (op == Op::Lt) ? next(bound) : bound,
                  swapped == truth ? Side::From : Side::Below);
  }

 private:
  enum class Side : uint8_t { Below, From };

  static Side opposite(Side side) { return side == Side::Below ? Side::From : Side::Below; }

  // The keys for which an integer element is below the bound, or at least the bound.
  KeyBounds beside(const Access& at, NodeId bound, Side side, bool may_divide = true) {
    const Op op = space_.node(at).op;
    if (!is_small(at.node)) return {};
    if (op == Op::Iota) {
      if (at.index.stride(space_.key.name) != Size(1)) return {};
      if (at.index != space_.key.variable()) bound = apply(Op::Sub, bound, number(at));
      return side == Side::Below ? KeyBounds{.end = bound, .exact = true}
                                 : KeyBounds{.first = bound, .exact = true};
    }
    if (!is_elementwise(op)) return {};
    const auto inner = [&](const Access& part, NodeId limit, Side its_side) {
      return beside(part, limit, its_side, may_divide);
    };
    // -x < bound where x >= 1 - bound.
    const auto negated = [&](const Access& part, NodeId limit) {
      return inner(part, apply(Op::Sub, builder_.integer(1), limit), opposite(side));
    };
    const Access left = space_.argument(at, 0);
    if (op == Op::Cast) return inner(left, bound, side);
    if (op == Op::Neg) return negated(left, bound);
    if (op == Op::Abs && side == Side::Below) return both(inner(left, bound, side), negated(left, bound));
    if (op != Op::Add && op != Op::Sub && op != Op::FloorDiv) return {};

    const Access right = space_.argument(at, 1);
    if (!space_.key.moves(right.index)) {
      if (op != Op::FloorDiv)
        return inner(left, apply(op == Op::Add ? Op::Sub : Op::Add, bound, number(right)), side);
      if (!may_divide || !is_divisor(space_.node(right))) return {};
      return beside(left, apply(Op::Mul, bound, number(right)), side, false);
    }
    if (space_.key.moves(left.index) || op == Op::FloorDiv) return {};
    bound = apply(Op::Sub, bound, number(left));
    return op == Op::Add ? inner(right, bound, side) : negated(right, bound);
  }

  bool is_divisor(const Node& node) {
    if (node.op != Op::Size && node.op != Op::Constant) return false;
    const Size size = node.op == Op::Size ? node.size : node.integers[0];
    return space_.facts.less(0, size) && space_.facts.less(size, kLargestDivisor);
  }

  bool is_small(NodeId id) {
    const std::optional<Size> size = reach(space_, id, kDeepest);
    return size && (space_.facts.fits_int(*size) || space_.facts.less(*size, kFarthest));
  }

  // An element at the first key, as an i64. One that is beyond every position is brought nearer.
  NodeId number(const Access& at) {
    NodeId node = view_along(builder_, at, space_.outer);
    if (space_.node(at).type != DType::I64)
      return builder_.apply(Op::Cast, DType::I64, extents_of(space_.outer), {node});
    if (is_small(at.node)) return node;
    node = apply(Op::Min, node, builder_.integer(2 * kFarthest));
    return apply(Op::Max, node, builder_.integer(-2 * kFarthest));
  }

  NodeId apply(Op op, NodeId one, NodeId other) { return joined(space_, builder_, op, one, other).value(); }
  NodeId next(NodeId node) { return apply(Op::Add, node, builder_.integer(1)); }
  KeyBounds both(const KeyBounds& one, const KeyBounds& other) {
    return intersection(space_, builder_, one, other);
  }

  KeyBounds either(const KeyBounds& one, const KeyBounds& other) {
    // Two runs of keys that reach the same end leave no gap.
    KeyBounds hull{.exact = one.exact && other.exact &&
                            ((!one.first && !other.first) || (!one.end && !other.end))};
    if (one.first && other.first) hull.first = apply(Op::Min, *one.first, *other.first);
    if (one.end && other.end) hull.end = apply(Op::Max, *one.end, *other.end);
    return hull;
  }

  Space& space_;
  Builder& builder_;
};

}  // namespace

bool is_within_int(Space& space, NodeId node) {
  const std::optional<Size> size = reach(space, node, kDeepest);
  return size && space.facts.fits_int(*size);
}

KeyBounds solve_mask(Space& space, Builder& builder, const Factor& mask) {
  return Solver(space, builder).where(mask.at, mask.truth);
}

std::optional<KeyBounds> search_mask(const Space& space, Builder& builder, const Factor& mask) {
  Axes own = space.outer;
  std::erase_if(own, [&](const Axis& axis) { return !axis.moves(mask.at.index); });
  const Shape rows = extents_of(own);
  if (!space.key.moves(mask.at.index) ||
      element_count(extents_of(space.outer)).value() < kFewestSharing * element_count(rows).value())
    return std::nullopt;

  const Axes axes = own + Axes{space.key};
  const Shape shape = extents_of(axes);
  const auto narrow = [&](NodeId node) {
    return builder.apply(Op::Cast, DType::I32, builder.shape_of(node), {node});
  };
  const auto reduce = [&](Combine combine, NodeId seen, const Size& otherwise) {
    std::vector<NodeId> args{view_along(builder, mask.at, axes), seen, narrow(builder.integer(otherwise))};
    if (!mask.truth) std::swap(args[1], args[2]);
    const NodeId reduced = builder.add({.op = Op::Reduce,
                                        .type = DType::I32,
                                        .shape = rows,
                                        .args = {builder.apply(Op::Where, DType::I32, shape, args)},
                                        .axes = {static_cast<int>(rows.size())},
                                        .combine = combine});
    const NodeId spread = view_along(builder, {reduced, index_over(own)}, space.outer);
    return builder.apply(Op::Cast, DType::I64, extents_of(space.outer), {spread});
  };
  const auto apply = [&](Op op, NodeId one, NodeId other) {
    return joined(space, builder, op, one, other).value();
  };
  const NodeId position =
      narrow(view_along(builder, {builder.iota(space.key.extent), space.key.variable()}, axes));
  const NodeId first = reduce(Combine::Min, position, space.key.extent);
  const NodeId end = apply(Op::Add, reduce(Combine::Max, position, -1), builder.integer(1));
  const NodeId count = reduce(Combine::Sum, narrow(builder.integer(1)), 0);
  return KeyBounds{.first = first,
                   .end = end,
                   .solid = builder.apply(Op::Le, DType::Bool, extents_of(space.outer),
                                          {apply(Op::Sub, end, first), count})};
}

KeyBounds intersection(const Space& space, Builder& builder, const KeyBounds& one, const KeyBounds& other) {
  KeyBounds bounds{.first = joined(space, builder, Op::Max, one.first, other.first),
                   .end = joined(space, builder, Op::Min, one.end, other.end),
                   .exact = one.exact && other.exact};
  if ((one.exact || one.solid) && (other.exact || other.solid))
    bounds.solid = joined(space, builder, Op::And, one.solid, other.solid);
  return bounds;
}

}  // namespace stoker::lowering
