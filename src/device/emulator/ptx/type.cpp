#include "device/emulator/ptx/type.h"

#include <array>

namespace stoker::ptx {

std::optional<Type> parse_type(std::string_view name) {
  struct Named {
    std::string_view name;
    Family family;
    int bits;
  };
  using enum Family;
  static constexpr std::array<Named, 24> kTypes{{
      {"pred", Predicate, 1}, {"b8", Bits, 8},     {"b16", Bits, 16},     {"b32", Bits, 32},
      {"b64", Bits, 64},      {"u4", Unsigned, 4}, {"u8", Unsigned, 8},   {"u16", Unsigned, 16},
      {"u32", Unsigned, 32},  {"s4", Signed, 4},   {"u64", Unsigned, 64}, {"s8", Signed, 8},
      {"s16", Signed, 16},    {"s32", Signed, 32}, {"s64", Signed, 64},   {"f16", F16, 16},
      {"bf16", BF16, 16},     {"tf32", TF32, 32},  {"f32", F32, 32},      {"f64", F64, 64},
      {"e4m3", E4M3, 8},      {"e5m2", E5M2, 8},   {"b1", Bits, 1},       {"b128", Bits, 128},
  }};
  const int packed = name.ends_with("x2") ? 2 : 1;
  if (packed == 2) name.remove_suffix(2);
  for (const Named& type : kTypes)
    if (type.name == name && (packed == 1 || type.bits <= 16)) return Type{type.family, type.bits, packed};
  return std::nullopt;
}

}  // namespace stoker::ptx
