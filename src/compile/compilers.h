#pragma once

// The ways to get a Compiler. Each throws EnvironmentError if NVRTC is missing.

#include <cstdint>
#include <memory>

#include "base/files.h"
#include "base/process.h"
#include "compile/compiler.h"

namespace stoker {

struct CacheOptions {
  Path directory = cache_directory() / "kernels";  // empty for no cache
  int64_t max_bytes = int64_t{1} << 30;
};

struct PoolOptions {
  int processes = 0;             // 0 for one to a core; they start as they are needed
  double timeout_seconds = 120;  // for one compile; the largest real kernels take about ten
  Command worker{{executable_path().string(), "compile-worker"}};
  CacheOptions cache;
};

// NVRTC in child processes: a compile that crashes or hangs costs one of them.
std::unique_ptr<Compiler> make_compiler_pool(const PoolOptions& options = {});

// NVRTC in this process, with no deadline: for code that we wrote, and for tests.
std::unique_ptr<Compiler> make_in_process_compiler(const CacheOptions& cache = {});

// What a process of the pool runs. Returns when its parent hangs up.
void serve_compiles(Channel& channel);

}  // namespace stoker
