#pragma once

// Checks kernel files on the emulator, in this process. Link stoker_test_judge.
//
//   Judge judge(trace_text("def f(x: 'f32[9]') -> 'f32[9]': return -x"));
//   const Verdict verdict = judge.check(kernel_text);
//   EXPECT_TRUE(verdict.passed()) << verdict;

#include <memory>
#include <ostream>

#include "device/device.h"
#include "support/specs.h"
#include "worker/evaluator.h"

namespace stoker {

// Kernels checked by one Judge share their references.
class Judge {
 public:
  explicit Judge(Graph graph, const DeviceInfo& card = usual_card("sm_90a"));

  const Graph& graph() const { return graph_; }
  Evaluator& evaluator() { return *evaluator_; }

  // A Verdict says why it cannot run.
  std::variant<Program, Verdict> build(const KernelFile& file);

  Verdict check(const KernelFile& file, Depth depth = Depth::Full, uint64_t seed = 1);
  Verdict check(std::string_view kernel_text, Depth depth = Depth::Full, uint64_t seed = 1);

 private:
  Graph graph_;
  std::unique_ptr<Compiler> compiler_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Evaluator> evaluator_;
};

// "pass", or "fail mismatch: " and the detail.
inline std::ostream& operator<<(std::ostream& stream, const Verdict& verdict) {
  stream << (verdict.passed() ? "pass" : verdict.outcome == Outcome::Fail ? "fail" : "unknown");
  if (verdict.reason) stream << ' ' << reason_name(*verdict.reason) << ": " << verdict.detail;
  return stream;
}

}  // namespace stoker
