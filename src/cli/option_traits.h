#pragma once

// What follows from an option's names, for stoker.toml and for shells.

#include <cstdint>
#include <string>

#include "cli/command.h"

namespace stoker {

enum class ValueKind : uint8_t { Text, File, Folder, Spec, Command };

// By its value's name.
ValueKind value_kind(const Option& option);

bool is_path(const Option& option);
bool is_positional(const Option& option);

// Whether its values have the form NAME=VALUE.
bool takes_pairs(const Option& option);

// "--output", of "-o,--output".
std::string long_name(const Option& option);

}  // namespace stoker
