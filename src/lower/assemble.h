#pragma once

#include <vector>

#include "kernel/kernel_file.h"
#include "lower/stage.h"

namespace stoker::lowering {

// Joins the stages into one kernel file: their kernels, what those use of the library, and the plan.
KernelFile assemble(Context& context, std::vector<Stage> stages);

}  // namespace stoker::lowering
