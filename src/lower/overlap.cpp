#include "lower/overlap.h"

#include <algorithm>

#include "base/text.h"
#include "lower/code/source.h"

namespace stoker::lowering {
namespace {

constexpr std::string_view kAwait = "${await}";

bool has_await(const Kernel& kernel) { return kernel.text.find(kAwait) != std::string::npos; }

void begin_with(Kernel& kernel, const std::string& statement) {
  if (kernel.text.find(statement) == std::string::npos)
    kernel.text = replace_all(kernel.text, "${arrays}", "${arrays}\n  " + statement);
}

// Its pointer to an output is restricted, so its loads could be moved before the wait.
bool reads_an_output(const Context& context, const Stage& stage) {
  return std::ranges::any_of(stage.reads, [&](NodeId node) {
    return std::ranges::count(context.outputs, context.arrays[node].name, &Array::name) > 0;
  });
}

}  // namespace

void overlap_launches(const Context& context, std::vector<Stage>& stages, const std::vector<bool>& tuned) {
  for (size_t i = stages.size(); i-- > 1 && can_overlap(context);) {
    Kernel& earlier = stages[i - 1].kernels.back();
    Kernel& later = stages[i].kernels.front();
    // Tuning could make a kernel load through the read-only cache, which does not wait either.
    if (!(has_await(later) || (has_await(earlier) && !tuned[i])) || reads_an_output(context, stages[i]))
      continue;
    if (!has_await(later)) begin_with(later, snippet("await_previous"));
    begin_with(earlier, snippet("release_next"));
    later.overlap = true;
  }
  for (Stage& stage : stages)
    for (Kernel& kernel : stage.kernels)
      kernel.text = fill(kernel.text, {{"await", kernel.overlap ? snippet("await_previous") : ""}});
}

}  // namespace stoker::lowering
