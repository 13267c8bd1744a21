#pragma once

// Where the Python and the CUDA that were chosen for stoker are found. A runtime folder may hold `.venv` and
// `cuda`, or links to them. No path of the builder's is in the program, so it can be moved to any machine.

#include <string_view>
#include <vector>

#include "base/files.h"

namespace stoker {

// The one that `stoker setup` fills: $XDG_DATA_HOME/stoker, else ~/.local/share/stoker. Empty with no home.
Path user_runtime_folder();

// The entries of that name, with links resolved: first a build's own, in `stoker-runtime` beside the program,
// and then the user's.
std::vector<Path> runtime_entries(std::string_view name);

}  // namespace stoker
