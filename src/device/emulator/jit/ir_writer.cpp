#include "device/emulator/jit/ir_writer.h"

#include <fmt/core.h>

namespace stoker::emulator {
namespace {

constexpr int kWidth = 8;
constexpr std::string_view kReals = "<8 x float>";

std::string type_of(int bits) { return fmt::format("<8 x i{}>", bits); }

std::string typed(const IrWriter::Value& value) { return type_of(value.bits) + " " + value.text; }

}  // namespace

std::string IrWriter::declarations() {
  return fmt::format("declare {0} @llvm.fma.v8f32({0}, {0}, {0})\n", kReals);
}

std::string IrWriter::emit(const std::string& expression) {
  std::string name = fmt::format("%v{}", names_++);
  body_ += fmt::format("  {} = {}\n", name, expression);
  return name;
}

std::string IrWriter::pointer_to(Slot slot) {
  return emit(fmt::format("getelementptr i64, ptr %base, i64 {}", slot * kWarpSize));
}

IrWriter::Value IrWriter::read(Slot slot, int bits) {
  if (slot < 0) return constant(kernel_.constants[~slot][0], bits);
  if (!registers_.contains(slot))
    registers_[slot] = {{emit(fmt::format("load {}, ptr {}, align 64", type_of(64), pointer_to(slot))), 64}};
  return resize(registers_[slot].value, bits);
}

void IrWriter::write(Slot slot, const Value& value, bool kept) { registers_[slot] = {value, kept}; }

IrWriter::Value IrWriter::constant(uint64_t value, int bits) {
  const std::string element = fmt::format("i{} {}", bits, sign_extend(value, bits));
  std::string text = "<" + element;
  for (int i = 1; i < kWidth; ++i) text += ", " + element;
  return {text + ">", bits};
}

IrWriter::Value IrWriter::resize(const Value& value, int bits, bool is_signed) {
  if (value.bits == bits) return value;
  const std::string_view operation = bits < value.bits ? "trunc" : is_signed ? "sext" : "zext";
  return {emit(fmt::format("{} {} to {}", operation, typed(value), type_of(bits))), bits};
}

IrWriter::Value IrWriter::binary(std::string_view operation, const Value& a, const Value& b) {
  return {emit(fmt::format("{} {}, {}", operation, typed(a), b.text)), a.bits};
}

IrWriter::Value IrWriter::compare(std::string_view condition, const Value& a, const Value& b) {
  return {emit(fmt::format("icmp {} {}, {}", condition, typed(a), b.text)), 1};
}

IrWriter::Value IrWriter::select(const Value& condition, const Value& a, const Value& b) {
  return {emit(fmt::format("select {}, {}, {}", typed(condition), typed(a), typed(b))), a.bits};
}

std::string IrWriter::as_real(const Value& value) {
  return emit(fmt::format("bitcast {} to {}", typed(value), kReals));
}

IrWriter::Value IrWriter::from_real(const std::string& expression) {
  return {emit(fmt::format("bitcast {} {} to {}", kReals, emit(expression), type_of(32))), 32};
}

IrWriter::Value IrWriter::real_binary(std::string_view operation, const Value& a, const Value& b) {
  return from_real(fmt::format("{} {} {}, {}", operation, kReals, as_real(a), as_real(b)));
}

IrWriter::Value IrWriter::real_compare(std::string_view condition, const Value& a, const Value& b) {
  return {emit(fmt::format("fcmp {} {} {}, {}", condition, kReals, as_real(a), as_real(b))), 1};
}

IrWriter::Value IrWriter::fma(const Value& a, const Value& b, const Value& c) {
  return from_real(fmt::format("call {0} @llvm.fma.v8f32({0} {1}, {0} {2}, {0} {3})", kReals, as_real(a),
                               as_real(b), as_real(c)));
}

IrWriter::Value IrWriter::to_real(const Value& integer, bool is_signed) {
  return from_real(fmt::format("{} {} to {}", is_signed ? "sitofp" : "uitofp", typed(integer), kReals));
}

IrWriter::Value IrWriter::one_nan(const Value& value) {
  return select(real_compare("uno", value, value), constant(0x7fff'ffff, 32), value);
}

std::string IrWriter::function(const std::string& name) {
  for (const auto& [slot, held] : registers_) {
    if (!held.kept) continue;
    const std::string pointer = pointer_to(slot);
    const Value old{emit(fmt::format("load {}, ptr {}, align 64", type_of(64), pointer)), 64};
    const Value blended = select({"%active", 1}, resize(held.value, 64), old);
    body_ += fmt::format("  store {}, ptr {}, align 64\n", typed(blended), pointer);
  }
  return fmt::format(
      "define void @{}(ptr %registers, i32 %lanes) nounwind {{\n"
      "entry:\n"
      "  br label %loop\n"
      "loop:\n"
      "  %first = phi i32 [0, %entry], [%next, %loop]\n"
      "  %base = getelementptr i64, ptr %registers, i32 %first\n"
      "  %rest = lshr i32 %lanes, %first\n"
      "  %eight = trunc i32 %rest to i8\n"
      "  %active = bitcast i8 %eight to <8 x i1>\n"
      "{}"
      "  %next = add i32 %first, 8\n"
      "  %more = icmp ult i32 %next, 32\n"
      "  br i1 %more, label %loop, label %exit\n"
      "exit:\n"
      "  ret void\n"
      "}}\n",
      name, body_);
}

}  // namespace stoker::emulator
