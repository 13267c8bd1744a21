#pragma once

// The host code of a tuned file. `stoker check` holds tuned files to this text, token for token, so a change
// to it, or to text/host_*.cuh, needs a way to tell older files apart.

#include <string>

#include "kernel/kernel_file.h"

namespace stoker {

// The namespace that holds a tuned file's device code.
std::string device_namespace(const Tuning& tuning);

// NAME_workspace_bytes and NAME_launch, and what they need. Throws UserError if the plan does not resolve.
std::string write_host_code(const KernelFile& file, const Graph& graph, const Tuning& tuning);

}  // namespace stoker
