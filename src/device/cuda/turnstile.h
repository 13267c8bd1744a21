#pragma once

#include <string>

#include "base/descriptor.h"

namespace stoker::cuda {

// Lets the stoker processes on one GPU use it one at a time, so that none times another's work. It rests on
// two lock files in the temporary folder. Where those cannot be had, nobody waits.
class Turnstile {
 public:
  // A holder that takes longer may be suspended. Nobody waits for it again until it has let go.
  static constexpr double kPatienceSeconds = 60;

  explicit Turnstile(const std::string& gpu_uuid, double patience_seconds = kPatienceSeconds);

  // Calls may nest; the GPU is free again after the outermost `leave`.
  void enter();
  void leave();

  bool is_outermost() const { return depth_ == 1; }

 private:
  Descriptor next_;  // held while waiting, so that the one who leaves cannot come straight back in
  Descriptor turn_;
  double patience_seconds_;
  bool gave_up_ = false;
  int depth_ = 0;
};

}  // namespace stoker::cuda
