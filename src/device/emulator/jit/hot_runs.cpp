#include "device/emulator/jit/hot_runs.h"

namespace stoker::emulator {

namespace {

// A shorter one does not repay its call.
constexpr int kShortestRun = 3;

}  // namespace

HotRuns::HotRuns(const Kernel& kernel, uint32_t compile_after)
    : kernel_(kernel),
      compile_after_(compile_after),
      runs_(find_runs(kernel, compile_after == 0 ? 1 : kShortestRun)),
      entries_(kernel.ops.size()) {
  for (const Run run : runs_) entries_[run.begin].end = run.end;
}

// Runs that are nearly hot come along, as each module has a fixed cost. Other threads interpret meanwhile.
void HotRuns::compile() {
  const std::unique_lock lock(compiling_, std::try_to_lock);
  if (!lock) return;
  std::vector<Run> hot;
  for (const Run run : runs_)
    if (!entries_[run.begin].function && entries_[run.begin].visits >= compile_after_ / 2) hot.push_back(run);
  if (hot.empty()) return;
  NativeCode& code = code_ ? *code_ : code_.emplace();
  code.add(translate(kernel_, hot));
  for (const Run run : hot)
    entries_[run.begin].function =
        std::bit_cast<decltype(Compiled::function)>(code.address_of("run_" + std::to_string(run.begin)));
}

}  // namespace stoker::emulator
