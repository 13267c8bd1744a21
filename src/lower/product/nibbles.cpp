#include "lower/product/nibbles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "lower/product/contraction.h"
#include "lower/product/elements.h"
#include "lower/product/operand.h"

namespace stoker::lowering {
namespace {

constexpr int kBits = 64;
constexpr int kZero = -1;
constexpr int kDeepest = 32;            // nodes between a weight and its input
constexpr int64_t kLargestOffset = 64;  // with the bias of nibble_pair, still exact in bf16

// An integer made of one element's bits, and what has since been done to it.
struct Field {
  Access source;
  std::array<int, kBits> bits{};  // for each of its own, the element's bit, or kZero
  int64_t offset = 0;
  std::vector<Nibbles::Step> steps;
  int roundings = 0;

  bool is_bare() const { return offset == 0 && steps.empty(); }

  // Wraps it to the type, as NumPy does.
  Field& as(DType type) {
    const int width = 8 * dtype_bytes(type);
    std::fill(bits.begin() + width, bits.end(), is_signed(type) ? bits.at(width - 1) : kZero);
    return *this;
  }
};

bool same_steps(const Field& a, const Field& b) {
  return a.offset == b.offset && std::ranges::equal(a.steps, b.steps, [](const auto& x, const auto& y) {
           return x.op == y.op && x.operand.node == y.operand.node && x.operand.index == y.operand.index;
         });
}

class Tracer {
 public:
  Tracer(const Context& context, DType element, Facts& facts)
      : context_(context), graph_(context.graph), element_(element), facts_(facts) {}

  std::optional<Field> field(Access at, int depth = 0) {
    at = follow_views(graph_, at, facts_);
    const Node& node = graph_.nodes[at.node];
    if (depth > kDeepest || node.type == DType::Bool) return std::nullopt;
    if (node.op == Op::Input && !node.is_real()) {
      Field whole{.source = at};
      for (int bit = 0; bit < kBits; ++bit) whole.bits.at(bit) = bit;
      return whole.as(node.type);
    }
    if (context_.stored[at.node]) return std::nullopt;
    if (node.op == Op::Concat) return piece(at, depth);
    if (node.op == Op::Cast) {
      std::optional<Field> inner = field(argument(at, 0), depth + 1);
      if (!inner || node.is_real()) return inner;
      if (inner->is_bare()) return inner->as(node.type);
      return holds_differences(node.type) && inner->roundings == 0 ? inner : std::nullopt;
    }
    if (!is_elementwise(node.op) || node.args.size() != 2) return std::nullopt;
    const bool commutes = node.op == Op::Add || node.op == Op::Mul || node.op == Op::And;
    for (size_t place = 0; place < (commutes ? 2 : 1); ++place) {
      const Access other = argument(at, 1 - place);
      if (!constant(other) && !is_exact(other)) continue;
      if (std::optional<Field> inner = field(argument(at, place), depth + 1))
        return combine(node, *inner, other);
    }
    return std::nullopt;
  }

 private:
  static bool holds_differences(DType type) { return is_signed(type) && dtype_bytes(type) > 1; }

  Access argument(const Access& at, size_t place) {
    const NodeId arg = graph_.nodes[at.node].args[place];
    return follow_views(graph_, {arg, graph_.nodes[arg].shape.empty() ? Index() : at.index}, facts_);
  }

  static std::optional<int64_t> number(const Index& index) {
    if (!index.factors().empty() || !index.offset().is_number()) return std::nullopt;
    return index.offset().value();
  }

  // A whole number that is the same for every line and vector.
  std::optional<int64_t> constant(const Access& at, int depth = 0) {
    const Node& node = graph_.nodes[at.node];
    const std::optional<int64_t> place = number(at.index);
    if (!place || depth > kDeepest) return std::nullopt;
    if (node.op == Op::Iota) return place;
    if (node.op == Op::Constant || node.op == Op::Table) {
      if (!node.is_real()) return node.integers.at(*place);
      const double value = node.reals.at(*place);
      return std::abs(value) <= kLargestOffset && value == std::trunc(value) ? std::optional<int64_t>(value)
                                                                             : std::nullopt;
    }
    if (node.op != Op::Cast && node.op != Op::Mul && node.op != Op::Add && node.op != Op::Sub)
      return std::nullopt;
    const std::optional<int64_t> a = constant(argument(at, 0), depth + 1);
    const std::optional<int64_t> b = node.op == Op::Cast ? 0 : constant(argument(at, 1), depth + 1);
    // These are counts of bits, which no type wraps.
    const auto is_count = [](std::optional<int64_t> value) { return value && *value >= 0 && *value < kBits; };
    if (!a || !b || !is_count(a) || !is_count(b) || node.type == DType::Bool) return std::nullopt;
    const int64_t result = node.op == Op::Mul ? *a * *b : node.op == Op::Sub ? *a - *b : *a + *b;
    return is_count(result) ? std::optional(result) : std::nullopt;
  }

  // Whether it is an integer of at most eight bits.
  bool is_byte(const Access& at) {
    const Node& node = graph_.nodes[at.node];
    if (!node.is_real() && dtype_bytes(node.type) == 1) return true;
    if (node.op == Op::Cast)
      return (node.is_real() || holds_differences(node.type)) && is_byte(argument(at, 0));
    const std::optional<int64_t> mask = node.op == Op::And ? constant(argument(at, 1)) : std::nullopt;
    return mask && *mask >= 0 && *mask <= UINT8_MAX;
  }

