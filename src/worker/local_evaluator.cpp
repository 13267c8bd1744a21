#include "worker/local_evaluator.h"

#include "verify/timer.h"

namespace stoker {
namespace {

class LocalEvaluator final : public Evaluator {
 public:
  LocalEvaluator(Graph graph, Device& device, Compiler& compiler)
      : graph_(std::move(graph)),
        machine_(device.info().emulated ? make_host_machine(device)
                                        : make_device_machine(graph_, device, compiler)),
        checker_(graph_, *machine_),
        timer_(graph_, checker_) {}

  const DeviceInfo& device() const override { return machine_->device().info(); }

  Verdict check(const Program& program, Depth depth, uint64_t seed) override {
    return checker_.check(program, depth, seed);
  }

  std::vector<Timing> time(const std::vector<const Program*>& programs,
                           const TimingOptions& options) override {
    if (!device().emulated) return timer_.measure(programs, options);
    std::vector<Timing> estimates;
    estimates.reserve(programs.size());
    for (const Program* program : programs) estimates.push_back(timer_.estimate(*program));
    return estimates;
  }

  std::vector<StepProfile> profile(const Program& program, bool /*with_counters*/) override {
    return timer_.time_steps(program);
  }

 private:
  Graph graph_;
  std::unique_ptr<Machine> machine_;
  Checker checker_;
  Timer timer_;
};

}  // namespace

std::unique_ptr<Evaluator> make_local_evaluator(const Graph& graph, Device& device, Compiler& compiler) {
  return std::make_unique<LocalEvaluator>(graph, device, compiler);
}

}  // namespace stoker
