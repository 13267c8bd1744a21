#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "device/emulator/order/knowledge.h"

namespace stoker::emulator {

// Who made an access, and when.
struct Stamp {
  Actor actor = 0;
  uint32_t clock = 0;  // 0 if there was none
  uint32_t op : 20 = 0;
  uint32_t lane : 5 = 0;
  uint32_t strong : 1 = 0;      // atomic or volatile
  uint32_t block_only : 1 = 0;  // strong, but only towards its own block
  uint32_t any_lane : 1 = 0;    // several lanes wrote the same value
  uint32_t wrote : 1 = 0;       // an earlier atomic write, kept in the place of a read
};

// Two reads stand for all since the write, so a write's race with a third reader can go unseen.
struct Cell {
  Stamp write;
  Stamp latest_read;
  Stamp other_read;
};

// The latest accesses to each part of a memory. A page's cells are as wide as its narrowest access.
class History {
 public:
  static constexpr int kWidestAccess = 16;

  // Holds the page that was last asked for, against other host threads.
  using Hold = std::unique_lock<std::mutex>;

  explicit History(int64_t bytes) : pages_(bytes / kPageBytes + 1) {}

  // `bytes` is a power of two up to kWidestAccess, and divides `offset`.
  std::span<Cell> cells(int64_t offset, int bytes, Hold& hold) {
    Page& page = pages_[offset / kPageBytes];
    if (hold.mutex() != &page.mutex) {
      hold = {};
      hold = Hold(page.mutex);
    }
    if (bytes >> page.shift == 0) page.refine(bytes);
    return {&page.cells[offset % kPageBytes >> page.shift], static_cast<size_t>(bytes >> page.shift)};
  }

 private:
  static constexpr uint64_t kPageBytes = 2048;

  struct Page {
    std::mutex mutex;
    int shift = std::countr_zero(kPageBytes);  // log2 of a cell's width
    std::vector<Cell> cells;

    void refine(int bytes);
  };

  std::vector<Page> pages_;
};

}  // namespace stoker::emulator
