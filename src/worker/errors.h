#pragma once

#include "base/error.h"

namespace stoker {

// The worker's machine is at fault, so another worker may do better.
class WorkerError : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

// It has ended, or fallen silent.
class WorkerLost : public WorkerError {
 public:
  explicit WorkerLost(const std::string& cause, bool late = false) : WorkerError(cause), timed_out(late) {}
  bool timed_out;
};

// It is another version of stoker, or has another kind of device than the run. Trying again is of no use.
class UnfitWorker : public WorkerError {
 public:
  using WorkerError::WorkerError;
};

// A stop was requested while a call waited for a worker. It says nothing of the kernel.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace stoker
