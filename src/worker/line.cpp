#include "worker/line.h"

namespace stoker {

Line::Line()
    : channel_(Channel::take_standard_streams()),
      heart_([this](const std::stop_token& stop) { beat(stop); }) {}

std::optional<Message> Line::receive() {
  std::optional<Message> message = channel_.receive();
  busy_ = true;
  return message;
}

void Line::reply(const protocol::Reply& reply) {
  const std::scoped_lock lock(sending_);
  busy_ = false;
  send(encode(reply));
}

void Line::beat(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(protocol::kHeartbeatSeconds));
    const std::scoped_lock lock(sending_);
    if (busy_) send({});
  }
}

void Line::send(const Message& message) {
  if (!channel_.send(message)) _exit(1);
}

}  // namespace stoker
