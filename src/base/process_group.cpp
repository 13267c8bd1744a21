#include "base/process_group.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace stoker {
namespace {

// The first pause lets a child tidy up once its own input has ended; the second lets srun cancel its job.
// PR_SET_PDEATHSIG would reach no grandchild, and would fire when the spawning *thread* ends.
constexpr const char* kLeaderScript =
    "trap '' HUP TERM TTIN TTOU; read -r _; sleep 0.1; kill -TERM 0; sleep 0.6; kill -KILL 0";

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

// A `group` of 0 makes a new one.
pid_t spawn(const Command& command, pid_t group, const Descriptor& input, const Descriptor& output,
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
  posix_spawnattr_setpgroup(&attributes, group);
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

Exit reap(pid_t id) {
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
}

}  // namespace

ProcessGroup::ProcessGroup(const Command& command, const Descriptor& input, const Descriptor& output,
                           const Descriptor& errors) {
  Pipe lifeline = make_pipe();
  const Descriptor nowhere = checked_descriptor(open("/dev/null", O_WRONLY | O_CLOEXEC));
  leader_ = spawn({{"/bin/sh", "-c", kLeaderScript}, {{"PATH", "/usr/bin:/bin"}}}, 0, lifeline.read_end,
                  nowhere, nowhere);
  lifeline_ = std::move(lifeline.write_end);
  try {
    child_ = spawn(command, leader_, input, output, errors);
  } catch (...) {
    kill();
    throw;
  }
}

bool ProcessGroup::has_ended() const {
  siginfo_t info{};
  return child_ == 0 || waitid(P_PID, child_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void ProcessGroup::ask_to_end() const {
  if (leader_ != 0) ::kill(-leader_, SIGTERM);
}

// Neither is reaped before its kill, so their ids cannot yet belong to other processes.
Exit ProcessGroup::kill() {
  if (leader_ != 0) {
    ::kill(-leader_, SIGKILL);
    reap(std::exchange(leader_, 0));
  }
  if (child_ != 0) {
    ::kill(-child_, SIGKILL);  // it may have made a group of its own, as `timeout` does
    exit_ = reap(std::exchange(child_, 0));
  }
  return exit_;
}

Pipe make_pipe() {
  std::array<int, 2> ends{-1, -1};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) checked_descriptor(-1);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor checked_descriptor(int number) {
  if (number < 0) throw EnvironmentError(fmt::format("cannot start a process: {}", std::strerror(errno)));
  return Descriptor(number);
}

}  // namespace stoker
