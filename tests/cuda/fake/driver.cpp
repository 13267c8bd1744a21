#include "driver.h"

#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <optional>
#include <utility>

struct CUfunc_st {
  std::string name;
  std::vector<size_t> parameter_bytes;
  int dynamic_shared_limit = 48 * 1024 - fake::kStaticSharedBytes;
  bool large_clusters = false;
};

struct CUmod_st {
  std::list<CUfunc_st> functions;
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};

struct CUgraphExec_st : CUgraph_st {};
struct CUevent_st {};
struct CUstream_st {};

namespace fake {
namespace {

constexpr size_t kMemoryBytes = size_t{1} << 30;

struct Machine : State {
  std::optional<CUgraph_st> capture;
  CUresult stream_status = CUDA_SUCCESS;  // NOT_READY behind a hung kernel
  const uint32_t* gate = nullptr;         // the flush kernel that runs now waits for `ticket` here
  uint32_t ticket = 0;
};

Machine& machine() {
  static Machine instance;
  return instance;
}

template <class T>
T parameter(const KernelRun& run, size_t index) {
  T value{};
  std::memcpy(static_cast<void*>(&value), run.parameters.at(index).data(), sizeof(T));
  return value;
}

void execute(const KernelRun& run) {
  Machine& m = machine();
  m.timeline.push_back(run.name);
  m.kernels.push_back(run);
  if (run.name == "copy")
    std::memcpy(parameter<char*>(run, 1), parameter<char*>(run, 0), parameter<int>(run, 2));
  if (run.name == "crash") m.stream_status = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (run.name == "misalign") m.stream_status = CUDA_ERROR_MISALIGNED_ADDRESS;
  if (run.name == "lose_memory") m.stream_status = CUDA_ERROR_ECC_UNCORRECTABLE;
  if (run.name == "spin") m.stream_status = CUDA_ERROR_NOT_READY;
  if (run.name == "flush_cache") {
    m.gate = parameter<const uint32_t*>(run, 1);
    m.ticket = parameter<uint32_t>(run, 2);
  }
}

CUresult enqueue(std::function<void()> work) {
  if (auto& capture = machine().capture)
    capture->work.push_back(std::move(work));
  else if (machine().stream_status == CUDA_SUCCESS)
    work();
  return CUDA_SUCCESS;
}

void note_wait(const std::string& call) {
  Machine& m = machine();
  if (m.capture) m.misuses.push_back(call + " during a capture");
  if (m.gate != nullptr && *m.gate != m.ticket) m.misuses.push_back(call + " behind a closed gate");
  m.gate = nullptr;
}

// For calls that wait for the stream.
CUresult synchronize(const std::string& call) {
  note_wait(call);
  if (machine().stream_status == CUDA_ERROR_NOT_READY) machine().misuses.push_back(call + " behind a hang");
  return machine().stream_status;
}

template <class T>
CUresult give(T* place, T value) {
  *place = value;
  return CUDA_SUCCESS;
}

template <class T>
CUresult open(T* place, T handle) {
  ++machine().open_handles;
  return give(place, handle);
}

template <class T>
CUresult close(T* handle, const std::string& call) {
  --machine().open_handles;
  delete handle;
  return synchronize(call);
}

char* host(CUdeviceptr address) { return reinterpret_cast<char*>(address); }

KernelRun run_of(const CUlaunchConfig& config, const CUfunc_st& function, void** parameters) {
  KernelRun run{.name = function.name,
                .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                .shared_bytes = config.sharedMemBytes,
                .stream = config.hStream};
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const CUlaunchAttributeValue& value = config.attrs[i].value;
    switch (config.attrs[i].id) {
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        run.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: run.cooperative = value.cooperative != 0; break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        run.overlap = value.programmaticStreamSerializationAllowed != 0;
        break;
      default: machine().misuses.emplace_back("an unknown launch attribute");
    }
  }
  for (size_t i = 0; i < function.parameter_bytes.size(); ++i)
    run.parameters.emplace_back(static_cast<const char*>(parameters[i]), function.parameter_bytes[i]);
  return run;
}

}  // namespace

void reset() { machine() = Machine{}; }
State& state() { return machine(); }

}  // namespace fake

using namespace fake;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has a naming style of its own

CUresult cuInit(unsigned /*flags*/) { return machine().init_result; }
CUresult cuDriverGetVersion(int* version) { return give(version, machine().version); }

CUresult cuGetErrorName(CUresult error, const char** name) {
  return give(name, error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_OTHER");
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) { return give(text, "the driver's words"); }

CUresult cuDeviceGetCount(int* count) { return give(count, static_cast<int>(machine().cards.size())); }
CUresult cuDeviceGet(CUdevice* device, int index) { return give(device, index); }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) { return give(bytes, kMemoryBytes); }

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  machine().cards.at(device).name.copy(name, size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(0x11 * i + device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int capability = machine().cards.at(device).capability;
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, kSmCount},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'980'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2'619'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kSharedBytesPerBlock},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kSharedBytesPerBlock + 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048}};
  return give(value, values.at(attribute));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return open(context, CUcontext{});
}
CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return close<int>(nullptr, __func__); }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext /*context*/) {
  return give(&machine().pushed_contexts, machine().pushed_contexts + 1);
}
CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  return give(&machine().pushed_contexts, machine().pushed_contexts - 1);
}
CUresult cuCtxResetPersistingL2Cache() { return synchronize(__func__); }

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  *total = kMemoryBytes;
  return give(available, kMemoryBytes / 2);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (bytes > kMemoryBytes / 2) return CUDA_ERROR_OUT_OF_MEMORY;
  return open(address, reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, (bytes + 255) / 256 * 256)));
}

