#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <limits>
#include <thread>

#include "base/error.h"

namespace stoker {
namespace {

constexpr off_t kErrorTailBytes = 1 << 16;

Descriptor checked(int number) {
  if (number < 0) throw EnvironmentError(fmt::format("cannot start a process: {}", std::strerror(errno)));
  return Descriptor(number);
}

// A file in memory. Unlike a pipe, it never blocks a child that we are not listening to.
Descriptor memory_file() { return checked(memfd_create("stoker", MFD_CLOEXEC)); }

std::string tail_of(const Descriptor& file, off_t limit) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  std::string text(std::min(size, limit), '\0');
  const ssize_t count = pread(file.get(), text.data(), text.size(), size - static_cast<off_t>(text.size()));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

Pipe make_pipe() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) checked(-1);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<std::string> child_environment(const Command& command) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!name.ends_with("API_KEY") && !command.environment.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : command.environment) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Command& command, const Descriptor& input, const Descriptor& output,
            const Descriptor& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = child_environment(command);
  pid_t id = 0;
  const int error = posix_spawnp(&id, arguments.at(0).c_str(), &actions, &attributes,
                                 c_strings(arguments).data(), c_strings(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw EnvironmentError(fmt::format("cannot start {}: {}", arguments[0], std::strerror(error)));
  return id;
}

// The child is not reaped before the kill, so its id cannot yet belong to another process.
Exit kill_and_reap(pid_t id) {
  kill(-id, SIGKILL);
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
}

bool has_ended(pid_t id) {
  siginfo_t info{};
  return waitid(P_PID, id, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

}  // namespace

std::string Exit::describe() const {
  return signal != 0 ? fmt::format("signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exit code {}", code);
}

ChildProcess::ChildProcess(const Command& command) : errors_(memory_file()) {
  Pipe to_child = make_pipe();
  Pipe from_child = make_pipe();
  id_ = spawn(command, to_child.read_end, from_child.write_end, errors_);
  fcntl(to_child.write_end.get(), F_SETFL, O_NONBLOCK);
  channel_ = Channel(std::move(from_child.read_end), std::move(to_child.write_end));
}

ChildProcess::~ChildProcess() { stop(); }

Exit ChildProcess::stop() {
  if (id_ != 0) exit_ = kill_and_reap(std::exchange(id_, 0));
  return exit_;
}

std::string ChildProcess::error_output() const { return tail_of(errors_, kErrorTailBytes); }

Finished run_process(const Command& command, std::string_view input, Instant deadline) {
  const Descriptor input_file = memory_file();
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  if (pwrite(input_file.get(), input.data(), input.size(), 0) != static_cast<ssize_t>(input.size()))
    checked(-1);
  const pid_t id = spawn(command, input_file, output, errors);

  Finished finished;
  while (!has_ended(id) && !finished.timed_out) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    finished.timed_out = now() >= deadline;
    // A program that prints for ever must not fill memory.
    if (lseek(errors.get(), 0, SEEK_CUR) > 1024 * kErrorTailBytes) lseek(errors.get(), 0, SEEK_SET);
  }
  finished.exit = kill_and_reap(id);
  finished.output = tail_of(output, std::numeric_limits<int>::max());
  finished.error_output = tail_of(errors, kErrorTailBytes);
  return finished;
}

void exit_with_parent() {
  // PR_SET_PDEATHSIG would fire when the parent's spawning *thread* ends.
  std::thread([parent = getppid()] {
    while (getppid() == parent) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    _exit(1);
  }).detach();
}

}  // namespace stoker
