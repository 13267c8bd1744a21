#pragma once

// The worker's side.

#include <functional>
#include <memory>

#include "device/device.h"
#include "worker/protocol.h"

namespace stoker {

// What a kind of worker is made of.
struct Backend {
  CodeKind code_kind = CodeKind::Cubin;
  std::function<std::unique_ptr<Device>(const protocol::Hello&)> make_device;
  std::function<std::unique_ptr<Evaluator>(const Graph&, Device&)> make_evaluator;  // both outlive it
};

// Answers requests over standard input and output. Ends the process when the other side leaves or the device
// is lost, without the destructors, which could wait for ever behind a hung kernel.
[[noreturn]] void serve(const Backend& backend);

// The same, with the real checker on the devices that `make_device` gives.
[[noreturn]] void serve_device(CodeKind code_kind, decltype(Backend::make_device) make_device);

}  // namespace stoker
