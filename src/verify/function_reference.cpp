#include "verify/function_reference.h"

#include <algorithm>
#include <cstring>

namespace stoker {
namespace {

constexpr int64_t kCellBytes = sizeof(rules::Cell);
constexpr int64_t kMostCellsAtOnce = int64_t{1} << 22;

}  // namespace

FunctionReference::FunctionReference(const Graph& graph, Machine& machine)
    : graph_(graph), machine_(machine), function_(graph) {
  const int64_t longest = std::ranges::max(graph.outputs, {}, &Tensor::count).count();
  scratch_ = machine.require(std::min(longest, kMostCellsAtOnce) * kCellBytes, "the reference");
}

std::string FunctionReference::widened(const Tensor& input, Region region) const {
  std::vector<uint64_t> stored(rules::rounded_up_ratio(region.bytes, sizeof(uint64_t)));
  machine_.device().read(region, stored.data());
  const rules::Source source{reinterpret_cast<uint64_t>(stored.data()), format_of(input.dtype)};
  const int64_t count = input.count();
  std::string wide(count * sizeof(double), '\0');
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = rules::bits_of(rules::load(source, i).v);
    std::memcpy(wide.data() + i * sizeof bits, &bits, sizeof bits);
  }
  return wide;
}

std::optional<std::string> FunctionReference::evaluate(const std::vector<Region>& inputs, uint64_t seed,
                                                       bool is_standard, const OutputSink& sink) {
  Message arrays;
  for (size_t k = 0; k < inputs.size(); ++k) arrays.push_back(widened(graph_.inputs[k], inputs[k]));
  const auto answer = function_.run(std::move(arrays), seed, is_standard);
  if (const auto* refusal = std::get_if<FunctionProcess::Refusal>(&answer)) return refusal->cause;

  const uint64_t address = scratch_->region().address;
  for (size_t k = 0; k < graph_.outputs.size(); ++k) {
    const std::string& cells = std::get<Message>(answer)[k];
    const int64_t count = graph_.outputs[k].count();
    for (int64_t begin = 0; begin < count; begin += kMostCellsAtOnce) {
      const Window window{begin, std::min(begin + kMostCellsAtOnce, count)};
      machine_.device().write({address, window.count() * kCellBytes}, cells.data() + begin * kCellBytes);
      sink(k, window, {.source = {.address = address}, .first = begin});
    }
  }
  // Leave no answer where a kernel could read it.
  machine_.device().fill(scratch_->region(), 0);
  return std::nullopt;
}

}  // namespace stoker
