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

  // Only a GPU has these.
  std::function<std::string(const protocol::Hello&)> name_card = [](const protocol::Hello&) { return ""; };
  std::function<int(const std::string& card)> count_other_programs = [](const std::string&) { return 0; };

  // Starts another such worker, with a last argument for its `replay`. ncu reads the counters of that one.
  std::vector<std::string> replay_command;
  Path replay;  // if set, the requests are in this file, and get no replies
};

// Answers requests over standard input and output. Ends the process when the other side leaves or the device
// is lost, without the destructors, which could wait for ever behind a hung kernel.
[[noreturn]] void serve(const Backend& backend);

// The same, with the real checker as its evaluator.
[[noreturn]] void serve_device(Backend backend);

}  // namespace stoker
