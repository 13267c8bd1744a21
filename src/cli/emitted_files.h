#pragma once

// --emit: the files that `stoker optimize` and `stoker check` write beside a tuned file.

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "cli/command.h"

namespace stoker {

enum class Emitted : uint8_t { Torch, Header };
using EmittedKinds = std::set<Emitted>;

Option emit_option(EmittedKinds& kinds);

// Throws UserError if one of the files would replace one that --emit did not write. Call it before long work.
void require_room_to_emit(const EmittedKinds& kinds, const Path& tuned_file);

// For a tuned file that has passed the check, at the dims that it records. `spec` is empty for the one that
// it records. Says on standard error what it wrote. Throws UserError.
void emit_beside(const Path& tuned_file, const std::string& spec, const EmittedKinds& kinds);

// A file that fails costs no other its own: its error is printed. BadInput if any error was the user's.
ExitCode emit_beside_each(const std::vector<Path>& tuned_files, const std::string& spec,
                          const EmittedKinds& kinds);

}  // namespace stoker
