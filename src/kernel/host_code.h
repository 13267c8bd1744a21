#pragma once

// The host code of a tuned file. Before changing a token of it, read about versions in kernel/export.h.

#include <string>

#include "kernel/kernel_file.h"

namespace stoker {

// The namespace that holds a tuned file's device code.
std::string device_namespace(const Tuning& tuning);

// NAME_workspace_bytes and NAME_launch, and what they need. Throws UserError if the plan does not resolve.
std::string write_host_code(const KernelFile& file, const Graph& graph, const Tuning& tuning);

}  // namespace stoker
