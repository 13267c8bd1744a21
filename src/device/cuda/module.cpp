#include "device/cuda/module.h"

namespace stoker::cuda {
namespace {

// Timing rotates among a few sets of buffers.
constexpr size_t kMaxGraphs = 16;

}  // namespace

GraphModule::GraphModule(const Context& context, std::unique_ptr<Code> code)
    : context_(context), code_(std::move(code)) {}

std::variant<CUgraphExec, Fault> GraphModule::graph_of(const Call& call, int64_t frees) {
  auto bound = bind_operations(context_, call.launches, call.bindings);
  if (const auto* fault = std::get_if<Fault>(&bound)) return *fault;
  Entry wanted{std::get<std::vector<Operation>>(std::move(bound)),
               {context_, context_.driver().cuGraphExecDestroy}};

  if (std::exchange(frees_, frees) != frees) entries_.clear();
  for (const Entry& entry : entries_)
    if (entry.operations == wanted.operations) return entry.graph.get();

  if (auto fault = instantiate(wanted)) return *fault;
  if (entries_.size() == kMaxGraphs) entries_.pop_front();
  return entries_.emplace_back(std::move(wanted)).graph.get();
}

std::optional<Fault> GraphModule::instantiate(Entry& entry) {
  for (const Operation& operation : entry.operations)
    if (const auto* launch = std::get_if<Launch>(&operation))
      if (auto fault = code_->prepare(*launch)) return fault;

  const Driver& driver = context_.driver();
  // Relaxed, since the CUDA runtime in nvcc's builds loads each kernel at its first launch.
  driver.require(driver.cuStreamBeginCapture(context_.stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
                 "record a CUDA graph");
  std::optional<Fault> refused = enqueue(entry.operations);
  // Also after a refusal: nothing else takes the stream out of capture.
  Owned<CUgraph> graph(context_, driver.cuGraphDestroy);
  CUresult result = driver.cuStreamEndCapture(context_.stream(), graph.out());
  if (refused) return refused;

  if (result == CUDA_SUCCESS) result = driver.cuGraphInstantiateWithFlags(entry.graph.out(), graph.get(), 0);
  // Left to the first launch, the upload would be timed.
  if (result == CUDA_SUCCESS) result = driver.cuGraphUpload(entry.graph.get(), context_.stream());
  return context_.refusal(result, "the plan cannot be made a CUDA graph");
}

std::optional<Fault> GraphModule::enqueue(const std::vector<Operation>& operations) {
  for (const Operation& operation : operations) {
    const auto* clear = std::get_if<Clear>(&operation);
    auto fault = clear == nullptr ? code_->enqueue(std::get<Launch>(operation))
                                  : context_.refusal(context_.driver().cuMemsetD8Async(
                                                         clear->address, 0, clear->bytes, context_.stream()),
                                                     "a zero step");
    if (fault) return fault;
  }
  return std::nullopt;
}

}  // namespace stoker::cuda
