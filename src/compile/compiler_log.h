#pragma once

#include <optional>
#include <string>

#include "compile/compiler.h"

namespace stoker {

// NVRTC's log with places as "file:line:", errors before warnings, and no report of resources.
std::string readable_log(const std::string& log, const KernelFile& file);

// What the assembler says in that log of a kernel; nothing if the symbol is not one.
std::optional<KernelResources> reported_resources(const std::string& log, const std::string& symbol);

// The line of the first step that launches the kernel.
int launch_line(const Plan& plan, const std::string& kernel);

}  // namespace stoker
