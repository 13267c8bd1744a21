#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "device/cuda/driver.h"
#include "device/fault.h"

namespace stoker::cuda {

// This process's hold on one GPU, with the stream that all work goes through. It is current in the thread
// that made it.
class Context {
 public:
  Context(Driver driver, CUdevice device);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Driver& driver() const { return driver_; }
  CUstream stream() const { return stream_; }

  // False after a kernel has crashed or hung. Only a new process can use the GPU then.
  bool usable() const { return usable_; }

  // Throws EnvironmentError unless usable. Most calls would wait for ever behind a hung kernel.
  void require_usable() const;

  // For a call whose failure is the kernel's fault. `subject` opens the fault's detail.
  std::optional<Fault> refusal(CUresult result, std::string_view subject) const;

  // Waits for all the work in the stream.
  std::optional<Fault> finish(double timeout_seconds);

 private:
  Driver driver_;
  CUdevice device_;
  CUstream stream_ = nullptr;
  bool usable_ = true;
};

// Owns a handle of the driver's. In a context that is no longer usable, it is left to the end of the process.
template <class Handle>
class Owned {
 public:
  using Destroy = CUresult (*)(Handle);

  Owned(const Context& context, Destroy destroy) : context_(&context), destroy_(destroy) {}
  Owned(Owned&& other) noexcept
      : context_(other.context_), destroy_(other.destroy_), handle_(std::exchange(other.handle_, {})) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (handle_ != Handle{} && context_->usable()) destroy_(handle_);
  }

  Handle get() const { return handle_; }

  // For the call that makes the handle.
  Handle* out() { return &handle_; }

 private:
  const Context* context_;
  Destroy destroy_;
  Handle handle_{};
};

}  // namespace stoker::cuda