  bool is_exact(const Access& at) { return is_input_of(graph_, at.node, element_) || is_byte(at); }

  std::optional<Field> piece(const Access& at, int depth) {
    const Node& concat = graph_.nodes[at.node];
    const int axis = concat.axes[0];
    std::vector<Index> coordinates = coordinates_of(at.index, concat.shape, facts_);
    for (const NodeId arg : concat.args) {
      const Shape& shape = graph_.nodes[arg].shape;
      if (!facts_.less(-1, coordinates[axis].least())) break;
      if (facts_.less(coordinates[axis].greatest(), shape[axis])) {
        Index index;
        for (size_t i = 0; i < shape.size(); ++i) index = index * shape[i] + coordinates[i];
        return field({arg, index}, depth + 1);
      }
      coordinates[axis] = coordinates[axis] - shape[axis];
    }
    return std::nullopt;
  }

  std::optional<Field> combine(const Node& node, Field field, const Access& other) {
    const std::optional<int64_t> value = constant(other);
    if (node.op != Op::Add && node.op != Op::Sub && node.op != Op::Mul)
      return value && field.is_bare() && !node.is_real() ? select_bits(node, field, *value) : std::nullopt;
    const bool adds = node.op != Op::Mul;
    if (value && adds && field.is_bare() && *value >= -kLargestOffset && *value <= kLargestOffset &&
        (node.is_real() || is_signed(node.type))) {
      field.offset = node.op == Op::Add ? *value : -*value;
      return field;
    }
    // A nibble less a byte is exact; an integer type must hold it too.
    const bool exact = node.op == Op::Sub && field.is_bare() && is_byte(other) && field.bits.back() == kZero;
    if (node.is_real() ? !is_exact(other) : !exact || !holds_differences(node.type)) return std::nullopt;
    field.steps.push_back({node.op, other});
    field.roundings += exact ? 0 : 1;
    return field;
  }

  static std::optional<Field> select_bits(const Node& node, const Field& field, int64_t value) {
    Op op = node.op;
    if (op == Op::Mod || op == Op::FloorDiv) {
      if (value <= 0 || !std::has_single_bit(static_cast<uint64_t>(value))) return std::nullopt;
      value = op == Op::Mod ? value - 1 : std::countr_zero(static_cast<uint64_t>(value));
      op = op == Op::Mod ? Op::And : Op::Shr;
    }
    const bool shifts = (op == Op::Shl || op == Op::Shr) && value >= 0 && value < kBits;
    if (op != Op::And && !shifts) return std::nullopt;
    Field result = field;
    const int above = is_signed(node.type) ? field.bits.back() : kZero;
    for (int bit = 0; bit < kBits; ++bit) {
      const int64_t from = op == Op::And ? bit : op == Op::Shr ? bit + value : bit - value;
      const bool cleared = from < 0 || (op == Op::And && (static_cast<uint64_t>(value) >> bit & 1) == 0);
      result.bits.at(bit) = cleared ? kZero : from < kBits ? field.bits.at(from) : above;
    }
    return result.as(node.type);
  }

  const Context& context_;
  const Graph& graph_;
  DType element_;
  Facts& facts_;
};

bool is_nibble(const Field& field, bool is_signed) {
  const int first = field.bits[0];
  for (int bit = 0; bit < kBits; ++bit)
    if (field.bits.at(bit) != (bit < 4 ? first + bit : is_signed ? first + 3 : kZero)) return false;
  return first >= 0 && first % 4 == 0;
}

}  // namespace

std::optional<Nibbles> nibbles_of(const Context& context, NodeId node, const Index& first, DType element,
                                  Facts& facts) {
  Facts assumed = facts;
  Tracer tracer(context, element, assumed);
  const std::optional<Field> model = tracer.field({node, first});
  // The rule allows an operand one rounding, and every step one if the outputs are as narrow.
  if (!model || (model->roundings > 1 && narrow_result_type(context.graph) != element)) return std::nullopt;
  Nibbles nibbles{.vector = model->source,
                  .is_signed = model->bits.back() != kZero,
                  .offset = model->offset,
                  .steps = model->steps};
  const int bytes = dtype_bytes(context.arrays[model->source.node].dtype);
  const int lanes = kVectorBytes / bytes;
  nibbles.vector.index = nibbles.vector.index - Size(nibbles.vector.index.offset().value() % lanes);
  if (!nibbles.vector.index.is_multiple_of(lanes, assumed) ||
      !assumed.quotient(context.count_of(model->source.node), lanes))
    return std::nullopt;

  for (int lane = 0; lane < kNibblesInVector; ++lane) {
    const std::optional<Field> field = tracer.field({node, first + Size(lane)});
    if (!field || field->source.node != model->source.node || !is_nibble(*field, nibbles.is_signed) ||
        !same_steps(*field, *model))
      return std::nullopt;
    const Index distance = field->source.index - nibbles.vector.index;
    const int64_t elements = distance.offset().value();
    if (distance != Index(elements) || elements < 0 || elements >= lanes) return std::nullopt;
    nibbles.places.push_back(static_cast<int>(elements) * bytes * 2 + field->bits[0] / 4);
  }
  facts = std::move(assumed);
  return nibbles;
}

}  // namespace stoker::lowering
