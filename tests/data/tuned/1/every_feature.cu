// every_feature
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c every_feature.cu
//
// Call every_feature_launch, at the end of this file, with these dense row-major tensors:
// - x: bf16[8, 64]
// - stream: f32[64]
// - out: bf16[8, 64]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "knobs": {"B": {"value": 64, "choices": [64]}},
  "workspace": "4 * N",
  "launches": [
    {"zero": "workspace", "bytes": 4},
    {"kernel": "wait_for_all", "grid": ["SM_COUNT"], "block": ["B"], "overlap": true, "args": ["workspace"]},
    {
      "kernel": "tiles::load<B, x>",
      "grid": [32, 2],
      "block": [8, 4],
      "cluster": [16],
      "shared": 65536,
      "overlap": true,
      "args": [
        {"i32": "M"},
        {"i64": "N"},
        "stream",
        {
          "tensor_map": {
            "of": "x",
            "offset": 16,
            "dtype": "bf16",
            "dims": ["N", 4],
            "strides": ["2 * N"],
            "box": [64, 2],
            "swizzle": 128
          }
        }
      ]
    },
    {"kernel": "finish", "grid": [2], "block": [32], "cooperative": true, "args": ["out"]}
  ],
  "tuned": {
    "name": "every_feature",
    "spec": "../every_feature.py",
    "dims": {"M": 8, "N": 64},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "not at all",
    "device": "none"
  }
}
*/

#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <cuda/ptx>
#include <cuda/std/cmath>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace every_feature_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = ::cuda::std::uint64_t;
using intptr_t = int64_t;
using uintptr_t = uint64_t;
namespace std = ::cuda::std;
using ::max;

inline constexpr int B = 64;
inline constexpr int M = 8;
inline constexpr int N = 64;
inline constexpr int SM_COUNT = 132;

#ifndef __CUDA_ARCH__  // nvcc's pass for the host takes the same branches as were checked
#define STOKER_HOST_PASS
#define __CUDA_ARCH__ 900
#define __CUDA_ARCH_FEAT_SM90_ALL 1
#define __CUDA_ARCH_SPECIFIC__ 900
#endif

// stoker: device code begins

// Uses each field of a plan, and names that the host code also has a use for.

#define Launch 3
constexpr int x = Launch, error = 1, host = 2;

__device__ constexpr int twice(int n) { return 2 * n; }
constexpr int WIDE = twice(B);

__device__ float fast_exp(float v) { return __expf(v); }

__device__ float2 max(float2 a, float2 b) { return {max(a.x, b.x), max(a.y, b.y)}; }

__global__ void wait_for_all(int* arrived) {
  if (threadIdx.x == 0) atomicAdd(arrived, error + host);
  while (atomicAdd(arrived, 0) < SM_COUNT) {}
}

namespace tiles {
template <int WIDTH, int DEPTH>
__global__ void __launch_bounds__(twice(WIDTH))
    load(int rows, int64_t columns, const float* w, const __grid_constant__ CUtensorMap map) {
  static_assert(std::is_same_v<int64_t, long long> && WIDE == 2 * WIDTH);
  __shared__ uint64_t barrier;
  cuda::ptx::mbarrier_init(&barrier, twice(rows));
}
}  // namespace tiles

#if __CUDA_ARCH__ >= 900
__global__ void finish(bf16* out) { out[threadIdx.x] = max(float2{-INFINITY, NAN}, float2{FLT_MAX, 0}).x; }
#else
#error NVRTC never sees this branch, so nvcc must not either
#endif

// stoker: device code ends

#ifdef STOKER_HOST_PASS
#undef STOKER_HOST_PASS
#undef __CUDA_ARCH__
#undef __CUDA_ARCH_FEAT_SM90_ALL
#undef __CUDA_ARCH_SPECIFIC__
#endif
#undef Launch

}  // namespace every_feature_device

namespace every_feature_host {

inline cudaError_t check_pointers(uintptr_t alignment, std::initializer_list<const void*> pointers) {
  for (const void* pointer : pointers) {
    if (pointer == nullptr) return cudaErrorInvalidValue;
    if (reinterpret_cast<uintptr_t>(pointer) % alignment != 0) return cudaErrorMisalignedAddress;
  }
  return cudaSuccess;
}

inline cudaError_t read_attribute(cudaDeviceAttr attribute, int& value) {
  int device = 0;
  const cudaError_t error = cudaGetDevice(&device);
  return error ? error : cudaDeviceGetAttribute(&value, attribute, device);
}

inline cudaError_t check_capability(int lowest, int highest) {
  int major = 0, minor = 0;
  cudaError_t error = read_attribute(cudaDevAttrComputeCapabilityMajor, major);
  if (!error) error = read_attribute(cudaDevAttrComputeCapabilityMinor, minor);
  if (error) return error;
  const int capability = 10 * major + minor;
  return capability >= lowest && capability <= highest ? cudaSuccess : cudaErrorNoKernelImageForDevice;
}

enum : unsigned { kCooperative = 1, kOverlap = 2 };

struct Launch {
  const void* kernel;
  dim3 grid, block;
  int shared_bytes = 0;
  dim3 cluster = {0, 0, 0};
  unsigned flags = 0;
};

// Opts in to more shared memory, and larger clusters, than every device has.
inline cudaError_t prepare(const Launch& launch) {
  cudaError_t error = cudaSuccess;
  if (launch.shared_bytes > 0)
    error =
        cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch.shared_bytes);
  if (!error && launch.cluster.x * launch.cluster.y * launch.cluster.z > 8)
    error = cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  return error;
}

