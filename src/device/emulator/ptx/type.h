#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stoker::ptx {

enum class Family : uint8_t { Predicate, Bits, Unsigned, Signed, F16, BF16, TF32, F32, F64, E4M3, E5M2 };

struct Type {
  Family family = Family::Bits;
  int bits = 32;   // of one element
  int packed = 1;  // 2 for f16x2

  int bytes() const { return (bits * packed + 7) / 8; }
  bool is_float() const { return family >= Family::F16; }
  bool is_signed() const { return family == Family::Signed; }
  bool is_half() const { return family == Family::F16 || family == Family::BF16; }
};

inline constexpr Type kPredicate{Family::Predicate, 1};
inline constexpr Type kB32{Family::Bits, 32};
inline constexpr Type kB64{Family::Bits, 64};

// From its name without the dot: "bf16x2".
std::optional<Type> parse_type(std::string_view name);

}  // namespace stoker::ptx
