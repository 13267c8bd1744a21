#include "device/cuda/context.h"

#include <fmt/core.h>

#include <thread>

#include "base/clock.h"
#include "base/error.h"

namespace stoker::cuda {
namespace {

// Waking from a sleep takes as long as a short kernel does, so waits spin at first.
constexpr double kSpinSeconds = 0.005;
constexpr std::chrono::microseconds kPollInterval{100};

// Errors that no kernel causes.
bool is_machine_error(CUresult result) {
  switch (result) {
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_INVALID_CONTEXT:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_OPERATING_SYSTEM:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return true;
    default: return false;
  }
}

Reason reason_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR: return Reason::OutOfBounds;
    case CUDA_ERROR_MISALIGNED_ADDRESS: return Reason::Misaligned;
    case CUDA_ERROR_LAUNCH_TIMEOUT: return Reason::Timeout;
    default: return Reason::LaunchError;
  }
}

}  // namespace

Context::Context(Driver driver, CUdevice device) : driver_(std::move(driver)), device_(device) {
  // The primary context is the one that the CUDA runtime uses, so nvcc's builds see our memory.
  CUcontext context = nullptr;
  driver_.require(driver_.cuDevicePrimaryCtxRetain(&context, device), "start using the GPU");
  driver_.require(driver_.cuCtxSetCurrent(context), "start using the GPU");
  driver_.require(driver_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "make a stream");
}

Context::~Context() {
  if (!usable_) return;
  driver_.cuStreamDestroy(stream_);
  driver_.cuDevicePrimaryCtxRelease(device_);
}

void Context::require_usable() const {
  if (!usable_) throw EnvironmentError("this process cannot use the GPU after a kernel has crashed or hung");
}

std::optional<Fault> Context::refusal(CUresult result, std::string_view subject) const {
  if (result == CUDA_SUCCESS) return std::nullopt;
  if (is_machine_error(result)) driver_.require(result, "use the GPU");
  return Fault{reason_of(result), fmt::format("{}: {}", subject, driver_.describe(result))};
}

std::optional<Fault> Context::finish(double timeout_seconds) {
  const Instant start = now();
  while (true) {
    // Read before the query, so that a process that was suspended in between does not blame the kernel.
    const double waited = seconds_since(start);
    const CUresult result = driver_.cuStreamQuery(stream_);
    if (result != CUDA_ERROR_NOT_READY) {
      usable_ = result == CUDA_SUCCESS;
      return refusal(result, "the GPU stopped the kernel");
    }
    if (waited > timeout_seconds) {
      usable_ = false;
      return Fault{Reason::Timeout, fmt::format("the kernel still ran after {:.3g} s", timeout_seconds)};
    }
    if (waited > kSpinSeconds) std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace stoker::cuda
