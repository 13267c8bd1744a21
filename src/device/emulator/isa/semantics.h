#pragma once

#include "device/emulator/code/decoder.h"
#include "device/emulator/machine/accessor.h"

namespace stoker::emulator {

// The modifiers by which an access orders others.
struct Semantics {
  Manner manner;
  bool acquires = false;
  bool releases = false;
  Reach reach = Reach::Gpu;
};

// Takes the space, the order and the scope. `always_strong` is for atomics.
Semantics take_semantics(Decoder& decoder, bool always_strong);

// Takes the cache hints, which change no result, and at the end their operand.
void take_cache_hints(Decoder& decoder);
void take_cache_policy(Decoder& decoder);

// What a strong access passes on through the place that it touches. A plain write replaces what was there.
void read_flag(Warp& warp, int lane, Place place);
void write_flag(Warp& warp, int lane, Place place, bool replaces);

}  // namespace stoker::emulator
