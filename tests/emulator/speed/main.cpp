// Prints how many million thread-instructions the emulator runs in a second of one core. Run it in the
// repository's root.

#include <fmt/core.h>

#include <ctime>

#include "base/files.h"
#include "emulator/rig.h"

namespace stoker::test {
namespace {

constexpr size_t kElements = 1 << 20;
constexpr int kRuns = 10;

// The time of compiling hot runs is included.
double rate(const std::string& code, const std::string& kernel, EmulatorOptions options) {
  int64_t executed = 0;
  options.threads = 1;
  options.executed = &executed;
  Rig rig(code, options);
  rig.input("x", std::vector<float>(kElements, 0.75F));
  rig.output("out", kElements * sizeof(float));
  const std::clock_t start = std::clock();
  for (int i = 0; i < kRuns; ++i)
    if (const std::string verdict = rig.run(launch(kernel, {1024}, {256}, {"x", "out"})); verdict != "pass")
      throw std::runtime_error(verdict);
  return static_cast<double>(executed) / 1e6 / (static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

}  // namespace
}  // namespace stoker::test

int main() {
  using stoker::test::rate;
  try {
    const std::string code = stoker::read_text_file("tests/emulator/speed/kernels.cu");
    fmt::print("| kernel | races off | races on | races on, no LLVM |\n|---|---|---|---|\n");
    for (const char* kernel : {"add_scalars", "softmax_rows", "tiled_matmul", "polynomial"})
      fmt::print("| `{}` | {:.0f} | {:.0f} | {:.0f} |\n", kernel, rate(code, kernel, {.detect_races = false}),
                 rate(code, kernel, {}), rate(code, kernel, {.compile_after = UINT32_MAX}));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
