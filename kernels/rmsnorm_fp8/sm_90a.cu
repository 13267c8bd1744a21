// rmsnorm_fp8: RMSNorm, then quantisation to fp8 with one scale for each token.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c rmsnorm_fp8.cu
//
// Call rmsnorm_fp8_launch, at the end of this file, with these dense row-major tensors:
// - x: bf16[16384, 7168]
// - w: bf16[7168]
// - out0: f8e4m3[16384, 7168]
// - out1: f32[16384]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "knobs": {
    "THREADS": {"value": 224, "choices": [128, 224, 256, 448]},
    "BLOCKS": {"value": 4, "choices": [2, 3, 4, 5, 6, 7]},
    "LOAD": {"value": 0, "choices": [0, 1, 2]},
    "STORE": {"value": 1, "choices": [0, 1, 2]},
    "TAIL": {"value": 4096, "choices": [0, 1024, 2048, 4096, 16384]},
    "KEEP": {"value": 3072, "choices": [0, 1024, 2048, 3072, 4096]}
  },
  "requires": [
    "N % 8 == 0",
    "THREADS % 32 == 0",
    "THREADS * BLOCKS <= 2048",
    "8 * cdiv(N / 8, THREADS) + 16 <= 65536 / (THREADS * BLOCKS)"
  ],
  "launches": [
    {
      "kernel": "rmsnorm_fp8_one_pass",
      "grid": ["M"],
      "block": ["THREADS"],
      "args": ["x", "w", "out0", "out1"]
    }
  ],
  "tuned": {
    "name": "rmsnorm_fp8",
    "spec": "spec.py",
    "dims": {"M": 16384, "N": 7168},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 2751604878",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 108.13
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
#include <cuda_fp8.h>

namespace rmsnorm_fp8_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int BLOCKS = 4;
inline constexpr int KEEP = 3072;
inline constexpr int LOAD = 0;
inline constexpr int M = 16384;
inline constexpr int N = 7168;
inline constexpr int SM_COUNT = 132;
inline constexpr int STORE = 1;
inline constexpr int TAIL = 4096;
inline constexpr int THREADS = 224;

// stoker: device code begins

// RMSNorm and per-token fp8 quantisation, one block for each row. DRAM bounds the op.
// max|y| = rstd * max|x*w|, so both reductions share one pass and one barrier. The products x*w
// (exact in f32) stay in registers; after the barrier only a multiply and a conversion remain.
// Blocks run in address order, and the last TAIL rows are read evict-first, leaving L2 to the output.
// The last KEEP rows are written evict-last, so that their write-backs do not delay the final reads.

constexpr int VECTORS = N / 8;
constexpr int STEPS = (VECTORS + THREADS - 1) / THREADS;
constexpr int WARPS = THREADS / 32;
constexpr bool EVEN = VECTORS % THREADS == 0;

// LOAD: 0 ordinary, 1 past L1, 2 past L1 with a 256-byte prefetch.
__device__ __forceinline__ uint4 load_stream(const uint4* from) {
  uint4 v;
  if constexpr (LOAD == 0) {
    asm volatile("ld.global.nc.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  } else if constexpr (LOAD == 1) {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  }
  return v;
}

__device__ __forceinline__ uint4 load_hinted(const uint4* from, uint64_t policy) {
  uint4 v;
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from), "l"(policy) : "memory");
  return v;
}

// Four floats to four e4m3 bytes, the first in the lowest byte.
__device__ __forceinline__ uint32_t pack_fp8(float a, float b, float c, float d) {
  uint32_t word;
  asm("{ .reg .b16 low, high;\n"
      "cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
      "cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
      "mov.b32 %0, {low, high}; }"
      : "=r"(word) : "f"(a), "f"(b), "f"(c), "f"(d));
  return word;
}

__device__ __forceinline__ float low_half(uint32_t pair) { return __uint_as_float(pair << 16); }
__device__ __forceinline__ float high_half(uint32_t pair) { return __uint_as_float(pair & 0xffff0000u); }

__global__ void __launch_bounds__(THREADS, BLOCKS)
rmsnorm_fp8_one_pass(const uint4* __restrict__ x, const uint4* __restrict__ w,
                     uint2* __restrict__ out0, float* __restrict__ out1) {
  __shared__ __align__(16) float2 partials[WARPS];
  const int thread = threadIdx.x;
  const int row = blockIdx.x;
  const bool in_tail = TAIL > 0 && row >= M - TAIL;
  const uint4* source = x + int64_t{row} * VECTORS + thread;

  // The whole row is requested before anything is used.
  uint4 x_packs[STEPS];
  if (in_tail) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#pragma unroll
    for (int j = 0; j < STEPS; ++j) {
      x_packs[j] = make_uint4(0u, 0u, 0u, 0u);
      if (EVEN || thread + j * THREADS < VECTORS) x_packs[j] = load_hinted(source + j * THREADS, policy);
    }
  } else {
#pragma unroll
    for (int j = 0; j < STEPS; ++j) {
      x_packs[j] = make_uint4(0u, 0u, 0u, 0u);
      if (EVEN || thread + j * THREADS < VECTORS) x_packs[j] = load_stream(source + j * THREADS);
    }
  }

  float products[STEPS][8];
  float squares_low = 0.0f, squares_high = 0.0f, peak_low = 0.0f, peak_high = 0.0f;
#pragma unroll
  for (int j = 0; j < STEPS; ++j) {
    uint4 w_pack = make_uint4(0u, 0u, 0u, 0u);
    if (EVEN || thread + j * THREADS < VECTORS) w_pack = __ldg(w + thread + j * THREADS);
    const uint32_t x_pairs[4] = {x_packs[j].x, x_packs[j].y, x_packs[j].z, x_packs[j].w};
    const uint32_t w_pairs[4] = {w_pack.x, w_pack.y, w_pack.z, w_pack.w};
#pragma unroll
    for (int e = 0; e < 4; ++e) {
      const float a = low_half(x_pairs[e]), b = high_half(x_pairs[e]);
      squares_low = fmaf(a, a, squares_low);
      squares_high = fmaf(b, b, squares_high);
      products[j][2 * e] = a * low_half(w_pairs[e]);
      products[j][2 * e + 1] = b * high_half(w_pairs[e]);
      peak_low = fmaxf(peak_low, fabsf(products[j][2 * e]));
      peak_high = fmaxf(peak_high, fabsf(products[j][2 * e + 1]));
    }
  }

  float squares = squares_low + squares_high;
  const uint32_t peak_bits = __reduce_max_sync(0xffffffffu, __float_as_uint(fmaxf(peak_low, peak_high)));
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) squares += __shfl_xor_sync(0xffffffffu, squares, distance);
  if ((thread & 31) == 0) partials[thread >> 5] = make_float2(squares, __uint_as_float(peak_bits));
  __syncthreads();

  float total = partials[0].x, peak = partials[0].y;
