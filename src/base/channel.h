#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/descriptor.h"

namespace stoker {

// Byte strings that travel together: by custom JSON first, then any binary payloads.
using Message = std::vector<std::string>;

// Framed messages over a pair of descriptors.
class Channel {
 public:
  Channel() = default;
  Channel(Descriptor input, Descriptor output);

  // For a child that serves its parent. What it prints afterwards goes to standard error instead, so that
  // a library's or a kernel's printf cannot corrupt a frame.
  static Channel take_standard_streams();

  // False if the other side has gone or the deadline passed.
  bool send(const Message& message, Instant deadline = Instant::max());

  // Nothing if the other side has gone, sent something that is not a frame, or the deadline passed.
  // The channel is of no use after that.
  std::optional<Message> receive(Instant deadline = Instant::max());

  // Passes over what is not a frame, such as a login banner. False if the deadline comes first, which does
  // no harm; true once a frame has begun, or receive is sure to fail.
  bool await_frame(Instant deadline);

 private:
  bool read_exactly(void* data, size_t size, Instant deadline);

  Descriptor input_;
  Descriptor output_;
  uint64_t last_bytes_ = 0;  // that await_frame has read
  size_t skipped_bytes_ = 0;
};

// The time left, as poll() takes it: at least 0, and at most a minute so that it fits.
int poll_timeout_ms(Instant deadline);

// write(), except that a closed pipe gives EPIPE and no signal.
ssize_t write_without_signal(int descriptor, const char* data, size_t size);

}  // namespace stoker
