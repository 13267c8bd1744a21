#include "device/emulator/code/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/emulator/code/names.h"
#include "device/emulator/isa/compute.h"
#include "device/emulator/kernel_fault.h"

namespace stoker::emulator {

using ptx::Space;
using Kind = ptx::Operand::Kind;

uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type) {
  const bool is_f32 = type.family == ptx::Family::F32;
  if (!is_f32 && type.family != ptx::Family::F64) return literal.bits & low_bits(8 * type.bytes());
  if (literal.kind == (is_f32 ? Kind::Float32 : Kind::Float64)) return literal.bits;
  const double value = literal.kind == Kind::Integer ? static_cast<double>(static_cast<int64_t>(literal.bits))
                       : literal.kind == Kind::Float32
                           ? std::bit_cast<float>(static_cast<uint32_t>(literal.bits))
                           : std::bit_cast<double>(literal.bits);
  return is_f32 ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
}

Decoder::Decoder(const ptx::Instruction& instruction, Names& names, Kernel& kernel)
    : instruction_(instruction), names_(names), kernel_(kernel) {
  op_.name = instruction.name;
  op_.location = instruction.location;
  const std::string_view name = instruction.name;
  size_t dot = name.find('.');
  opcode_ = name.substr(0, dot);
  while (dot != std::string_view::npos) {
    const size_t start = dot + 1;
    dot = name.find('.', start);
    modifiers_.push_back(name.substr(start, dot - start));
  }
  if (instruction.guard) {
    op_.guard = slot_of({.kind = Kind::Name, .name = instruction.guard->name}, ptx::kPredicate);
    op_.guard_negated = instruction.guard->negated;
  }
}

bool Decoder::is(std::initializer_list<std::string_view> opcodes) const {
  return std::ranges::find(opcodes, opcode_) != opcodes.end();
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::find(modifiers_, modifier) != modifiers_.end();
}

bool Decoder::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](std::string_view modifier) {
    return ptx::parse_type(modifier).value_or(ptx::kB32).is_float();
  });
}

bool Decoder::mentions(std::initializer_list<std::string_view> operands) const {
  return std::ranges::any_of(instruction_.operands, [&](const ptx::Operand& operand) {
    return std::ranges::find(operands, operand.name) != operands.end();
  });
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::string_view Decoder::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto found =
      std::find_first_of(modifiers_.begin(), modifiers_.end(), modifiers.begin(), modifiers.end());
  if (found == modifiers_.end()) return {};
  const std::string_view taken = *found;
  modifiers_.erase(found);
  return taken;
}

std::string_view Decoder::take_prefixed(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_)
    if (modifier.starts_with(prefix)) return take_any({modifier});
  return {};
}

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

std::optional<ptx::Type> Decoder::take_optional_type() {
  for (const std::string_view modifier : modifiers_) {
    const std::optional<ptx::Type> type = ptx::parse_type(modifier);
    if (!type) continue;
    require(type->bits <= 64);
    take(modifier);
    return type;
  }
  return std::nullopt;
}

ptx::Type Decoder::take_type() {
  const std::optional<ptx::Type> type = take_optional_type();
  if (!type) unsupported();
  return *type;
}

Space Decoder::take_space() {
  const std::string_view name = take_any({"global", "shared", "shared::cta", "shared::cluster", "local",
                                          "const", "param", "param::entry", "param::func"});
  if (name.empty()) return Space::Generic;
  if (name == "global") return Space::Global;
  if (name == "shared::cluster") return Space::Cluster;
  if (name == "local") return Space::Local;
  if (name == "const") return Space::Constant;
  return name.starts_with("shared") ? Space::Shared : Space::Parameter;
}

int Decoder::take_vector_length() {
  const std::string_view name = take_any({"v2", "v4", "v8"});
  return name.empty() ? 1 : name[1] - '0';
}

int Decoder::operands_left() const {
  return static_cast<int>(instruction_.operands.size() - taken_operands_);
}

const ptx::Operand& Decoder::peek() const {
  require(operands_left() > 0);
  return instruction_.operands[taken_operands_];
}

const ptx::Operand& Decoder::next() {
  const ptx::Operand& operand = peek();
  ++taken_operands_;
  return operand;
}

int Decoder::next_length() const {
  return peek().kind == Kind::Group ? static_cast<int>(peek().parts.size()) : 1;
}

