#pragma once

#include <atomic>

#include "base/files.h"

namespace stoker {

// A file that only takes up room. When the disk fills, it gives way to what must not be lost.
class Reserve {
 public:
  // Throws EnvironmentError if the disk is too full for it already.
  explicit Reserve(Path file);
  ~Reserve() { release(); }
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;

  // Any thread may call.
  void release();
  bool is_released() const { return released_; }

 private:
  Path file_;
  std::atomic<bool> released_ = false;
};

}  // namespace stoker
