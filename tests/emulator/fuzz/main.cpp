// libFuzzer's entry: loads the text as PTX, and runs its kernel `probe0` if there is one.

#include "device/emulator/emulator.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace stoker;
  const std::unique_ptr<Device> device = make_emulator(usual_card("sm_90a"), {.threads = 1});
  const auto loaded = device->load({CodeKind::Ptx, std::string(data, data + size), {{"kernel", "probe0"}}});
  if (loaded.index() != 0) return 0;
  const std::unique_ptr<Allocation> memory = device->allocate(1 << 16);
  const Bindings bindings{{"workspace", {memory->region(), true, true}}};
  const PointerArgument pointer{"workspace"};
  const Launches launches{.steps = {KernelStep<int64_t>{.kernel = "kernel",
                                                        .grid = {1, 1, 1},
                                                        .block = {128, 1, 1},
                                                        .shared = 0,
                                                        .args = {pointer, pointer, pointer}}}};
  device->run({*std::get<0>(loaded), launches, bindings, 0.05});
  return 0;
}
