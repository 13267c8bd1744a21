#pragma once

// The plan as the JSON that stands in a kernel file's comment.

#include <optional>
#include <string>
#include <string_view>

#include "kernel/kernel_file.h"

namespace stoker {

inline constexpr int kPlanFormat = 1;

// The fastest kernels have a plan of under 2 kB, and a lowering's longest has some hundreds of steps.
inline constexpr size_t kMaxPlanBytes = size_t{1} << 20;

// Sets `file.plan` and `file.tuning` from JSON that starts on that line of `file.origin`. Throws UserError.
void read_plan(std::string_view json, int first_line, KernelFile& file);

// The whole comment, from "/* stoker" to the line end after it.
std::string write_plan(const Plan& plan, const std::optional<Tuning>& tuning);

}  // namespace stoker
