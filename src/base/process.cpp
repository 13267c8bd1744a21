#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <limits>
#include <thread>

#include "base/process_group.h"

namespace stoker {
namespace {

constexpr off_t kErrorTailBytes = 1 << 16;

// A file in memory. Unlike a pipe, it never blocks a child that we are not listening to.
Descriptor memory_file() { return checked_descriptor(memfd_create("stoker", MFD_CLOEXEC)); }

std::string tail_of(const Descriptor& file, off_t limit) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  std::string text(std::min(size, limit), '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), size - static_cast<off_t>(text.size()));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

}  // namespace

std::string Exit::describe() const {
  return signal != 0 ? fmt::format("signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exit code {}", code);
}

ChildProcess::ChildProcess(const Command& command) : errors_(memory_file()) {
  Pipe to_child = make_pipe();
  Pipe from_child = make_pipe();
  group_ = std::make_unique<ProcessGroup>(command, to_child.read_end, from_child.write_end, errors_);
  fcntl(to_child.write_end.get(), F_SETFL, O_NONBLOCK);
  channel_ = Channel(std::move(from_child.read_end), std::move(to_child.write_end));
}

ChildProcess::~ChildProcess() = default;

Exit ChildProcess::stop() { return group_->kill(); }

// The child may be a shell that ends at once. The channel ends when the last of its commands has.
Exit ChildProcess::stop_gently(Instant deadline) {
  group_->ask_to_end();
  while (channel_.await_frame(deadline) && channel_.receive(deadline)) {
  }
  return stop();
}

std::string ChildProcess::error_output() const { return tail_of(errors_, kErrorTailBytes); }

void ChildProcess::forget_error_output() {
  if (lseek(errors_.get(), 0, SEEK_CUR) > 0 && ftruncate(errors_.get(), 0) == 0)
    lseek(errors_.get(), 0, SEEK_SET);
}

Finished run_process(const Command& command, std::string_view input, Instant deadline) {
  const Descriptor input_file = memory_file();
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  if (pwrite(input_file.get(), input.data(), input.size(), 0) != static_cast<ssize_t>(input.size()))
    checked_descriptor(-1);
  ProcessGroup group(command, input_file, output, errors);

  Finished finished;
  while (!group.has_ended() && !finished.timed_out) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    finished.timed_out = now() >= deadline;
    // A program that prints for ever must not fill memory.
    if (lseek(errors.get(), 0, SEEK_CUR) > 1024 * kErrorTailBytes) lseek(errors.get(), 0, SEEK_SET);
  }
  finished.exit = group.kill();
  finished.output = tail_of(output, std::numeric_limits<int>::max());
  finished.error_output = tail_of(errors, kErrorTailBytes);
  return finished;
}

}  // namespace stoker
