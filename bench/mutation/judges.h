#pragma once

// The two checks that are compared, on the emulator. All kernels for one graph share its references.

#include <memory>

#include "verify/checker.h"

namespace stoker::mutation {

// What the usual check makes of a kernel.
enum class Usual : uint8_t {
  Passes,
  Refuses,
  Stopped,  // by an access out of range or to unset memory, which a GPU may or may not show
};

struct UsualResult {
  Usual usual = Usual::Passes;
  double squares = 0;  // of its errors, if every trial ran to its end
};

class Judges {
 public:
  // The graph must outlive it.
  explicit Judges(const Graph& graph);

  const DeviceInfo& device() const { return strict_->info(); }

  // As `stoker check` does.
  Verdict check(const Program& program, uint64_t seed);

  // Five standard normal trials, and allclose at 1e-2, or at 1e-4 for an f32 output. As on a GPU, races go
  // unseen, and each tensor has slack behind it. Fresh memory holds zeros.
  UsualResult check_as_usual(const Program& program);

 private:
  bool is_close(const Case& trial, const Bindings& bindings, double& squares) const;

  const Graph& graph_;
  std::unique_ptr<Device> strict_;
  std::unique_ptr<Device> lax_;
  std::unique_ptr<Machine> machine_;
  Checker checker_;
};

}  // namespace stoker::mutation
