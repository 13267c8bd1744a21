#pragma once

#include <map>
#include <string>

#include "device/emulator/code/kernel.h"

namespace stoker::emulator {

// Writes one function of LLVM's textual IR: a loop that works on a warp's registers, eight lanes at a time.
class IrWriter {
 public:
  // A vector of integers. An f32 is held as its bits.
  struct Value {
    std::string text;
    int bits = 0;
  };

  explicit IrWriter(const Kernel& kernel) : kernel_(kernel) {}

  // What a module of such functions starts with.
  static std::string declarations();

  Value read(Slot slot, int bits);
  // `kept` is false if nothing after this function reads it.
  void write(Slot slot, const Value& value, bool kept);

  static Value constant(uint64_t value, int bits);
  Value resize(const Value& value, int bits, bool is_signed = false);
  Value binary(std::string_view operation, const Value& a, const Value& b);
  Value compare(std::string_view condition, const Value& a, const Value& b);
  Value select(const Value& condition, const Value& a, const Value& b);

  Value real_binary(std::string_view operation, const Value& a, const Value& b);
  Value real_compare(std::string_view condition, const Value& a, const Value& b);
  Value fma(const Value& a, const Value& b, const Value& c);
  Value to_real(const Value& integer, bool is_signed);
  // Turns every NaN into the GPU's.
  Value one_nan(const Value& value);

  std::string function(const std::string& name);

 private:
  struct Register {
    Value value;
    bool kept = false;
  };

  std::string emit(const std::string& expression);
  std::string pointer_to(Slot slot);
  std::string as_real(const Value& value);
  Value from_real(const std::string& expression);

  const Kernel& kernel_;
  std::string body_;
  int names_ = 0;
  std::map<Slot, Register> registers_;
};

}  // namespace stoker::emulator
