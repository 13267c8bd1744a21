#include <fmt/format.h>

#include <map>

#include "device/cuda/code.h"

namespace stoker::cuda {
namespace {

constexpr double kMaxPortableCluster = 8;

// In double, as three extents of 31 bits overflow any integer.
double volume(const Extents& extents) { return 1.0 * extents[0] * extents[1] * extents[2]; }

Fault launch_error(const Launch& launch, std::string_view cause) {
  return {Reason::LaunchError, fmt::format("{}: {}", launch.kernel, cause)};
}

class DeviceCode final : public Code {
 public:
  DeviceCode(const Context& context, const DeviceInfo& info)
      : context_(context), driver_(context.driver()), info_(info), module_(context, driver_.cuModuleUnload) {}

  std::optional<Fault> load(const Binary& binary) {
    if (auto fault = context_.refusal(driver_.cuModuleLoadData(module_.out(), binary.image.c_str()),
                                      "the GPU does not take the compiled code"))
      return fault;
    for (const auto& [name, symbol] : binary.symbols) {
      const CUresult result = driver_.cuModuleGetFunction(&functions_[name], module_.get(), symbol.c_str());
      if (auto fault = context_.refusal(result, name)) return fault;
    }
    return std::nullopt;
  }

  std::optional<Fault> prepare(const Launch& launch) override {
    const auto found = functions_.find(launch.kernel);
    if (found == functions_.end()) return launch_error(launch, "the code has no kernel of that name");
    CUfunction function = found->second;
    if (auto fault = check_parameters(function, launch)) return fault;
    if (auto fault = check_block(function, launch)) return fault;
    if (auto fault = allow_shared_memory(function, launch)) return fault;
    if (auto fault = allow_cluster(function, launch)) return fault;
    return check_residency(function, launch);
  }

  std::optional<Fault> enqueue(const Launch& launch) override {
    return context_.refusal(enqueue_launch(context_, functions_.at(launch.kernel), launch),
                            fmt::format("{} with grid [{}] and block [{}]", launch.kernel,
                                        fmt::join(launch.grid, ", "), fmt::join(launch.block, ", ")));
  }

 private:
  int attribute(CUfunction function, CUfunction_attribute which) const {
    int value = 0;
    driver_.require(driver_.cuFuncGetAttribute(&value, which, function), "read a kernel's properties");
    return value;
  }

  // The driver reads as many bytes as the kernel takes, whatever it is given.
  std::optional<Fault> check_parameters(CUfunction function, const Launch& launch) const {
    std::vector<size_t> taken;
    size_t offset = 0;
    size_t size = 0;
    while (driver_.cuFuncGetParamInfo(function, taken.size(), &offset, &size) == CUDA_SUCCESS)
      taken.push_back(size);
    if (taken.size() != launch.parameters.size())
      return launch_error(launch, fmt::format("it takes {} arguments, and the plan gives {}", taken.size(),
                                              launch.parameters.size()));
    for (size_t i = 0; i < taken.size(); ++i)
      if (taken[i] != launch.parameters[i].size())
        return launch_error(launch, fmt::format("argument {} has {} bytes, and the plan gives {}", i + 1,
                                                taken[i], launch.parameters[i].size()));
    return std::nullopt;
  }

  std::optional<Fault> check_block(CUfunction function, const Launch& launch) const {
    const int most = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (volume(launch.block) <= most) return std::nullopt;
    return launch_error(
        launch, fmt::format("a block has {:.0f} threads, and its {} registers a thread and its launch bounds "
                            "allow {}",
                            volume(launch.block), attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS), most));
  }

  std::optional<Fault> allow_shared_memory(CUfunction function, const Launch& launch) const {
    const int64_t total =
        int64_t{launch.shared_bytes} + attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (total > info_.shared_bytes_per_block)
      return launch_error(launch,
                          fmt::format("a block needs {} bytes of shared memory, and the GPU allows {}", total,
                                      info_.shared_bytes_per_block));
    // Never lowered: another step may run the same kernel with more.
    constexpr CUfunction_attribute kLimit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    const int wanted = static_cast<int>(launch.shared_bytes);
    if (wanted == 0 || wanted <= attribute(function, kLimit)) return std::nullopt;
    return context_.refusal(driver_.cuFuncSetAttribute(function, kLimit, wanted),
                            launch.kernel + ": its shared memory");
  }

  std::optional<Fault> allow_cluster(CUfunction function, const Launch& launch) const {
    if (!launch.cluster || volume(*launch.cluster) <= kMaxPortableCluster) return std::nullopt;
    return context_.refusal(
        driver_.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
        launch.kernel + ": its cluster");
  }

  std::optional<Fault> check_residency(CUfunction function, const Launch& launch) const {
    if (!launch.cooperative) return std::nullopt;
    int per_sm = 0;
    const CUresult result = driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &per_sm, function, static_cast<int>(volume(launch.block)), launch.shared_bytes);
    if (auto fault = context_.refusal(result, launch.kernel)) return fault;
    const int resident = per_sm * info_.sm_count;
    if (volume(launch.grid) <= resident) return std::nullopt;
    return launch_error(launch,
                        fmt::format("the cooperative grid has {:.0f} blocks, and the GPU holds {} at once",
                                    volume(launch.grid), resident));
  }

  const Context& context_;
  const Driver& driver_;
  const DeviceInfo& info_;
  Owned<CUmodule> module_;
  std::map<std::string, CUfunction> functions_;
};

}  // namespace

LoadedCode load_device_code(const Context& context, const DeviceInfo& info, const Binary& binary) {
  auto code = std::make_unique<DeviceCode>(context, info);
  if (auto fault = code->load(binary)) return *fault;
  return code;
}

}  // namespace stoker::cuda
