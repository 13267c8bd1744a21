#include "device/emulator/machine/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

namespace stoker::emulator {
namespace {

// Unused addresses after each mapping, so that a stray access does not land in the next.
constexpr size_t kGapBytes = size_t{1} << 24;

uint8_t* map_pages(size_t bytes) {
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<uint8_t*>(start);
}

}  // namespace

Pages::Pages(int64_t bytes) : mapped_bytes_(bytes + kGapBytes), data_(map_pages(mapped_bytes_)) {}

Pages::~Pages() { munmap(data_, mapped_bytes_); }

Buffer* nearest_buffer(std::span<Buffer> buffers, uint64_t address) {
  const auto distance = [&](const Buffer& buffer) -> uint64_t {
    if (address < buffer.address) return buffer.address - address;
    return address - buffer.address < buffer.bytes ? 0 : address - buffer.address - buffer.bytes + 1;
  };
  return buffers.empty() ? nullptr : &*std::ranges::min_element(buffers, {}, distance);
}

void GlobalMemory::add(Buffer buffer, Tracking tracking) {
  const auto bytes = static_cast<int64_t>(buffer.bytes);
  buffer.data = host_pointer(buffer.address);
  if (tracking.unset) buffer.is_set = set_flags_.emplace_back(bytes).data();
  if (tracking.races) {
    buffer.history_offset = static_cast<int64_t>(buffer.address % History::kWidestAccess);
    buffer.history = &histories_.emplace_back(buffer.history_offset + bytes);
  }
  buffers_.push_back(buffer);
}

Buffer* GlobalMemory::find(std::string_view name) {
  const auto found = std::ranges::find(buffers_, name, &Buffer::name);
  return found == buffers_.end() ? nullptr : &*found;
}

}  // namespace stoker::emulator
