// gemv_int4: One token through 4-bit weights, two to a byte, with one scale for each group.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c gemv_int4.cu
//
// Call gemv_int4_launch, at the end of this file, with these dense row-major tensors:
// - packed: u8[28672, 4096]
// - scale: f16[28672, 64]
// - x: f16[8192]
// - out: f16[28672]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "knobs": {
    "BLOCKS": {"value": 3, "choices": [2, 3, 4]},
    "DEPTH": {"value": 2, "choices": [1, 2, 3, 4, 6]},
    "WAVES": {"value": 1, "choices": [1, 2, 3, 4]},
    "LOAD": {"value": 2, "choices": [0, 1, 2, 3]}
  },
  "requires": ["G == 128", "K == 1024 || K == 2048 || K == 4096 || K == 8192", "N % 2 == 0", "N >= 2"],
  "launches": [
    {
      "kernel": "gemv_int4_stream",
      "grid": ["min(N / 2, max(SM_COUNT * BLOCKS * WAVES, cdiv(N / 2, 56)))"],
      "block": ["K / 32"],
      "args": ["packed", "scale", "x", "out"]
    }
  ],
  "tuned": {
    "name": "gemv_int4",
    "spec": "spec.py",
    "dims": {"G": 128, "K": 8192, "N": 28672},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 2760604157",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 44.42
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

namespace gemv_int4_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int BLOCKS = 3;
inline constexpr int DEPTH = 2;
inline constexpr int G = 128;
inline constexpr int K = 8192;
inline constexpr int LOAD = 2;
inline constexpr int N = 28672;
inline constexpr int SM_COUNT = 132;
inline constexpr int WAVES = 1;

// stoker: device code begins

// out = dequantize(packed, scale) @ x. Memory is the bound, so the main loop only streams weights.
// A block spans a whole row: each thread owns 32 columns and keeps their x in registers. Row pairs
// are dealt round-robin to the blocks and pass through a ring of registers, with no barrier.
// A quad of lanes covers one scale group. In the mma, A's rows g and g + 8 are group g of the two
// weight rows and B's column g is that group's x, so the diagonals of D are the group sums.
// These go to shared memory, and are scaled and added once, at the end.

constexpr int THREADS = K / 32;  // also the 16-byte vectors in a packed row
constexpr int GROUPS = K / G;
constexpr int PAIRS = N / 2;
constexpr int WANTED_GRID = SM_COUNT * BLOCKS * WAVES;
constexpr int NEEDED_GRID = (PAIRS + 55) / 56;  // keeps shared memory below 48 KiB
constexpr int LARGER_GRID = WANTED_GRID > NEEDED_GRID ? WANTED_GRID : NEEDED_GRID;
constexpr int GRID = PAIRS < LARGER_GRID ? PAIRS : LARGER_GRID;
constexpr int MIN_PAIRS = PAIRS / GRID;
constexpr int MAX_PAIRS = (PAIRS + GRID - 1) / GRID;
// Steps that need no bounds check, for the product or for the refill.
constexpr int STEADY = MIN_PAIRS >= DEPTH ? (MIN_PAIRS / DEPTH - 1) * DEPTH : 0;
constexpr int ROW_LANES = GROUPS / 8;              // lanes that finish a row, 8 groups each
constexpr int PASSES = (2 * MAX_PAIRS + 31) / 32;  // a pass finishes 32 rows
constexpr int64_t STEP_VECTORS = int64_t{GRID} * 2 * THREADS;

// LOAD: bit 0 asks for a 256-byte prefetch, bit 1 for early eviction from L2.
__device__ __forceinline__ uint4 load_stream(const uint4* from, uint64_t policy) {
  uint4 v;
  if constexpr (LOAD == 0) {
    asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  } else if constexpr (LOAD == 1) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from) : "memory");
  } else if constexpr (LOAD == 2) {
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from), "l"(policy) : "memory");
  } else {
    asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.L2::256B.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from), "l"(policy) : "memory");
  }
  return v;
}

// Nibbles 0 and 4, less 8, as an exact half2: (1024 + q) - 1032.
__device__ __forceinline__ uint32_t low_nibbles(uint32_t word) {
  uint32_t biased, result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(biased) : "r"(word), "n"(0x000f000f), "n"(0x64006400));
  asm("sub.f16x2 %0, %1, %2;" : "=r"(result) : "r"(biased), "r"(0x64086408u));
  return result;
}

