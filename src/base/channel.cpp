#include "base/channel.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

namespace stoker {
namespace {

constexpr uint64_t kFrameMark = 0x0172656b6f7473;  // "stoker", then the framing's version
constexpr size_t kMaxSkippedBytes = 1 << 20;
constexpr uint64_t kMaxParts = 1 << 16;
constexpr uint64_t kMaxPartBytes = uint64_t{1} << 32;

bool wait_until_ready(int descriptor, short event, Instant deadline) {
  pollfd entry{descriptor, event, 0};
  while (descriptor >= 0) {
    const int ready = poll(&entry, 1, poll_timeout_ms(deadline));
    if (ready > 0) return true;
    if ((ready < 0 && errno != EINTR) || now() >= deadline) break;
  }
  return false;
}

void append_word(std::string& frame, uint64_t word) {
  frame.append(reinterpret_cast<const char*>(&word), sizeof word);
}

}  // namespace

int poll_timeout_ms(Instant deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now()).count();
  return static_cast<int>(std::clamp<int64_t>(left, 0, 60'000));
}

ssize_t write_without_signal(int descriptor, const char* data, size_t size) {
  sigset_t pipe_signal;
  sigset_t before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  const ssize_t count = write(descriptor, data, size);
  const int cause = errno;
  const timespec no_wait{};
  sigtimedwait(&pipe_signal, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = cause;
  return count;
}

Channel::Channel(Descriptor input, Descriptor output)
    : input_(std::move(input)), output_(std::move(output)) {}

Channel Channel::take_standard_streams() {
  Channel channel(Descriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)),
                  Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  return channel;
}

bool Channel::send(const Message& message, Instant deadline) {
  std::string frame;
  append_word(frame, kFrameMark);
  append_word(frame, message.size());
  for (const std::string& part : message) {
    append_word(frame, part.size());
    frame += part;
  }
  for (size_t sent = 0; sent < frame.size();) {
    if (!wait_until_ready(output_.get(), POLLOUT, deadline)) return false;
    const ssize_t count = write_without_signal(output_.get(), frame.data() + sent, frame.size() - sent);
    if (count >= 0)
      sent += count;
    else if (errno != EINTR && errno != EAGAIN)
      return false;
  }
  return true;
}

std::optional<Message> Channel::receive(Instant deadline) {
  uint64_t word = std::exchange(last_bytes_, 0);
  const auto read_word = [&] { return read_exactly(&word, sizeof word, deadline); };
  if (word != kFrameMark && (!read_word() || word != kFrameMark)) return std::nullopt;
  skipped_bytes_ = 0;
  if (!read_word() || word > kMaxParts) return std::nullopt;
  Message message(word);
  for (std::string& part : message) {
    if (!read_word() || word > kMaxPartBytes) return std::nullopt;
    part.resize(word);
    if (!read_exactly(part.data(), part.size(), deadline)) return std::nullopt;
  }
  return message;
}

bool Channel::await_frame(Instant deadline) {
  for (; last_bytes_ != kFrameMark && skipped_bytes_ < kMaxSkippedBytes; ++skipped_bytes_) {
    if (!wait_until_ready(input_.get(), POLLIN, deadline)) return now() < deadline;
    uint8_t byte = 0;
    if (!read_exactly(&byte, 1, deadline)) break;
    last_bytes_ = last_bytes_ >> 8 | uint64_t{byte} << 56;
  }
  return true;
}

bool Channel::read_exactly(void* data, size_t size, Instant deadline) {
  for (size_t got = 0; got < size;) {
    if (!wait_until_ready(input_.get(), POLLIN, deadline)) return false;
    const ssize_t count = read(input_.get(), static_cast<char*>(data) + got, size - got);
    if (count > 0)
      got += count;
    else if (count == 0 || (errno != EINTR && errno != EAGAIN))
      return false;
  }
  return true;
}

}  // namespace stoker
