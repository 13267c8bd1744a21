#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stoker {

enum class DType : uint8_t {
  F32,
  F16,
  BF16,
  F64,
  F8E4M3,
  F8E5M2,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  Bool
};

// The short name that specs use: "bf16".
std::string_view dtype_name(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

// The type's name in a kernel file. The fp8 types need <cuda_fp8.h>.
std::string_view cuda_type(DType dtype);

int dtype_bytes(DType dtype);
bool is_float(DType dtype);
bool is_signed(DType dtype);

}  // namespace stoker
