#include "device/cuda/cuda_device.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/cuda/module.h"
#include "device/cuda/properties.h"
#include "device/cuda/stopwatch.h"
#include "device/cuda/turnstile.h"

namespace stoker {
namespace cuda {
namespace {

class Memory final : public Allocation {
 public:
  Memory(const Context& context, Owned<CUdeviceptr> address, int64_t bytes, int64_t& frees)
      : context_(context), address_(std::move(address)), bytes_(bytes), frees_(frees) {}

  ~Memory() override {
    // A copy or a fill may still be under way.
    if (context_.usable()) context_.driver().cuStreamSynchronize(context_.stream());
    ++frees_;
  }

  Region region() const override { return {address_.get(), bytes_}; }

 private:
  const Context& context_;
  Owned<CUdeviceptr> address_;
  int64_t bytes_;
  int64_t& frees_;
};

class GpuTurn final : public Turn {
 public:
  GpuTurn(Turnstile& turnstile, const Context& context) : turnstile_(turnstile), context_(context) {
    turnstile_.enter();
  }
  GpuTurn(const GpuTurn&) = delete;
  GpuTurn& operator=(const GpuTurn&) = delete;

  ~GpuTurn() override {
    if (!context_.usable()) return;  // a hung kernel runs until the process ends
    if (turnstile_.is_outermost()) context_.driver().cuStreamSynchronize(context_.stream());
    turnstile_.leave();
  }

 private:
  Turnstile& turnstile_;
  const Context& context_;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(const Driver& driver, CUdevice device, DeviceInfo info)
      : info_(std::move(info)),
        turnstile_(read_uuid(driver, device)),
        context_(driver, device),
        stopwatch_(context_, info_.l2_bytes) {}

  const DeviceInfo& info() const override { return info_; }
  bool usable() const override { return context_.usable(); }

  int64_t free_bytes() override {
    size_t available = 0;
    size_t total = 0;
    driver().require(driver().cuMemGetInfo(&available, &total), "read the GPU's free memory");
    return static_cast<int64_t>(available);
  }

  std::unique_ptr<Turn> take_turn() override { return std::make_unique<GpuTurn>(turnstile_, context_); }

  std::unique_ptr<Allocation> allocate(int64_t bytes) override {
    const auto turn = take_turn();
    Owned<CUdeviceptr> address(context_, driver().cuMemFree);
    const CUresult result = driver().cuMemAlloc(address.out(), std::max<int64_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY || bytes > info_.memory_bytes) return nullptr;
    driver().require(result, "allocate GPU memory");
    return std::make_unique<Memory>(context_, std::move(address), bytes, frees_);
  }

  void write(Region to, const void* from) override {
    if (to.bytes == 0) return;
    const auto turn = take_turn();
    driver().require(driver().cuMemcpyHtoDAsync(to.address, from, to.bytes, stream()), "copy to the GPU");
    driver().require(driver().cuStreamSynchronize(stream()), "copy to the GPU");
  }

  void read(Region from, void* to) override {
    if (from.bytes == 0) return;
    const auto turn = take_turn();
    driver().require(driver().cuMemcpyDtoHAsync(to, from.address, from.bytes, stream()), "copy from the GPU");
    driver().require(driver().cuStreamSynchronize(stream()), "copy from the GPU");
  }

  void copy(Region from, uint64_t to) override {
    if (from.bytes == 0) return;
    const auto turn = take_turn();
    driver().require(driver().cuMemcpyDtoDAsync(to, from.address, from.bytes, stream()), "copy on the GPU");
  }

  void fill(Region region, uint8_t byte) override {
    if (region.bytes == 0) return;
    const auto turn = take_turn();
    driver().require(driver().cuMemsetD8Async(region.address, byte, region.bytes, stream()),
                     "fill GPU memory");
  }

  std::variant<std::unique_ptr<Module>, Fault> load(const Binary& binary) override {
    context_.require_usable();
    const auto turn = take_turn();
    LoadedCode code = binary.kind == CodeKind::HostLibrary ? load_host_library(context_, binary)
                                                           : load_device_code(context_, info_, binary);
    if (const auto* fault = std::get_if<Fault>(&code)) return *fault;
    return std::make_unique<GraphModule>(context_, std::get<std::unique_ptr<Code>>(std::move(code)));
  }

  std::optional<Fault> run(const Call& call) override {
    const auto turn = take_turn();
    const auto graph = graph_of(call);
    if (const auto* fault = std::get_if<Fault>(&graph)) return *fault;
    const CUresult queued = driver().cuGraphLaunch(std::get<CUgraphExec>(graph), stream());
    if (auto fault = context_.finish(call.timeout_seconds)) return fault;
    return context_.refusal(queued, "the plan's launch");
  }

  std::variant<double, Fault> time(const Call& call) override {
    const auto turn = take_turn();
    const auto graph = graph_of(call);
    if (const auto* fault = std::get_if<Fault>(&graph)) return *fault;
    return stopwatch_.time(std::get<CUgraphExec>(graph), call.timeout_seconds);
  }

 private:
  const Driver& driver() const {
    context_.require_usable();
    return context_.driver();
  }

  CUstream stream() const { return context_.stream(); }

  std::variant<CUgraphExec, Fault> graph_of(const Call& call) const {
    context_.require_usable();
    return dynamic_cast<GraphModule&>(call.module).graph_of(call, frees_);
  }

  DeviceInfo info_;
  Turnstile turnstile_;
  Context context_;
  Stopwatch stopwatch_;
  int64_t frees_ = 0;
};

std::vector<DeviceInfo> list_devices(const Driver& driver) {
  std::vector<DeviceInfo> devices(count_devices(driver));
  int index = 0;
  for (DeviceInfo& info : devices) info = read_device_info(driver, device_at(driver, index++));
  return devices;
}

// The first GPU where none does, so that the error can name one.
int first_that_runs(const Driver& driver, const std::string& arch) {
  const std::vector<DeviceInfo> devices = list_devices(driver);
  const auto found =
      std::ranges::find_if(devices, [&](const DeviceInfo& info) { return runs_code_for(info, arch); });
  return found == devices.end() ? 0 : static_cast<int>(found - devices.begin());
}

CUdevice choose_device(const Driver& driver, std::optional<int> index, const std::string& arch) {
  return device_at(driver, index ? *index : first_that_runs(driver, arch));
}

}  // namespace
}  // namespace cuda

CudaSystem find_cuda_devices() {
  const cuda::Driver driver = cuda::load_driver();
  return {driver.version, cuda::list_devices(driver)};
}

std::unique_ptr<Device> make_cuda_device(std::optional<int> index, const std::string& arch) {
  const cuda::Driver driver = cuda::load_driver();
  const CUdevice device = cuda::choose_device(driver, index, arch);
  DeviceInfo info = cuda::read_device_info(driver, device);
  if (!arch.empty()) {
    if (!cuda::runs_code_for(info, arch))
      throw NoGpuError(fmt::format("the {} ({}) cannot run code for {}. Use another GPU, or --device cpu",
                                   info.name, info.arch, arch));
    info.arch = arch;
  }
  return std::make_unique<cuda::CudaDevice>(driver, device, std::move(info));
}

std::string cuda_device_uuid(std::optional<int> index, const std::string& arch) {
  const cuda::Driver driver = cuda::load_driver();
  return cuda::read_uuid(driver, cuda::choose_device(driver, index, arch));
}

}  // namespace stoker
