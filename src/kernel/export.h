#pragma once

// The tuned file: a kernel file that nvcc can also build.
//
// `stoker check` holds a stored file, token for token, to what is exported at the file's Tuning::host_code.
// So what a version writes never changes, be it by export.cpp, host_code.cpp, device_code.cpp or text/. To
// write other tokens, raise kHostCodeVersion, keep the old ones for lower versions, and store files of the
// new version in tests/data/tuned.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "kernel/kernel_file.h"

namespace stoker {

// The text of the tuned file, with `tuning` in its plan. Its `dims` are taken from the graph.
// parse_kernel_file reads it back, and exporting that again gives the same text.
// Throws UserError if the plan does not fit the graph, or the name cannot be a C function's.
std::string export_tuned_file(const KernelFile& file, const Graph& graph, Tuning tuning);

// Throws UserError unless `name` can start a C function's name. Call it before a long search.
void check_export_name(const std::string& name);

// Tuning::spec for a tuned file that will be written to `tuned_file`. `function` may be empty.
std::string spec_reference(const Path& spec, const std::string& function, const Path& tuned_file);

// The options with which nvcc builds a tuned file for that architecture.
std::vector<std::string> nvcc_options(const std::string& arch);

// Where a tuned file's text is not what its plan and device code export to: "file:line: cause".
// Comments and spacing do not count. `file` is the parsed text, and `graph` is traced at its dims.
std::optional<std::string> find_stale_host_code(std::string_view text, const KernelFile& file,
                                                const Graph& graph);

}  // namespace stoker