#pragma unroll
  for (int i = 1; i < WARPS; ++i) {
    const float2 part = partials[i];
    total += part.x;
    peak = fmaxf(peak, part.y);
  }
  const float rstd = rsqrtf(fmaf(total, 1.0f / float(N), 1e-6f));
  const float scale = fmaxf(peak * rstd, 1e-6f) * (1.0f / 448.0f);
  const float factor = __fdividef(rstd, scale);

  // STORE: 0 ordinary, 1 streaming, 2 streaming until the tail.
  const bool streaming = STORE == 1 || (STORE == 2 && !in_tail);
  const bool kept = KEEP > 0 && row >= M - KEEP;
  uint64_t keep_policy;
  asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(keep_policy));
  uint2* target = out0 + int64_t{row} * VECTORS + thread;
#pragma unroll
  for (int j = 0; j < STEPS; ++j) {
    uint2 bytes;
    bytes.x = pack_fp8(products[j][0] * factor, products[j][1] * factor,
                       products[j][2] * factor, products[j][3] * factor);
    bytes.y = pack_fp8(products[j][4] * factor, products[j][5] * factor,
                       products[j][6] * factor, products[j][7] * factor);
    if (EVEN || thread + j * THREADS < VECTORS) {
      if (kept) {
        asm volatile("st.global.L2::cache_hint.v2.u32 [%0], {%1,%2}, %3;"
                     :: "l"(target + j * THREADS), "r"(bytes.x), "r"(bytes.y), "l"(keep_policy) : "memory");
      } else if (streaming) {
        __stcs(target + j * THREADS, bytes);
      } else {
        target[j * THREADS] = bytes;
      }
    }
  }
  if (thread == 0) out1[row] = scale;
}

// stoker: device code ends

}  // namespace rmsnorm_fp8_device

namespace rmsnorm_fp8_host {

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

}  // namespace rmsnorm_fp8_host

extern "C" size_t rmsnorm_fp8_workspace_bytes() { return 0; }

extern "C" cudaError_t rmsnorm_fp8_launch(const __nv_bfloat16* x, const __nv_bfloat16* w, __nv_fp8_e4m3* out0,
    float* out1, void* workspace, cudaStream_t stream) {
  namespace host = rmsnorm_fp8_host;
  cudaError_t error = host::check_pointers(16, {x, w, out0, out1});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)rmsnorm_fp8_device::rmsnorm_fp8_one_pass, {16384, 1, 1},
      {224, 1, 1}};

  if (!error) error = host::enqueue(launch_1, stream, x, w, out0, out1);
  return error;
}
