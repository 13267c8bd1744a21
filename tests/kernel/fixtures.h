#pragma once

#include <string>

#include "kernel/kernel_file.h"

namespace stoker {

// The signature of out = x * w, which is all that plans and export read of a graph.
inline Graph scale_graph(int64_t rows = 8, int64_t columns = 64) {
  const Size m = Size::dim("M", rows);
  const Size n = Size::dim("N", columns);
  return {.name = "scale",
          .dims = {{"M", rows}, {"N", columns}},
          .inputs = {{"x", DType::BF16, {m, n}}, {"w", DType::F32, {n}}},
          .outputs = {{"out", DType::BF16, {m, n}}}};
}

inline constexpr const char* kPlainStep =
    R"({"kernel": "k", "grid": ["M"], "block": [32], "args": ["x", "w", "out"]})";

// `fields` stands on line 3, `steps` on line 4, and `code` from line 6 on.
inline std::string kernel_text(const std::string& code, const std::string& steps = kPlainStep,
                               const std::string& fields = "") {
  return "/* stoker\n{\"format\": 1,\n" + fields + (fields.empty() ? "" : ",") + "\n\"launches\": [" + steps +
         "]}\n*/\n" + code;
}

inline KernelFile kernel_file(const std::string& code, const std::string& steps = kPlainStep,
                              const std::string& fields = "") {
  return parse_kernel_file(kernel_text(code, steps, fields), "k.cu");
}

inline Tuning tuning_named(const std::string& name) {
  return {.name = name,
          .spec = "spec.py",
          .arch = "sm_90a",
          .sm_count = 132,
          .checked = "seed 1",
          .device = "H100"};
}

template <class Error = UserError, class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace stoker
