// every_type
// Build with: nvcc -std=c++17 -gencode arch=compute_90,code=sm_90 -c every_type.cu
//
// Call every_type_launch, at the end of this file, with these dense row-major tensors:
// - a: f16[64]
// - b: f64[64]
// - c: f8e4m3[64]
// - d: f8e5m2[64]
// - e: i8[64]
// - stream: u8[64]
// - _g: i32[64]
// - h: i64[64]
// - i: bool[64]
// - out0: f32[64]
// - out1: bool[64]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "launches": [
    {"zero": "out1"},
    {"zero": "out0", "bytes": 0},
    {
      "kernel": "k",
      "grid": [1],
      "block": ["N"],
      "args": [{"i64": "HUGE"}, "a", "b", "c", "d", "e", "stream", "_g", "h", "i", "out0"]
    },
    {
      "kernel": "maps",
      "grid": [1],
      "block": [32],
      "args": [
        {
          "tensor_map": {
            "of": "a",
            "dtype": "f16",
            "dims": [16],
            "strides": [],
            "box": [16],
            "swizzle": 32,
            "l2_promotion": 0
          }
        },
        {
          "tensor_map": {
            "of": "b",
            "dtype": "f64",
            "dims": [8],
            "strides": [],
            "box": [8],
            "swizzle": 64,
            "l2_promotion": 64
          }
        },
        {
          "tensor_map": {
            "of": "e",
            "dtype": "i8",
            "dims": [16],
            "strides": [],
            "box": [16],
            "l2_promotion": 256
          }
        },
        {"tensor_map": {"of": "_g", "dtype": "i32", "dims": [16], "strides": [], "box": [16]}},
        {"tensor_map": {"of": "h", "dtype": "i64", "dims": [16], "strides": [], "box": [16]}},
        {"tensor_map": {"of": "out0", "dtype": "f32", "dims": [16], "strides": [], "box": [16]}}
      ]
    }
  ],
  "tuned": {
    "name": "every_type",
    "spec": "../every_type.py",
    "dims": {"EOF_": 3, "HUGE": 1099511627776, "N": 64},
    "arch": "sm_90",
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
#include <cuda/std/cmath>
#include <cuda/std/cstdint>
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
#include <cuda/std/array>
#include <cuda/std/cstring>
#include <cuda/std/functional>
#include <cuda/std/tuple>
#include <cuda/std/__algorithm_>
#include <cuda_fp8.h>

namespace every_type_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;
namespace std = ::cuda::std;

inline constexpr int EOF_ = 3;
inline constexpr long long HUGE = 1099511627776LL;
inline constexpr int N = 64;
inline constexpr int SM_COUNT = 132;

// stoker: device code begins

// Only the code round this is of interest; it computes nothing.

__global__ void k(int64_t, const void*, const void*, const void*, const void*, const void*, const void*, const void*,
                  const void*, const void*, float* out) {
  out[threadIdx.x] = std::array<float, EOF>{}[0];
}

__global__ void maps(CUtensorMap, CUtensorMap, CUtensorMap, CUtensorMap, CUtensorMap, CUtensorMap) {}

// stoker: device code ends

}  // namespace every_type_device

namespace every_type_host {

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

}  // namespace every_type_host

extern "C" size_t every_type_workspace_bytes() { return 0; }

extern "C" cudaError_t every_type_launch(const __half* a, const double* b, const __nv_fp8_e4m3* c,
    const __nv_fp8_e5m2* d, const int8_t* e, const uint8_t* tensor5, const int* tensor6, const int64_t* h,
    const bool* i, float* out0, bool* out1, void* workspace, cudaStream_t stream) {
  namespace host = every_type_host;
  cudaError_t error = host::check_pointers(16, {a, b, c, d, e, tensor5, tensor6, h, i, out0, out1});
  (void)workspace;
  if (!error) error = host::check_capability(90, 99);
  const host::Launch launch_1 = {(const void*)every_type_device::k, {1, 1, 1}, {64, 1, 1}};
  const host::Launch launch_2 = {(const void*)every_type_device::maps, {1, 1, 1}, {32, 1, 1}};
  CUtensorMap tensor_map_1;
  if (!error) error = host::encode(tensor_map_1, a, 0, {CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 1, {16}, {}, {16},
      CU_TENSOR_MAP_SWIZZLE_32B, CU_TENSOR_MAP_L2_PROMOTION_NONE});
  CUtensorMap tensor_map_2;
  if (!error) error = host::encode(tensor_map_2, b, 0, {CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 1, {8}, {}, {8},
      CU_TENSOR_MAP_SWIZZLE_64B, CU_TENSOR_MAP_L2_PROMOTION_L2_64B});
  CUtensorMap tensor_map_3;
  if (!error) error = host::encode(tensor_map_3, e, 0, {CU_TENSOR_MAP_DATA_TYPE_UINT8, 1, {16}, {}, {16},
      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_256B});
  CUtensorMap tensor_map_4;
  if (!error) error = host::encode(tensor_map_4, tensor6, 0, {CU_TENSOR_MAP_DATA_TYPE_INT32, 1, {16}, {},
      {16}, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_128B});
  CUtensorMap tensor_map_5;
  if (!error) error = host::encode(tensor_map_5, h, 0, {CU_TENSOR_MAP_DATA_TYPE_INT64, 1, {16}, {}, {16},
      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_128B});
  CUtensorMap tensor_map_6;
  if (!error) error = host::encode(tensor_map_6, out0, 0, {CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, {16}, {}, {16},
      CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_L2_128B});

  if (!error) error = cudaMemsetAsync(out1, 0, 64, stream);
  if (!error) error = host::enqueue(launch_1, stream, (long long)1099511627776LL, a, b, c, d, e, tensor5,
      tensor6, h, i, out0);
  if (!error) error = host::enqueue(launch_2, stream, tensor_map_1, tensor_map_2, tensor_map_3, tensor_map_4,
      tensor_map_5, tensor_map_6);
  return error;
}
