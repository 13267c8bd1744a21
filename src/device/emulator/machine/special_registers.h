#pragma once

#include <optional>
#include <string_view>

#include "device/emulator/code/lanes.h"

namespace stoker::emulator {

class Warp;

// Numbers %tid.x and the like. Nothing for a name that is not one, or is not modelled.
std::optional<int> find_special_register(std::string_view name);

void read_special_register(int special, const Warp& warp, Lanes& into);

}  // namespace stoker::emulator
