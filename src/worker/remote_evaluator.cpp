#include "worker/remote_evaluator.h"

#include "base/error.h"

namespace stoker {
namespace {

class RemoteEvaluator final : public Evaluator {
 public:
  RemoteEvaluator(std::shared_ptr<Connection> connection, std::string graph_json)
      : connection_(std::move(connection)),
        graph_json_(std::make_shared<const std::string>(std::move(graph_json))) {}

  const DeviceInfo& device() const override { return connection_->ready().device; }

  Verdict check(const Program& program, Depth depth, uint64_t seed) override {
    return std::get<Verdict>(connection_->ask(graph_json_, protocol::Check{program, depth, seed}).answer);
  }

  std::vector<Timing> time(const std::vector<const Program*>& programs,
                           const TimingOptions& options) override {
    protocol::Time request{.options = options};
    for (const Program* program : programs) request.programs.push_back(*program);
    protocol::Reply reply = connection_->ask(graph_json_, request);
    if (const auto* lost = std::get_if<Verdict>(&reply.answer))
      return {programs.size(), Timing{.verdict = *lost, .measured = !device().emulated}};

    auto timings = std::get<std::vector<Timing>>(std::move(reply.answer));
    if (timings.size() != programs.size()) throw InternalError("a worker timed another number of kernels");
    if (reply.last) time_bystanders(programs, options, timings);
    return timings;
  }

  std::vector<StepProfile> profile(const Program& program, bool with_counters) override {
    protocol::Reply reply = connection_->ask(graph_json_, protocol::Profile{program, with_counters});
    auto* steps = std::get_if<std::vector<StepProfile>>(&reply.answer);
    return steps == nullptr ? std::vector<StepProfile>() : std::move(*steps);
  }

 private:
  // A kernel that ruins the device takes with it the samples of those that were timed beside it.
  void time_bystanders(const std::vector<const Program*>& programs, const TimingOptions& options,
                       std::vector<Timing>& timings) {
    std::vector<const Program*> bystanders;
    std::vector<Timing*> places;
    for (size_t i = 0; i < programs.size(); ++i) {
      if (timings[i].verdict.outcome == Outcome::Fail) continue;
      bystanders.push_back(programs[i]);
      places.push_back(&timings[i]);
    }
    if (bystanders.empty() || bystanders.size() == programs.size()) return;
    const std::vector<Timing> again = time(bystanders, options);
    for (size_t i = 0; i < again.size(); ++i) *places[i] = again[i];
  }

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<const std::string> graph_json_;
};

}  // namespace

std::unique_ptr<Evaluator> make_remote_evaluator(std::shared_ptr<Connection> connection,
                                                 std::string graph_json) {
  return std::make_unique<RemoteEvaluator>(std::move(connection), std::move(graph_json));
}

}  // namespace stoker
