#pragma once

#include <csignal>

namespace stoker {

// While it lives, Ctrl-C, SIGTERM and the loss of the terminal do not end the process, but can be waited for.
// Make it before any thread is started.
class Interrupts {
 public:
  Interrupts();
  ~Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;

  // Whether one came within that time, which is under a second.
  bool wait(double seconds) const;

 private:
  sigset_t signals_{};
  sigset_t blocked_before_{};
};

}  // namespace stoker
