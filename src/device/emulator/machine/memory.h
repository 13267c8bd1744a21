#pragma once

#include <deque>
#include <memory>
#include <string>

#include "device/emulator/order/history.h"
#include "device/emulator/ptx/syntax.h"

namespace stoker::emulator {

// Zeroed host memory that costs only the pages that are touched.
class Pages {
 public:
  // Throws std::bad_alloc.
  explicit Pages(int64_t bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  uint8_t* data() const { return data_; }
  uint64_t address() const { return reinterpret_cast<uint64_t>(data_); }

 private:
  size_t mapped_bytes_;
  uint8_t* data_;
};

inline uint8_t* host_pointer(uint64_t address) { return std::bit_cast<uint8_t*>(address); }

// A range that a kernel may touch: a tensor, a variable, or the frames of a warp's threads.
struct Buffer {
  std::string_view name;
  ptx::Space space = ptx::Space::Global;
  uint64_t address = 0;  // generic
  uint64_t bytes = 0;
  uint8_t* data = nullptr;
  uint8_t* is_set = nullptr;  // 0 or 1 for each byte; null if all are set
  History* history = nullptr;
  int64_t history_offset = 0;
  int64_t lane_stride = 0;
  bool writable = true;
  bool is_result = false;  // garbage must not get here

  bool holds(uint64_t start, uint64_t count) const {
    return start - address < bytes && count <= bytes - (start - address);
  }
};

// The buffer that is nearest to the address, or null if there are none.
Buffer* nearest_buffer(std::span<Buffer> buffers, uint64_t address);

// Global memory as one call of a plan sees it.
class GlobalMemory {
 public:
  struct Tracking {
    bool unset = false;
    bool races = false;
  };

  // Takes the buffer's name, address, size and rights, and fills in the rest.
  void add(Buffer buffer, Tracking tracking);

  std::span<Buffer> buffers() { return buffers_; }
  Buffer* find(std::string_view name);

 private:
  std::vector<Buffer> buffers_;
  std::deque<Pages> set_flags_;
  std::deque<History> histories_;
};

}  // namespace stoker::emulator
