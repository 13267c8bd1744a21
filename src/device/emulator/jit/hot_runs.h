#pragma once

#include <atomic>
#include <mutex>

#include "device/emulator/jit/native_code.h"
#include "device/emulator/jit/translate.h"

namespace stoker::emulator {

// Compiles a kernel's runs of arithmetic once they have proved hot. Most checks are over before LLVM could
// have compiled the whole kernel, so every instruction starts in the interpreter. Any thread may ask.
class HotRuns {
 public:
  struct Compiled {
    void (*function)(Lanes* registers, Mask lanes) = nullptr;
    int end = 0;
  };

  HotRuns(const Kernel& kernel, uint32_t compile_after);

  // Counts a visit to that op. The function is null unless a compiled run starts there.
  Compiled visit(int op) {
    Entry& entry = entries_[op];
    if (entry.end == 0) return {};
    if (const auto function = entry.function.load(std::memory_order_acquire)) return {function, entry.end};
    // Threads may lose each other's counts, which costs less than an atomic add.
    const uint32_t visits = entry.visits.load(std::memory_order_relaxed);
    entry.visits.store(visits + 1, std::memory_order_relaxed);
    if (visits >= compile_after_) compile();
    return {entry.function.load(std::memory_order_acquire), entry.end};
  }

 private:
  struct Entry {
    int end = 0;
    std::atomic<uint32_t> visits = 0;
    std::atomic<decltype(Compiled::function)> function = nullptr;
  };

  void compile();

  const Kernel& kernel_;
  uint32_t compile_after_;
  std::vector<Run> runs_;
  std::vector<Entry> entries_;  // by op
  std::mutex compiling_;
  std::optional<NativeCode> code_;
};

}  // namespace stoker::emulator
