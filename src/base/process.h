#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/channel.h"
#include "base/clock.h"

namespace stoker {

// No shell reads it. The child inherits no variable whose name ends in API_KEY.
struct Command {
  std::vector<std::string> arguments;              // the first is the program, looked up on $PATH
  std::map<std::string, std::string> environment;  // set on top of ours
};

struct Exit {
  int code = 0;    // meaningful where signal is 0
  int signal = 0;  // the signal that ended the process

  bool ok() const { return code == 0 && signal == 0; }
  std::string describe() const;
};

class ProcessGroup;

// A child that we speak to over its standard input and output. It has a process group of its own, so Ctrl-C
// reaches only us; the group is killed with this object, and does not outlive this process.
class ChildProcess {
 public:
  // Throws EnvironmentError if the program cannot be started.
  explicit ChildProcess(const Command& command);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  Channel& channel() { return channel_; }

  // Kills the child if it still runs, and says how it ended.
  Exit stop();

  // The same, after SIGTERM and until the deadline to act on it.
  Exit stop_gently(Instant deadline);

  // The end of what it has written to standard error. All of that takes memory until it is forgotten.
  std::string error_output() const;
  void forget_error_output();

 private:
  Channel channel_;
  Descriptor errors_;
  std::unique_ptr<ProcessGroup> group_;
};

struct Finished {
  Exit exit;
  bool timed_out = false;
  std::string output;
  std::string error_output;  // its end, if it was long
};

// Runs a program to its end or to the deadline. Throws EnvironmentError if it cannot be started.
Finished run_process(const Command& command, std::string_view input, Instant deadline);

}  // namespace stoker