// A register that holds `from + added`, or the opposite of the predicate `from`.
Slot Decoder::derived(Slot from, std::optional<uint64_t> added) {
  Op sum{.outputs = {names_.fresh_register()},
         .inputs = {from, names_.constant(added.value_or(1))},
         .run = added ? per_lane([](uint64_t a, uint64_t b) { return a + b; })
                      : per_lane([](bool a, bool b) { return a != b; }),
         .name = added ? "add.u64" : "xor.pred",
         .location = op_.location,
         .is_move = true};
  return kernel_.ops.emplace_back(std::move(sum)).outputs[0];
}

Slot Decoder::slot_of(const ptx::Operand& operand, ptx::Type type) {
  require(operand.kind != Kind::Group && operand.kind != Kind::Address);
  if (operand.kind == Kind::Integer && type.family == ptx::Family::Predicate)
    return names_.constant(operand.bits != 0 ? 1 : 0);
  if (operand.kind != Kind::Name) return names_.constant(literal_bits(operand, type));
  const std::optional<Meaning> meaning = names_.find(operand.name);
  if (!meaning) unsupported(operand.name);
  if (meaning->space != Space::Register) return names_.constant(meaning->value + operand.bits);
  const auto slot = static_cast<Slot>(meaning->value);
  if (operand.negated) return derived(slot, std::nullopt);
  return operand.bits == 0 ? slot : derived(slot, operand.bits);
}

void Decoder::output(int count) {
  require(next_length() == count);
  const ptx::Operand& whole = next();
  for (int i = 0; i < count; ++i) {
    const ptx::Operand& part = whole.kind == Kind::Group ? whole.parts[i] : whole;
    require(part.kind == Kind::Name && part.bits == 0 && !part.negated);
    op_.outputs.push_back(part.name == "_" ? names_.fresh_register() : slot_of(part, ptx::kB64));
    require(op_.outputs.back() >= 0);
  }
}

int Decoder::input_from(const ptx::Operand& operand, ptx::Type type) {
  op_.inputs.push_back(slot_of(operand, type));
  return static_cast<int>(op_.inputs.size() - 1);
}

int Decoder::input(ptx::Type type, int count) {
  require(next_length() == count);
  const ptx::Operand& whole = next();
  for (int i = 0; i < count; ++i) input_from(whole.kind == Kind::Group ? whole.parts[i] : whole, type);
  return static_cast<int>(op_.inputs.size()) - count;
}

int Decoder::input_constant(uint64_t value) { return input_from({.bits = value}, ptx::kB64); }

Address Decoder::address(Space space) {
  const ptx::Operand& operand = next();
  require(operand.kind == Kind::Address && operand.parts.size() == 1);
  return address_from(operand.parts[0], space);
}

Address Decoder::address_from(const ptx::Operand& base, Space space) {
  Address address{.space = space};
  if (base.kind != Kind::Name) {
    address.input = input_from(base, ptx::kB64);
    return address;
  }
  address.input = input_from({.kind = Kind::Name, .name = base.name}, ptx::kB64);
  address.offset = base.bits;
  const Meaning meaning = names_.find(base.name).value_or(Meaning{});
  if (meaning.space != Space::Register && (space == Space::Generic || space == Space::Parameter))
    address.space = meaning.space;
  if (meaning.bits == 32 && address.space == Space::Generic) address.space = Space::Shared;
  const bool is_short = address.space == Space::Shared || address.space == Space::Cluster;
  address.significant = low_bits(is_short ? 32 : meaning.bits);
  return address;
}

int64_t Decoder::immediate() {
  require(peek().kind == Kind::Integer);
  return static_cast<int64_t>(next().bits);
}

void Decoder::operands(ptx::Type type, int inputs) {
  output();
  for (int i = 0; i < inputs; ++i) input(type);
}

void Decoder::compute(Behavior run) { op_.run = std::move(run); }

void Decoder::cost(Pipe pipe, float cycles) {
  op_.pipe = pipe;
  op_.sm_cycles = cycles;
}

void Decoder::effect(Behavior run) {
  op_.kind = OpKind::Effect;
  op_.run = std::move(run);
}

void Decoder::require(bool condition) const {
  if (!condition) unsupported();
}

void Decoder::unsupported(std::string_view what) const {
  throw KernelFault(Reason::Unsupported,
                    fmt::format("{}: the emulator does not model `{}`", kernel_.place_of(op_),
                                what.empty() ? instruction_.name : what));
}

void Decoder::finish() {
  require(modifiers_.empty() && operands_left() == 0);
  if (op_.is_move) op_.sm_cycles = 0;
  kernel_.ops.push_back(std::move(op_));
}

}  // namespace stoker::emulator
