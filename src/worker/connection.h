#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/process.h"
#include "worker/protocol.h"

namespace stoker {

// The device times each launch out by itself. These catch a worker that can no longer say so.
struct WorkerLimits {
  double silence_seconds = 60;    // frozen, or cut off
  double request_seconds = 1800;  // stuck; the slowest full check takes a few minutes
};

// The command's side of a worker: starts the process, and starts another when it has ended.
class Connection {
 public:
  // Throws what the worker throws when it takes hold of its device.
  Connection(Command command, protocol::Hello hello, WorkerLimits limits = {});

  const protocol::Ready& ready() const { return ready_; }

  // The reply to a request about a graph; the worker's exceptions are thrown here. Where the worker died or
  // hung, the answer is an unknown Verdict, whatever the request. Any number of threads may call at once.
  protocol::Reply ask(const std::shared_ptr<const std::string>& graph_json, const protocol::Request& request);

 private:
  protocol::Ready start();
  protocol::Reply exchange(const protocol::Request& request);
  [[noreturn]] void give_up(bool timed_out);

  Command command_;
  protocol::Hello hello_;
  WorkerLimits limits_;
  std::mutex asking_;
  std::unique_ptr<ChildProcess> process_;
  std::shared_ptr<const std::string> open_graph_;
  protocol::Ready ready_;
};

}  // namespace stoker
