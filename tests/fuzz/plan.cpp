#include <stdexcept>

#include "device/launch_limits.h"
#include "fuzz/targets.h"
#include "kernel/export.h"
#include "kernel/fixtures.h"
#include "kernel/plan_text.h"

namespace stoker {
namespace {

template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const UserError&) {
    return false;
  }
}

// The search stores every plan as it writes it, so a refusal here is a fault too.
void require_round_trip(const Plan& plan) {
  const std::string written = write_plan(plan, std::nullopt);
  if (write_plan(parse_kernel_file(written, "written.cu").plan, std::nullopt) != written)
    throw std::logic_error("this plan does not read back as it was written:\n" + written);
}

}  // namespace

bool fuzz_plan(std::string_view bytes) {
  claims_to_be_kernel_file(bytes);
  KernelFile file;
  if (!succeeds([&] { file = parse_kernel_file(bytes, "k.cu"); })) return false;
  require_round_trip(file.plan);

  const Graph graph = scale_graph();
  const DeviceInfo card = usual_card("sm_90a");
  succeeds([&] {
    const Constants constants = constants_of(file, graph, card.sm_count);
    require_conditions(file, constants);
    find_launch_problem(resolve_plan(file, graph, constants), card, {});
    if (file.tuning)
      find_stale_host_code(bytes, file, graph);
    else
      export_tuned_file(file, graph, tuning_named("k"));
  });
  return true;
}

}  // namespace stoker
