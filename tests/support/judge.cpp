#include "support/judge.h"

#include "compile/compilers.h"
#include "device/emulator/emulator.h"
#include "worker/build_program.h"
#include "worker/local_evaluator.h"

namespace stoker {

Judge::Judge(Graph graph, const DeviceInfo& card)
    : graph_(std::move(graph)),
      compiler_(make_in_process_compiler()),
      device_(make_emulator(card)),
      evaluator_(make_local_evaluator(graph_, *device_, *compiler_)) {}

std::variant<Program, Verdict> Judge::build(const KernelFile& file) {
  return build_program(file, graph_, device_->info(), *compiler_);
}

Verdict Judge::check(const KernelFile& file, Depth depth, uint64_t seed) {
  const std::variant<Program, Verdict> built = build(file);
  if (const auto* refusal = std::get_if<Verdict>(&built)) return *refusal;
  return evaluator_->check(std::get<Program>(built), depth, seed);
}

Verdict Judge::check(std::string_view kernel_text, Depth depth, uint64_t seed) {
  return check(parse_kernel_file(kernel_text, "kernel.cu"), depth, seed);
}

}  // namespace stoker
