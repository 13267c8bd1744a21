#pragma once

#include <array>
#include <cstdint>

#include "device/emulator/ptx/type.h"

namespace stoker::emulator {

// What the 128 opaque bytes of a CUtensorMap hold on the emulator.
struct TensorMapBytes {
  static constexpr uint64_t kMark = 0x70616d726f736e65;
  static constexpr int kMostDims = 5;

  uint64_t mark = kMark;
  uint64_t address = 0;
  std::array<int64_t, kMostDims> dims{1, 1, 1, 1, 1};
  std::array<int64_t, kMostDims> strides{};  // bytes; the first is an element's
  std::array<uint16_t, kMostDims> box{1, 1, 1, 1, 1};
  uint16_t rank = 0;
  uint16_t swizzle = 0;
  ptx::Family family = ptx::Family::Bits;
  std::array<uint8_t, 17> unused{};
};
static_assert(sizeof(TensorMapBytes) == 128);

// Where a byte of a tile lies in shared memory, under a swizzle with rows of that many bytes (or 0).
constexpr uint64_t swizzled(uint64_t address, uint64_t span) {
  return span == 0 ? address : address ^ ((address >> 7 & (span / 16 - 1)) << 4);
}

}  // namespace stoker::emulator
