#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "compile/compilers.h"
#include "compile/nvrtc_library.h"

namespace stoker {

// Processes that run serve_compiles. NVRTC hardly scales with threads, and cannot be stopped in one.
class ProcessPool {
 public:
  explicit ProcessPool(const PoolOptions& options);
  ~ProcessPool();

  // Waits for a free process. Throws EnvironmentError if none can be started, or NVRTC does not work.
  JobResult run(const CompileJob& job);

  int size() const { return size_; }

 private:
  class Process;

  std::unique_ptr<Process> take();
  void give_back(std::unique_ptr<Process> process);

  Command command_;
  double timeout_seconds_;
  int size_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<std::unique_ptr<Process>> free_;  // null where one is yet to be started
};

}  // namespace stoker
