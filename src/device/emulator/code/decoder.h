#pragma once

#include <initializer_list>
#include <string_view>

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

class Names;

// An operand in brackets.
struct Address {
  ptx::Space space = ptx::Space::Generic;
  int input = 0;  // the index of its base among the op's inputs
  uint64_t offset = 0;
  uint64_t significant = ~uint64_t{0};

  // The generic address, from the value of the base.
  uint64_t from(uint64_t base) const { return generic_address(space, (base + offset) & significant); }
};

// Turns one instruction into an Op. The instruction set takes from it the modifiers and operands that it
// models; if any is left over, the instruction is unsupported.
class Decoder {
 public:
  Decoder(const ptx::Instruction& instruction, Names& names, Kernel& kernel);

  std::string_view opcode() const { return opcode_; }
  Op& op() { return op_; }
  Kernel& kernel() { return kernel_; }
  Names& names() { return names_; }

  bool is(std::initializer_list<std::string_view> opcodes) const;
  bool has(std::string_view modifier) const;
  bool has_float_type() const;
  bool mentions(std::initializer_list<std::string_view> operands) const;

  bool take(std::string_view modifier);
  // The one that was there, or an empty string.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  std::string_view take_prefixed(std::string_view prefix);
  void ignore(std::initializer_list<std::string_view> modifiers);
  std::optional<ptx::Type> take_optional_type();
  ptx::Type take_type();
  ptx::Space take_space();
  int take_vector_length();

  // Operands are taken in order.
  int operands_left() const;
  const ptx::Operand& peek() const;
  const ptx::Operand& next();
  int next_length() const;  // the number of parts if it is a group, else 1

  void output(int count = 1);
  // These give the index of the first among the op's inputs.
  int input(ptx::Type type, int count = 1);
  int input_constant(uint64_t value);
  int input_from(const ptx::Operand& operand, ptx::Type type);
  Address address(ptx::Space space);
  Address address_from(const ptx::Operand& base, ptx::Space space);
  int64_t immediate();

  // One output, then `inputs` operands of that type.
  void operands(ptx::Type type, int inputs);

  void compute(Behavior run);
  void effect(Behavior run);
  // For the estimate: how long the instruction occupies that part of an SM.
  void cost(Pipe pipe, float cycles);

  void require(bool condition) const;
  [[noreturn]] void unsupported(std::string_view what = {}) const;

  // Appends the op to the kernel.
  void finish();

 private:
  Slot slot_of(const ptx::Operand& operand, ptx::Type type);
  Slot derived(Slot from, std::optional<uint64_t> added);

  const ptx::Instruction& instruction_;
  Names& names_;
  Kernel& kernel_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  size_t taken_operands_ = 0;
  Op op_;
};

// A literal's bits as a value of that type.
uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type);

}  // namespace stoker::emulator
