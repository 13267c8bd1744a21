#pragma once

// Where a tuned file keeps what came from the kernel file. All the rest is generated.

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/tokens.h"

namespace stoker {

inline constexpr std::string_view kDeviceCodeBegins = "// stoker: device code begins";
inline constexpr std::string_view kDeviceCodeEnds = "// stoker: device code ends";

// Every tuned file includes these: they give nvcc what the prelude and the host code need.
inline constexpr std::array<std::string_view, 11> kTunedFileHeaders{
    "cassert",          "cfloat", "climits",     "cmath",       "cstdint",       "cstdio",
    "initializer_list", "cuda.h", "cuda_bf16.h", "cuda_fp16.h", "cuda_runtime.h"};

struct Span {
  size_t begin = 0;  // offsets in the file's text
  size_t end = 0;
};

struct TunedLayout {
  std::vector<Span> lifted_includes;  // those above the device code, but for kTunedFileHeaders
  Span device_code;
};

// Throws UserError if a marker is missing.
TunedLayout find_tuned_layout(const std::vector<Token>& tokens, const std::string& origin);

}  // namespace stoker
