#pragma once

#include "device/emulator/code/decoder.h"
#include "device/emulator/machine/accessor.h"

namespace stoker::emulator {

// The new value of a word, from the old one and the operands.
using Update = std::function<uint64_t(uint64_t old, uint64_t first, uint64_t second)>;

// By the operation's name: "add", "max" and so on. Null if the type has no such operation.
Update update_named(std::string_view name, ptx::Type type);
Update take_update(Decoder& decoder, ptx::Type type);

// Applies it to a word that must be set. Gives the old value.
uint64_t update_word(Warp& warp, const Op& op, Accessor& memory, int lane, Place place, int bytes,
                     const Update& update, uint64_t first, uint64_t second = 0);

}  // namespace stoker::emulator
