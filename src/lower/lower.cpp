#include "lower/lower.h"

#include <algorithm>

#include "lower/assemble.h"
#include "lower/normalize.h"
#include "lower/schedule.h"

namespace stoker {

std::vector<KernelFile> lower(const Graph& graph, const DeviceInfo& device) {
  using lowering::Method;
  using lowering::Residence;
  std::vector<Method> methods{{.residence = Residence::Registers}};
  if (device.capability() >= 80) methods.push_back({.residence = Residence::Shared});
  methods.push_back({.residence = Residence::Cache});
  // The last resort, for a spec that single precision cannot hold within its tolerance.
  methods.push_back({.residence = Residence::Cache, .vectors = false, .exact = true});

  const Graph normal = lowering::normalize(graph, device.sm_count);
  std::vector<KernelFile> files;
  for (const Method& method : methods) {
    lowering::Context context(normal, device, method);
    KernelFile file = lowering::assemble(context, lowering::schedule(context));
    if (std::ranges::count(files, file.code, &KernelFile::code) == 0) files.push_back(std::move(file));
  }
  return files;
}

}  // namespace stoker
