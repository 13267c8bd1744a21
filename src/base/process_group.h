#pragma once

#include "base/descriptor.h"
#include "base/process.h"

namespace stoker {

// A child and all that it starts. They end with this object, or within a second of this process, even after
// SIGKILL: the group's leader is a shell that waits for that.
class ProcessGroup {
 public:
  // Throws EnvironmentError if the program cannot be started.
  ProcessGroup(const Command& command, const Descriptor& input, const Descriptor& output,
               const Descriptor& errors);
  ~ProcessGroup() { kill(); }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;

  bool has_ended() const;

  // Sends SIGTERM, and does not wait.
  void ask_to_end() const;

  // Says how the child ended.
  Exit kill();

 private:
  Descriptor lifeline_;  // the leader reads the other end
  pid_t leader_ = 0;
  pid_t child_ = 0;
  Exit exit_;
};

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

// For a child's streams. Both throw EnvironmentError; the second if `number` is that of a failed call.
Pipe make_pipe();
Descriptor checked_descriptor(int number);

}  // namespace stoker
