#include "graph/dtype.h"

#include <array>

namespace stoker {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::string_view cuda;
  int bytes;
};

// In the order of the enum.
constexpr std::array<DTypeFacts, 15> kDTypes{{
    {"f32", "float", 4},
    {"f16", "f16", 2},
    {"bf16", "bf16", 2},
    {"f64", "double", 8},
    {"f8e4m3", "__nv_fp8_e4m3", 1},
    {"f8e5m2", "__nv_fp8_e5m2", 1},
    {"i8", "int8_t", 1},
    {"u8", "uint8_t", 1},
    {"i16", "int16_t", 2},
    {"u16", "uint16_t", 2},
    {"i32", "int", 4},
    {"u32", "uint32_t", 4},
    {"i64", "int64_t", 8},
    {"u64", "uint64_t", 8},
    {"bool", "bool", 1},
}};

const DTypeFacts& facts_of(DType dtype) { return kDTypes.at(static_cast<size_t>(dtype)); }

}  // namespace

std::string_view dtype_name(DType dtype) { return facts_of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i)
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  return std::nullopt;
}

std::string_view cuda_type(DType dtype) { return facts_of(dtype).cuda; }

int dtype_bytes(DType dtype) { return facts_of(dtype).bytes; }

bool is_float(DType dtype) { return dtype <= DType::F8E5M2; }

bool is_signed(DType dtype) { return dtype != DType::Bool && dtype_name(dtype)[0] != 'u'; }

}  // namespace stoker
