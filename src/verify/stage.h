#pragma once

#include "verify/cases.h"

namespace stoker {

// What varies between calls, so that a kernel cannot be right by the luck of one arrangement.
struct Arrangement {
  uint8_t poison = 0xff;  // in outputs, the workspace and the guard bands
  int64_t shift = 0;      // of each tensor from a 256-byte boundary
};

// The memory that a kernel is given: each tensor and the workspace between two guard bands.
class Stage {
 public:
  // Throws UserError if the device has no room.
  Stage(const Graph& graph, Machine& machine);

  // Makes `bindings` ready for a call; with no case, touches no memory. A fault if the workspace does not
  // fit.
  std::optional<Fault> set(const Case* inputs, int64_t workspace_bytes, const Arrangement& arrangement);

  const Bindings& bindings() const { return bindings_; }

  // After a call: the first thing that it did wrong, if any.
  std::optional<Fault> inspect(const Case& expected);

 private:
  std::optional<Fault> inspect_guards(const std::string& name, Region region);
  std::optional<Fault> inspect_input(const Tensor& input, Region original);
  std::optional<Fault> inspect_output(const Tensor& output, const Expected& expected, uint64_t key);
  Fault describe_element(const Tensor& output, const Expected& expected, uint64_t key,
                         const rules::Tally& seen);

  const Graph& graph_;
  Machine& machine_;
  std::map<std::string, std::unique_ptr<Allocation>> memory_;
  Bindings bindings_;
  uint8_t poison_ = 0;
};

}  // namespace stoker
