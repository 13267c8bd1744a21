#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>

#include "worker/protocol.h"

namespace stoker {

// A worker's standard input and output. While a request is in hand, a thread sends heartbeats. The process
// ends if a send fails: across ssh, that is the only sign that the command has gone.
class Line {
 public:
  Line();

  // Nothing once the command has hung up.
  std::optional<Message> receive();

  void reply(const protocol::Reply& reply);

 private:
  void beat(const std::stop_token& stop);
  void send(const Message& message);

  Channel channel_;
  std::mutex sending_;
  std::atomic<bool> busy_ = false;
  std::jthread heart_;
};

}  // namespace stoker