// Nibbles 1 and 5, less 8, as an exact half2: (1024 + 16 q) / 16 - 72.
__device__ __forceinline__ uint32_t high_nibbles(uint32_t word) {
  uint32_t biased, result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(biased) : "r"(word), "n"(0x00f000f0), "n"(0x64006400));
  asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(biased), "r"(0x2c002c00u), "r"(0xd480d480u));
  return result;
}

// Adds the products of nibbles 0, 4, 1 and 5 of a word from each of the two rows.
__device__ __forceinline__ void multiply_nibbles(float (&d)[4], uint32_t first, uint32_t second,
                                                 uint32_t b0, uint32_t b1) {
  const uint32_t a0 = low_nibbles(first), a1 = low_nibbles(second);
  const uint32_t a2 = high_nibbles(first), a3 = high_nibbles(second);
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ __forceinline__ void multiply_words(float (&d)[4], uint32_t first, uint32_t second, const uint4& b) {
  multiply_nibbles(d, first, second, b.x, b.y);
  multiply_nibbles(d, first >> 8, second >> 8, b.z, b.w);
}

// This quad's group sums for the two rows. They are valid in the lane that holds the diagonal.
__device__ __forceinline__ float2 multiply_pair(const uint4& first, const uint4& second,
                                                const uint4 (&x_frag)[4], bool odd_group) {
  float d[4] = {0.f, 0.f, 0.f, 0.f};
  multiply_words(d, first.x, second.x, x_frag[0]);
  multiply_words(d, first.y, second.y, x_frag[1]);
  multiply_words(d, first.z, second.z, x_frag[2]);
  multiply_words(d, first.w, second.w, x_frag[3]);
  return make_float2(odd_group ? d[1] : d[0], odd_group ? d[3] : d[2]);
}

__device__ __forceinline__ float scale_two(uint32_t scales, float first, float second) {
  const float low = __half2float(__ushort_as_half((unsigned short)(scales & 0xffffu)));
  const float high = __half2float(__ushort_as_half((unsigned short)(scales >> 16)));
  return fmaf(low, first, high * second);
}

__device__ __forceinline__ int global_row(int local_row) {
  return 2 * (int(blockIdx.x) + (local_row >> 1) * GRID) + (local_row & 1);
}

__global__ void __launch_bounds__(THREADS, BLOCKS)
gemv_int4_stream(const uint4* __restrict__ packed, const uint4* __restrict__ scale,
                 const uint4* __restrict__ x, f16* __restrict__ out) {
  __shared__ __align__(16) float group_sums[2 * MAX_PAIRS * GROUPS];
  __shared__ __align__(16) uint4 group_scales[2 * MAX_PAIRS * ROW_LANES];

  const int tid = threadIdx.x;
  const int pair_count = MIN_PAIRS + (int(blockIdx.x) < PAIRS % GRID ? 1 : 0);

  uint64_t policy = 0;
  if constexpr (LOAD >= 2) {
    asm volatile("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  }

  // Start every first load before waiting for any.
  uint4 x_frag[4];
#pragma unroll
  for (int j = 0; j < 4; ++j) x_frag[j] = __ldg(x + tid * 4 + j);

  const uint4* next = packed + int64_t(blockIdx.x) * 2 * THREADS + tid;
  uint4 ring[DEPTH][2];
#pragma unroll
  for (int slot = 0; slot < DEPTH; ++slot) {
    ring[slot][0] = make_uint4(0u, 0u, 0u, 0u);
    ring[slot][1] = make_uint4(0u, 0u, 0u, 0u);
    if (slot < MIN_PAIRS || slot < pair_count) {
      ring[slot][0] = load_stream(next + slot * STEP_VECTORS, policy);
      ring[slot][1] = load_stream(next + slot * STEP_VECTORS + THREADS, policy);
    }
  }
  next += DEPTH * STEP_VECTORS;

  // Each thread fetches the scales that it will itself use at the end.
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    const int chunk = pass * THREADS + tid;
    const int local_row = chunk / ROW_LANES;
    if (local_row < 2 * pair_count) {
      const uint4* from = scale + int64_t(global_row(local_row)) * ROW_LANES + chunk % ROW_LANES;
      const uint32_t to = uint32_t(__cvta_generic_to_shared(&group_scales[chunk]));
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(to), "l"(from) : "memory");
    }
  }
  asm volatile("cp.async.commit_group;" ::: "memory");

  // Put x in the order in which the nibbles come out: (0,4) (1,5) (2,6) (3,7).
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const uint4 v = x_frag[j];
    x_frag[j] = make_uint4(__byte_perm(v.x, v.z, 0x5410), __byte_perm(v.x, v.z, 0x7632),
                           __byte_perm(v.y, v.w, 0x5410), __byte_perm(v.y, v.w, 0x7632));
  }

  const int group = tid >> 2;
  const bool odd_group = (group & 1) != 0;
  const bool on_diagonal = (tid & 3) == ((group & 7) >> 1);

#pragma unroll 1
  for (int base = 0; base < STEADY; base += DEPTH) {
#pragma unroll
    for (int slot = 0; slot < DEPTH; ++slot) {
      const float2 sums = multiply_pair(ring[slot][0], ring[slot][1], x_frag, odd_group);
      ring[slot][0] = load_stream(next + slot * STEP_VECTORS, policy);
      ring[slot][1] = load_stream(next + slot * STEP_VECTORS + THREADS, policy);
      if (on_diagonal) {
        group_sums[2 * (base + slot) * GROUPS + group] = sums.x;
        group_sums[(2 * (base + slot) + 1) * GROUPS + group] = sums.y;
      }
    }
    next += DEPTH * STEP_VECTORS;
  }

  // Drain the ring. Here `next` points at step STEADY + DEPTH.
#pragma unroll
  for (int j = 0; j < MAX_PAIRS - STEADY; ++j) {
    const int step = STEADY + j;
    const int slot = j % DEPTH;
    if (step < MIN_PAIRS || step < pair_count) {
      const float2 sums = multiply_pair(ring[slot][0], ring[slot][1], x_frag, odd_group);
      if (step + DEPTH < MAX_PAIRS && step + DEPTH < pair_count) {
        ring[slot][0] = load_stream(next + j * STEP_VECTORS, policy);
        ring[slot][1] = load_stream(next + j * STEP_VECTORS + THREADS, policy);
      }
      if (on_diagonal) {
        group_sums[2 * step * GROUPS + group] = sums.x;
        group_sums[(2 * step + 1) * GROUPS + group] = sums.y;
      }
    }
  }

  asm volatile("cp.async.wait_group 0;" ::: "memory");
  __syncthreads();

  // Scale the group sums and add them up, ROW_LANES lanes to a row.
  float totals[PASSES];
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    const int chunk = pass * THREADS + tid;
    totals[pass] = 0.f;
    if (chunk / ROW_LANES < 2 * pair_count) {
      const uint4 s = group_scales[chunk];
      const float4 low = *reinterpret_cast<const float4*>(&group_sums[chunk * 8]);
      const float4 high = *reinterpret_cast<const float4*>(&group_sums[chunk * 8 + 4]);
      totals[pass] = (scale_two(s.x, low.x, low.y) + scale_two(s.y, low.z, low.w)) +
                     (scale_two(s.z, high.x, high.y) + scale_two(s.w, high.z, high.w));
    }
  }
#pragma unroll
  for (int distance = ROW_LANES / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass)
      totals[pass] += __shfl_xor_sync(0xffffffffu, totals[pass], distance);
  }
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass) {
    const int local_row = pass * 32 + tid / ROW_LANES;
    if (tid % ROW_LANES == 0 && local_row < 2 * pair_count)
      out[global_row(local_row)] = __float2half_rn(totals[pass]);
  }
}

// stoker: device code ends

}  // namespace gemv_int4_device

namespace gemv_int4_host {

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

}  // namespace gemv_int4_host

extern "C" size_t gemv_int4_workspace_bytes() { return 0; }

extern "C" cudaError_t gemv_int4_launch(const uint8_t* packed, const __half* scale, const __half* x,
    __half* out, void* workspace, cudaStream_t stream) {
  namespace host = gemv_int4_host;
  cudaError_t error = host::check_pointers(16, {packed, scale, x, out});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)gemv_int4_device::gemv_int4_stream, {396, 1, 1}, {256, 1, 1}};

  if (!error) error = host::enqueue(launch_1, stream, packed, scale, x, out);
  return error;
}
