#include "cli/interrupts.h"

#include <pthread.h>

#include <ctime>

namespace stoker {

Interrupts::Interrupts() {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  // A blocked signal is delivered even where it is ignored, which would undo nohup.
  struct sigaction hangup {};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&signals_, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals_, &blocked_before_);
}

Interrupts::~Interrupts() {
  while (wait(0)) {  // one that came too late to matter must not end the process now
  }
  pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

bool Interrupts::wait(double seconds) const {
  const timespec timeout{.tv_sec = 0, .tv_nsec = static_cast<long>(seconds * 1e9)};
  return sigtimedwait(&signals_, nullptr, &timeout) > 0;
}

}  // namespace stoker
