#pragma once

// How a command gets at a device. Kernels never run in the command's own process.

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "worker/evaluator.h"

namespace stoker {

enum class DeviceKind : uint8_t {
  Auto,  // the first GPU that runs the architecture, else the emulator
  Cpu,
  Cuda,
};

struct DeviceRequest {
  DeviceKind kind = DeviceKind::Auto;
  std::vector<int> indices;          // of the GPUs; none stands for the first
  std::string arch;                  // empty for the GPU's own, or sm_90a on the emulator
  int sm_count = 0;                  // emulator only; 0 for that of the architecture's usual card
  Path program = executable_path();  // `stoker`; `stoker-emulator` lies beside it
};

// Reads the values of --device (auto, cpu, cuda, cuda:0,1) and --arch (may be empty). Throws UserError.
DeviceRequest parse_device_request(std::string_view device, const std::string& arch);

class Connection;

// A process that holds one device. It is replaced when a kernel crashes or hangs it, and ends when the last
// copy of this handle and the last of its evaluators have gone.
class Worker {
 public:
  explicit Worker(std::shared_ptr<Connection> connection);

  // What to compile for: `device().arch`, `device().sm_count` and `code_kind()`.
  const DeviceInfo& device() const;
  CodeKind code_kind() const;

  // The GPU's UUID; empty for the emulator.
  const std::string& card() const;

  Connection& connection() const { return *connection_; }

  // Takes Spec::graph_json. If the tensors do not fit the device, this or a call on the evaluator throws
  // UserError. A worker serves one call at a time and keeps the references of one graph, so use its
  // evaluators one after another.
  std::unique_ptr<Evaluator> evaluator(std::string graph_json) const;

 private:
  std::shared_ptr<Connection> connection_;
};

// One worker for each device that the request names, so at least one. A GPU takes about half a second.
// Throws EnvironmentError with the cure. After a stop, this and any call on the workers throws Interrupted.
std::vector<Worker> start_workers(const DeviceRequest& request, const std::stop_token& stop = {});

// Throws UserError if the graph's inputs and outputs alone are too large for the device.
void require_room(const Graph& graph, const DeviceInfo& device);

// `stoker-emulator`, if it is installed beside `program`.
std::optional<Path> find_emulator(const Path& program = executable_path());

}  // namespace stoker