template <class... Arguments>
cudaError_t enqueue(const Launch& launch, cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute attributes[3] = {};
  cudaLaunchConfig_t config = {launch.grid, launch.block, size_t(launch.shared_bytes), stream, attributes, 0};
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (launch.cluster.x > 0)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {launch.cluster.x, launch.cluster.y,
                                                           launch.cluster.z};
  if (launch.flags & kCooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (launch.flags & kOverlap)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  const void* addresses[] = {&arguments..., nullptr};
  const cudaError_t error = prepare(launch);
  return error ? error : cudaLaunchKernelExC(&config, launch.kernel, const_cast<void**>(addresses));
}

// Blocks that wait for each other would hang on a device that cannot hold them all at once.
inline cudaError_t check_residency(const Launch& launch, int tuned_sms) {
  int sms = 0, blocks_per_sm = 0;
  cudaError_t error = read_attribute(cudaDevAttrMultiProcessorCount, sms);
  if (error || sms >= tuned_sms) return error;
  const int threads = launch.block.x * launch.block.y * launch.block.z;
  error = prepare(launch);
  if (!error)
    error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, launch.kernel, threads,
                                                          launch.shared_bytes);
  if (error) return error;
  const long long blocks = 1LL * launch.grid.x * launch.grid.y * launch.grid.z;
  const bool were_resident = blocks <= blocks_per_sm * tuned_sms;
  return were_resident && blocks > blocks_per_sm * sms ? cudaErrorCooperativeLaunchTooLarge : cudaSuccess;
}

struct Tiling {
  CUtensorMapDataType type;
  cuuint32_t rank;
  cuuint64_t dims[5], strides[5];
  cuuint32_t box[5];
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion l2_promotion;
};

// The runtime hands out the driver's function, so the program need not link to the driver.
inline cudaError_t encode(CUtensorMap& map, const void* tensor, size_t offset, const Tiling& tiling) {
  static const auto encode_tiled = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  if (encode_tiled == nullptr) return cudaErrorNotSupported;
  // The driver needs a current context, which a thread that has not used the runtime lacks.
  int device = 0;
  cudaError_t error = cudaGetDevice(&device);
  const cuuint32_t element_strides[] = {1, 1, 1, 1, 1};
  const auto attempt = [&] {
    return encode_tiled(&map, tiling.type, tiling.rank,
                        static_cast<char*>(const_cast<void*>(tensor)) + offset, tiling.dims, tiling.strides,
                        tiling.box, element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, tiling.swizzle,
                        tiling.l2_promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  CUresult result = attempt();
  if (!error && result == CUDA_ERROR_INVALID_CONTEXT) {
    error = cudaSetDevice(device);
    result = attempt();
  }
  return error || result == CUDA_SUCCESS ? error : cudaErrorInvalidValue;
}

}  // namespace every_feature_host

extern "C" size_t every_feature_workspace_bytes() { return 256; }

extern "C" cudaError_t every_feature_launch(const __nv_bfloat16* x_, const float* tensor1, __nv_bfloat16* out,
    void* workspace, cudaStream_t stream) {
  namespace host = every_feature_host;
  using namespace every_feature_device;
  cudaError_t error = host::check_pointers(16, {x_, tensor1, out});
  if (!error) error = host::check_pointers(256, {workspace});
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)every_feature_device::wait_for_all, {132, 1, 1}, {64, 1, 1}};
  if (!error) error = host::check_residency(launch_1, 132);
  const host::Launch launch_2 = {(const void*)every_feature_device::tiles::load<B, x>, {32, 2, 1}, {8, 4, 1},
      65536, {16, 1, 1}, host::kOverlap};
  if (!error) error = host::check_residency(launch_2, 132);
  CUtensorMap tensor_map_1;
  if (!error) error = host::encode(tensor_map_1, x_, 16, {CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, {64, 4}, {128},
      {64, 2}, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B});
  const host::Launch launch_3 = {(const void*)every_feature_device::finish, {2, 1, 1}, {32, 1, 1}, 0,
      {0, 0, 0}, host::kCooperative};

  if (!error) error = cudaMemsetAsync(workspace, 0, 4, stream);
  if (!error) error = host::enqueue(launch_1, stream, workspace);
  if (!error) error = host::enqueue(launch_2, stream, (int)8, (long long)64, tensor1, tensor_map_1);
  if (!error) error = host::enqueue(launch_3, stream, out);
  return error;
}
