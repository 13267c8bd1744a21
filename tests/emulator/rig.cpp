#include "emulator/rig.h"

#include <fmt/core.h>

#include "base/text.h"
#include "compile/compilers.h"

namespace stoker::test {
namespace {

// It launches each function that is declared as `__global__ void NAME(`.
KernelFile file_of(const std::string& code) {
  constexpr std::string_view kDeclaration = "__global__ void ";
  KernelFile file{.origin = "test.cu", .code = code};
  for (size_t at = code.find(kDeclaration); at != std::string::npos; at = code.find(kDeclaration, at)) {
    at += kDeclaration.size();
    file.plan.steps.emplace_back(KernelStep<Formula>{.kernel = code.substr(at, code.find('(', at) - at)});
  }
  return file;
}

Binary compiled(const std::string& code, const std::string& arch) {
  static const std::unique_ptr<Compiler> compiler = make_in_process_compiler();
  const Compiled result = compiler->compile({.file = file_of(code), .arch = arch, .kind = CodeKind::Ptx});
  if (!result.binary) throw std::runtime_error(result.log);
  return *result.binary;
}

std::string text_of(const Fault& fault) {
  return fmt::format("{}: {}", reason_name(fault.reason), fault.detail);
}

}  // namespace

Launch launch(const std::string& kernel, Shape grid, Shape block, const std::vector<std::string>& tensors) {
  grid.resize(3, 1);
  block.resize(3, 1);
  Launch step{.kernel = kernel, .grid = grid, .block = block, .shared = 0};
  for (const std::string& name : tensors) step.args.emplace_back(PointerArgument{name});
  return step;
}

Rig::Rig(const std::string& code, const EmulatorOptions& options, const std::string& arch)
    : device_(make_emulator(usual_card(arch), options)), module_(device_->load(compiled(code, arch))) {}

Region Rig::bind(const std::string& name, size_t bytes, bool writable) {
  const Region region = allocations_.emplace_back(device_->allocate(static_cast<int64_t>(bytes)))->region();
  bindings_[name] = {.region = region, .writable = writable, .defined = !writable};
  return region;
}

void Rig::output(const std::string& name, size_t bytes) { device_->fill(bind(name, bytes, true), 0xff); }

std::string Rig::run(const std::vector<Step<int64_t>>& steps, double timeout_seconds) {
  if (const Fault* fault = std::get_if<Fault>(&module_)) return text_of(*fault);
  const Launches launches{.steps = steps};
  const std::optional<Fault> fault =
      device_->run({*std::get<0>(module_), launches, bindings_, timeout_seconds});
  return fault ? text_of(*fault) : "pass";
}

std::variant<double, Fault> Rig::time(const std::vector<Step<int64_t>>& steps) {
  const Launches launches{.steps = steps};
  return device_->time({*std::get<0>(module_), launches, bindings_, 60});
}

testing::AssertionResult says(const std::string& text, std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts)
    if (text.find(part) == std::string::npos)
      return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
  return testing::AssertionSuccess();
}

}  // namespace stoker::test