CUresult cuMemFree(CUdeviceptr address) {
  std::free(host(address));
  return close<int>(nullptr, __func__);
}

CUresult cuMemHostAlloc(void** memory, size_t /*bytes*/, unsigned /*flags*/) {
  return open<void*>(memory, new uint32_t(0xdead));
}

CUresult cuMemFreeHost(void* memory) { return close(static_cast<uint32_t*>(memory), __func__); }

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  return give(address, reinterpret_cast<CUdeviceptr>(memory));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream /*stream*/) {
  return enqueue([=] { std::memcpy(host(to), from, bytes); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return enqueue([=] { std::memcpy(to, host(from), bytes); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyDtoHAsync(host(to), from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char byte, size_t bytes, CUstream /*stream*/) {
  // Tests use small buffers; filling all of the flush buffer would only cost time.
  return enqueue([=] {
    machine().timeline.emplace_back("memset");
    std::memset(host(address), byte, std::min<size_t>(bytes, 1 << 16));
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (*static_cast<const char*>(image) == '\0') return CUDA_ERROR_INVALID_IMAGE;
  return open(module, new CUmod_st);
}

CUresult cuModuleUnload(CUmodule module) { return close(module, __func__); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const std::map<std::string, std::vector<size_t>> kernels{
      {"copy", {8, 8, 4}}, {"mapped", {128, 8}}, {"flush_cache", {8, 8, 4}}, {"idle", {}},
      {"crash", {}},       {"misalign", {}},     {"lose_memory", {}},        {"spin", {}}};
  for (const auto& [plain, parameters] : kernels) {
    const std::string mangled = "_ZN13stoker_kernel" + std::to_string(plain.size()) + plain + "E";
    if (name == plain || std::string_view(name).starts_with(mangled))
      return give(function, &module->functions.emplace_back(CUfunc_st{plain, parameters}));
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  if (index >= function->parameter_bytes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = 0;
  return give(size, function->parameter_bytes[index]);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  const std::map<CUfunction_attribute, int> values{
      {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 512},
      {CU_FUNC_ATTRIBUTE_NUM_REGS, 128},
      {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kStaticSharedBytes},
      {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->dynamic_shared_limit}};
  return give(value, values.at(attribute));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
    return give(&function->large_clusters, value != 0);
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value + kStaticSharedBytes > kSharedBytesPerBlock)
    return CUDA_ERROR_INVALID_VALUE;
  return give(&function->dynamic_shared_limit, value);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction /*function*/, int /*threads*/,
                                                     size_t /*shared_bytes*/) {
  return give(blocks, kBlocksPerSm);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* element_strides, CUtensorMapInterleave /*interleave*/,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill /*fill*/) {
  const auto start = reinterpret_cast<CUdeviceptr>(address);
  if (reinterpret_cast<uintptr_t>(map) % 64 != 0 || start % 16 != 0 || strides == nullptr ||
      element_strides[rank - 1] != 1)
    return CUDA_ERROR_INVALID_VALUE;
  machine().tensor_maps.push_back({type,
                                   start,
                                   {dims, dims + rank},
                                   {strides, strides + rank - 1},
                                   {box, box + rank},
                                   swizzle,
                                   promotion});
  map->opaque[0] = start;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** /*extra*/) {
  const KernelRun run = run_of(*config, *function, parameters);
  if (run.grid[0] == 0 || std::cmp_greater(run.shared_bytes, function->dynamic_shared_limit))
    return CUDA_ERROR_INVALID_VALUE;
  if (run.cluster[0] * run.cluster[1] * run.cluster[2] > (function->large_clusters ? 16 : 8))
    return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return enqueue([run] { execute(run); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) { return open(stream, new CUstream_st); }
CUresult cuStreamDestroy(CUstream stream) { return close(stream, __func__); }
CUresult cuStreamSynchronize(CUstream /*stream*/) { return synchronize(__func__); }

CUresult cuStreamQuery(CUstream /*stream*/) {
  note_wait(__func__);
  return machine().stream_status;
}

CUresult cuStreamBeginCapture(CUstream /*stream*/, CUstreamCaptureMode /*mode*/) {
  if (machine().capture) return CUDA_ERROR_ILLEGAL_STATE;
  machine().capture.emplace();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* graph) {
  const std::optional<CUgraph_st> capture = std::exchange(machine().capture, std::nullopt);
  return capture ? open(graph, new CUgraph_st(*capture)) : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long /*flags*/) {
  ++machine().graphs_made;
  return open(made, new CUgraphExec_st{*graph});
}

CUresult cuGraphUpload(CUgraphExec /*graph*/, CUstream /*stream*/) { return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { return close(graph, __func__); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return close(graph, __func__); }

CUresult cuGraphLaunch(CUgraphExec graph, CUstream /*stream*/) {
  for (const std::function<void()>& work : graph->work) enqueue(work);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) { return open(event, new CUevent_st); }
CUresult cuEventDestroy(CUevent event) { return close(event, __func__); }

CUresult cuEventRecord(CUevent /*event*/, CUstream /*stream*/) {
  Machine& m = machine();
  if (m.gate == nullptr || *m.gate == m.ticket) m.misuses.emplace_back("an event that no gate holds back");
  return enqueue([&m] { m.timeline.emplace_back("event"); });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent /*start*/, CUevent /*stop*/) {
  return give(milliseconds, kElapsedMilliseconds);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
