#include "spec/function_process.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kUsualSeconds = 60;
// Python counts its processor time, and reports the line. Our clock is for a function that is stuck outside
// the interpreter, and leaves room for a busy machine.
constexpr int64_t kClockFactor = 3;
constexpr int64_t kGraceSeconds = 10;
constexpr int64_t kCellBytes = 16;

}  // namespace

FunctionProcess::FunctionProcess(const Graph& graph)
    : graph_(graph),
      function_(graph.untraced.value_or(Untraced())),
      seconds_(seconds_from_variable("STOKER_REFERENCE_SECONDS", kUsualSeconds)) {
  require_size_for_numpy(graph);
}

std::variant<Message, FunctionProcess::Refusal> FunctionProcess::run(Message inputs, uint64_t seed,
                                                                     bool is_standard) {
  const Instant deadline = deadline_after(static_cast<double>(kClockFactor * seconds_ + kGraceSeconds));
  if (!folder_) folder_ = std::make_unique<TracerFolder>();
  if (!process_) {
    process_ = std::make_unique<ChildProcess>(folder_->command({function_.path, "serve"}));
    Json request = parse_json(function_.request);
    request["seconds"] = seconds_;
    process_->channel().send({dump_json(request)}, deadline);
  }
  inputs.insert(inputs.begin(), dump_json({{"seed", seed}, {"is_standard", is_standard}}));
  std::optional<Message> answer;
  if (process_->channel().send(inputs, deadline)) answer = process_->channel().receive(deadline);
  if (!answer || answer->empty()) {
    const std::unique_ptr<ChildProcess> lost = std::move(process_);
    const std::string cause =
        now() >= deadline
            ? "its runs have not ended in time; use smaller dims, or raise STOKER_REFERENCE_SECONDS"
            : "Python ended while it ran the spec: " + lost->stop().describe();
    return Refusal{printable(fmt::format("{}:1: {}", function_.path, cause))};
  }
  if (!answer->front().empty()) return Refusal{printable(answer->front())};

  answer->erase(answer->begin());
  const auto fits = [](const std::string& cells, const Tensor& output) {
    return std::ssize(cells) == output.count() * kCellBytes;
  };
  if (!std::ranges::equal(*answer, graph_.outputs, fits))
    throw UserError(fmt::format("{}:1: the spec's shapes change from run to run", function_.path));
  return *std::move(answer);
}

void require_size_for_numpy(const Graph& graph) {
  // In float64, with the runs' temporaries and the messages, this takes some 10 GB.
  constexpr int64_t kMostElements = int64_t{1} << 27;
  double elements = 0;
  for (const std::vector<Tensor>* tensors : {&graph.inputs, &graph.outputs})
    for (const Tensor& tensor : *tensors) elements += static_cast<double>(tensor.count());
  if (elements > kMostElements)
    throw UserError(
        fmt::format("the tensors of {} have {} elements, and a spec that cannot be traced may have {}. Use "
                    "smaller dims (--set)",
                    graph.name, elements, kMostElements));
}

}  // namespace stoker
