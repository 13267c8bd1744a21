#include "worker/build_program.h"

#include "device/launch_limits.h"

namespace stoker {

std::variant<Program, Verdict> build_program(const KernelFile& file, const Graph& graph,
                                             const DeviceInfo& device, Compiler& compiler) {
  const Constants constants = constants_of(file, graph, device.sm_count);
  require_conditions(file, constants);
  Launches launches = resolve_plan(file, graph, constants);
  const auto refusal = [&](const LaunchProblem& problem) {
    return Verdict{Outcome::Fail, Reason::LaunchError,
                   error_at(file.origin, problem.line, problem.cause).what()};
  };
  if (const auto problem = find_launch_problem(launches, device, {})) return refusal(*problem);

  Compiled compiled =
      compiler.compile({file, constants, device.arch, device.emulated ? CodeKind::Ptx : CodeKind::Cubin});
  if (!compiled.binary)
    return Verdict{compiled.gave_up ? Outcome::Unknown : Outcome::Fail, Reason::CompileError, compiled.log};
  if (const auto problem = find_launch_problem(launches, device, compiled.resources))
    return refusal(*problem);
  return Program{std::move(launches), *std::move(compiled.binary)};
}

}  // namespace stoker
