#include "lower/lower.h"

#include <algorithm>

#include "lower/assemble.h"
#include "lower/normalize.h"
#include "lower/schedule.h"

namespace stoker {
namespace {

constexpr size_t kLargestVariedCode = 200'000;

}  // namespace

std::vector<KernelFile> lower(const Graph& graph, const DeviceInfo& device) {
  using lowering::Method;
  using lowering::Residence;
  std::vector<Method> methods;
  if (device.arch == "sm_90a") methods.push_back({.products = lowering::Products::Hopper});
  methods.push_back({.residence = Residence::Registers});
  if (device.capability() >= 80) methods.push_back({.residence = Residence::Shared});
  methods.push_back({.residence = Residence::Cache});
  // The last resort, for a spec that single precision cannot hold within its tolerance.
  methods.push_back({.residence = Residence::Cache, .vectors = false, .exact = true});

  std::vector<KernelFile> files;
  for (const Method& method : methods) {
    const Graph normal = lowering::normalize(graph, device, method);
    lowering::Context context(normal, device, method);
    KernelFile file = lowering::assemble(context, lowering::schedule(context));
    if (std::ranges::count(files, file.code, &KernelFile::code) > 0) continue;
    // Compiling a huge file in every way would take the time that tuning one needs.
    if (files.empty() || method.exact || file.code.size() < kLargestVariedCode)
      files.push_back(std::move(file));
  }
  return files;
}

}  // namespace stoker
