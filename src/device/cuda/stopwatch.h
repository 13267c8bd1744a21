#pragma once

#include <cstdint>
#include <variant>

#include "base/clock.h"
#include "device/cuda/context.h"

namespace stoker::cuda {

// Times one replay of a CUDA graph between two events, with an empty L2 and a warm clock.
class Stopwatch {
 public:
  Stopwatch(Context& context, int64_t l2_bytes);

  // In microseconds.
  std::variant<double, Fault> time(CUgraphExec graph, double timeout_seconds);

 private:
  void warm_clock();
  void enqueue_flush();
  void open_gate();

  Context& context_;
  const Driver& driver_;
  size_t buffer_bytes_;
  Owned<CUdeviceptr> buffer_;
  Owned<CUmodule> module_;
  CUfunction flush_ = nullptr;
  Owned<void*> gate_;  // in host memory; see flush.ptx
  CUdeviceptr gate_on_device_ = 0;
  uint32_t ticket_ = 0;
  Owned<CUevent> start_;
  Owned<CUevent> stop_;
  Instant warm_until_;
};

}  // namespace stoker::cuda
