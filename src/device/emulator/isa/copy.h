#pragma once

#include "device/emulator/code/decoder.h"
#include "device/emulator/machine/accessor.h"

namespace stoker::emulator {

// Up to sixteen bytes on their way from one memory to another, with their twin.
struct Parcel {
  std::array<uint8_t, History::kWidestAccess> value{};
  std::array<uint8_t, History::kWidestAccess> twin{};

  // The first `bytes`, at a generic address. What is not fetched stays zero.
  void fetch(Accessor& memory, int lane, uint64_t address, int bytes);
  void deliver(Accessor& memory, int lane, uint64_t address, int bytes) const;
};

// commit_group, and wait_group with its operand.
Behavior commit_group(Queue queue);
Behavior wait_group(Decoder& decoder, Queue queue);

}  // namespace stoker::emulator
