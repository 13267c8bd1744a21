#pragma once

// A plan's steps with addresses in the place of names, in the driver's types.

#include <array>
#include <string>
#include <variant>
#include <vector>

#include "device/cuda/context.h"
#include "device/device.h"

namespace stoker::cuda {

using Extents = std::array<unsigned, 3>;

struct Launch {
  std::string kernel;  // its name in the plan
  Extents grid{};
  Extents block{};
  std::optional<Extents> cluster;
  unsigned shared_bytes = 0;
  bool cooperative = false;
  bool overlap = false;
  std::vector<std::string> parameters;  // the bytes of each

  bool operator==(const Launch&) const = default;
};

struct Clear {
  CUdeviceptr address = 0;
  size_t bytes = 0;

  bool operator==(const Clear&) const = default;
};

using Operation = std::variant<Launch, Clear>;

// Equal results do equal work, so they can share a CUDA graph.
std::variant<std::vector<Operation>, Fault> bind_operations(const Context& context, const Launches& launches,
                                                            const Bindings& bindings);

// Puts the launch into the context's stream.
CUresult enqueue_launch(const Context& context, CUfunction function, const Launch& launch);

template <class Value>
std::string parameter_bytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace stoker::cuda
