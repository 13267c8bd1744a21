#pragma once

#include <memory>
#include <variant>

#include "device/cuda/operation.h"

namespace stoker::cuda {

// The functions of a loaded binary.
class Code {
 public:
  virtual ~Code() = default;

  // Checks the launch against its function, and does what must not happen while the stream is captured.
  virtual std::optional<Fault> prepare(const Launch& launch) = 0;

  // Puts a prepared launch into the context's stream.
  virtual std::optional<Fault> enqueue(const Launch& launch) = 0;
};

using LoadedCode = std::variant<std::unique_ptr<Code>, Fault>;

// A cubin or PTX. The context and the info must outlive it.
LoadedCode load_device_code(const Context& context, const DeviceInfo& info, const Binary& binary);

// A shared library that nvcc built around a tuned file's host code.
LoadedCode load_host_library(const Context& context, const Binary& binary);

}  // namespace stoker::cuda
