#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace stoker {

// Hands out parts of one block of memory, first fit. It never touches them, so it can also find out how
// large the block must be.
class Arena {
 public:
  explicit Arena(uint64_t base) : base_(base) {}

  uint64_t take(int64_t bytes) {
    constexpr int64_t kAlignment = 256;
    bytes = (bytes / kAlignment + 1) * kAlignment;
    int64_t start = 0;
    for (const auto& [begin, end] : taken_) {
      if (begin - start >= bytes) break;
      start = end;
    }
    taken_[start] = start + bytes;
    peak_ = std::max(peak_, start + bytes);
    return base_ + start;
  }

  void give_back(uint64_t address) { taken_.erase(static_cast<int64_t>(address - base_)); }

  int64_t peak() const { return peak_; }

 private:
  uint64_t base_;
  std::map<int64_t, int64_t> taken_;
  int64_t peak_ = 0;
};

}  // namespace stoker
