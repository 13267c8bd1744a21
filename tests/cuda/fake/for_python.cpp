// Lets a test in Python set up the fake driver, and read what it was asked to do.

#include <fmt/format.h>

#include "driver.h"

namespace {

std::string hex(const std::string& bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

}  // namespace

extern "C" void fake_reset(int capability) {
  fake::reset();
  fake::state().cards.at(0).capability = capability;
}

// A Python literal, good until the next call.
extern "C" const char* fake_state() {
  const fake::State& state = fake::state();
  static std::string text;
  text = fmt::format("{{'pushed_contexts': {}, 'misuses': {}, 'timeline': '{}', 'kernels': [",
                     state.pushed_contexts, state.misuses.size(), fmt::join(state.timeline, " "));
  for (const fake::KernelRun& run : state.kernels) {
    text += fmt::format(
        "{{'grid': [{}], 'block': [{}], 'cluster': [{}], 'shared': {}, 'cooperative': {:d}, 'overlap': {:d}, "
        "'stream': {}, 'parameters': [",
        fmt::join(run.grid, ", "), fmt::join(run.block, ", "), fmt::join(run.cluster, ", "), run.shared_bytes,
        run.cooperative, run.overlap, reinterpret_cast<uintptr_t>(run.stream));
    for (const std::string& bytes : run.parameters) text += fmt::format("'{}', ", hex(bytes));
    text += "]}, ";
  }
  text += "], 'tensor_maps': [";
  for (const fake::TensorMap& map : state.tensor_maps)
    text += fmt::format(
        "{{'is_bf16': {:d}, 'address': {}, 'dims': [{}], 'strides': [{}], 'box': [{}], 'swizzles_64': {:d}, "
        "'promotes_256': {:d}}}, ",
        map.type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, map.address, fmt::join(map.dims, ", "),
        fmt::join(map.strides, ", "), fmt::join(map.box, ", "), map.swizzle == CU_TENSOR_MAP_SWIZZLE_64B,
        map.promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  text += "]}";
  return text.c_str();
}
