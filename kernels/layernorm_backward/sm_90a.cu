// layernorm_backward: The gradients of layer normalisation, with the statistics computed again.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c layernorm_backward.cu
//
// Call layernorm_backward_launch, at the end of this file, with these dense row-major tensors:
// - grad: bf16[16384, 4096]
// - x: bf16[16384, 4096]
// - w: bf16[4096]
// - out0: bf16[16384, 4096]
// - out1: bf16[4096]
// - out2: bf16[4096]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "knobs": {
    "THREADS": {"value": 512, "choices": [256, 512]},
    "STAGES": {"value": 3, "choices": [2, 3, 4, 5, 6, 8]},
    "CLAIM_ROWS": {"value": 1, "choices": [0, 1, 2]},
    "EVICT_LOADS": {"value": 0, "choices": [0, 1]},
    "STREAM_STORES": {"value": 0, "choices": [0, 1]}
  },
  "requires": ["N % (8 * THREADS) == 0", "N <= 4096", "STAGES * N * 4 + 10240 <= 232448"],
  "workspace": "SM_COUNT * N * 8 + 256",
  "launches": [
    {
      "kernel": "layernorm_backward_balanced",
      "grid": ["SM_COUNT"],
      "block": ["THREADS + 32"],
      "shared": "STAGES * N * 4",
      "cooperative": true,
      "args": ["grad", "x", "w", "out0", "out1", "out2", "workspace"]
    }
  ],
  "tuned": {
    "name": "layernorm_backward",
    "spec": "spec.py",
    "dims": {"M": 16384, "N": 4096},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 1913970780",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 133.98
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
#include <cooperative_groups.h>

namespace layernorm_backward_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int CLAIM_ROWS = 1;
inline constexpr int EVICT_LOADS = 0;
inline constexpr int M = 16384;
inline constexpr int N = 4096;
inline constexpr int SM_COUNT = 132;
inline constexpr int STAGES = 3;
inline constexpr int STREAM_STORES = 0;
inline constexpr int THREADS = 512;

// stoker: device code begins

// Layer-norm backward in one pass over memory and one launch.
// A producer warp streams rows of x and grad through a ring of bulk copies. After a few fixed rounds it
// claims CLAIM_ROWS rows at a time from a counter (0: fixed shares throughout), so all SMs end together
// and memory is swept in order. The counter is cleared while the first copies are in flight.
// A consumer thread owns fixed columns and keeps w and both column sums in registers. The next row's sum
// of x is reduced with this row's three centred sums: one barrier per row, and no cancellation.
// After a grid barrier, the same blocks add up the column sums.

constexpr int WARPS = THREADS / 32;         // consumer warps
constexpr int VECTORS = N / (8 * THREADS);  // 16-byte vectors of a row for each consumer
constexpr int ROW_BYTES = N * 2;
constexpr int STAGE_BYTES = 2 * ROW_BYTES;  // a row of x, then a row of grad
constexpr bool CLAIMING = CLAIM_ROWS > 0;
constexpr int CLAIM_SIZE = CLAIMING ? CLAIM_ROWS : 1;
constexpr int FIXED_ROUNDS = 2 * STAGES;    // rows that a block takes before its first claim
constexpr int MERGE_GROUPS = THREADS / 16;
constexpr int MERGE_LOADS = (SM_COUNT + MERGE_GROUPS - 1) / MERGE_GROUPS;

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ void unpack8(const uint4 bits, float (&values)[8]) {
  values[0] = __uint_as_float(bits.x << 16);
  values[1] = __uint_as_float(bits.x & 0xffff0000u);
  values[2] = __uint_as_float(bits.y << 16);
  values[3] = __uint_as_float(bits.y & 0xffff0000u);
  values[4] = __uint_as_float(bits.z << 16);
  values[5] = __uint_as_float(bits.z & 0xffff0000u);
  values[6] = __uint_as_float(bits.w << 16);
  values[7] = __uint_as_float(bits.w & 0xffff0000u);
}

__device__ __forceinline__ uint32_t pack2(float low, float high) {
  uint32_t bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

__device__ __forceinline__ void copy_row(uint32_t target, const bf16* source, uint32_t barrier) {
  if (EVICT_LOADS) {
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], %4;"
        :: "r"(target), "l"(source), "r"(uint32_t(ROW_BYTES)), "r"(barrier), "l"(policy) : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :: "r"(target), "l"(source), "r"(uint32_t(ROW_BYTES)), "r"(barrier) : "memory");
  }
}

__device__ __forceinline__ void signal_stage(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
}

// Publishes a stage's row number and starts its copies. A row of M or more marks the end.
__device__ __forceinline__ void fill_stage(uint32_t target, uint32_t barrier, int* row_slot, const bf16* x,
                                           const bf16* grad, int row) {
  *row_slot = row;
  if (row < M) {
    const int64_t offset = int64_t(row) * N;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 :: "r"(barrier), "r"(uint32_t(STAGE_BYTES)) : "memory");
    copy_row(target, x + offset, barrier);
    copy_row(target + ROW_BYTES, grad + offset, barrier);
  } else {
    signal_stage(barrier);
  }
}

__device__ __forceinline__ void await_stage(uint32_t barrier, uint32_t parity) {
  uint32_t done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  } while (!done);
}

__device__ __forceinline__ float4 load_partial(const float4* source) {
  float4 value;
  asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(value.x), "=f"(value.y), "=f"(value.z), "=f"(value.w) : "l"(source) : "memory");
  return value;
}

// Sums four values over a warp in six shuffles. A lane receives the total of value number lane % 4.
__device__ __forceinline__ float warp_sum4(float v0, float v1, float v2, float v3, int lane) {
  const bool odd = (lane & 1) != 0;
  const bool upper = (lane & 2) != 0;
  const float first = (odd ? v1 : v0) + __shfl_xor_sync(~0u, odd ? v0 : v1, 1);
  const float second = (odd ? v3 : v2) + __shfl_xor_sync(~0u, odd ? v2 : v3, 1);
  float total = (upper ? second : first) + __shfl_xor_sync(~0u, upper ? first : second, 2);
  total += __shfl_xor_sync(~0u, total, 4);
  total += __shfl_xor_sync(~0u, total, 8);
  total += __shfl_xor_sync(~0u, total, 16);
  return total;
}

__global__ void __launch_bounds__(THREADS + 32, 1)
layernorm_backward_balanced(const bf16* __restrict__ grad, const bf16* __restrict__ x, const uint4* __restrict__ w,
                            uint4* __restrict__ dx, bf16* weight_grad, bf16* bias_grad, float4* partials) {
  extern __shared__ __align__(128) unsigned char ring[];
  __shared__ __align__(16) float warp_sums[2][4][WARPS + 4];
  __shared__ __align__(16) float group_sums[MERGE_GROUPS][64];
  __shared__ __align__(8) uint64_t full[STAGES];
  __shared__ __align__(8) uint64_t empty[STAGES];
  __shared__ int stage_row[STAGES];

  const int thread = threadIdx.x;
  const int block = blockIdx.x;
  const int lane = thread & 31;
  const int warp = thread >> 5;
  const bool consumer = thread < THREADS;
  const uint32_t ring_base = shared_address(ring);
  const uint32_t full_base = shared_address(full);
  const uint32_t empty_base = shared_address(empty);
  int* claimed = reinterpret_cast<int*>(partials + SM_COUNT * (N / 2));

  if (CLAIMING && block == 0 && thread == 0) *claimed = 0;
  uint4 weight_bits[VECTORS];
#pragma unroll
  for (int v = 0; v < VECTORS; ++v) weight_bits[v] = __ldg(w + thread % THREADS + v * THREADS);
  if (thread == THREADS) {
#pragma unroll
    for (int s = 0; s < STAGES; ++s) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(full_base + 8 * s) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(empty_base + 8 * s) : "memory");
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#pragma unroll
    for (int s = 0; s < STAGES; ++s)
      fill_stage(ring_base + s * STAGE_BYTES, full_base + 8 * s, &stage_row[s], x, grad, block + s * SM_COUNT);
  }
  __syncwarp();
  // This barrier passes while the first copies are in flight.
  if (CLAIMING) cooperative_groups::this_grid().sync();
  else __syncthreads();

  int stage = 0;
  uint32_t parity = 0;
  if (!consumer) {
    if (lane == 0) {
      int row = block + (STAGES - 1) * SM_COUNT;  // the last row published; a block's rows only increase
#pragma unroll 1
      for (int turn = STAGES; row < M; ++turn) {
        if (!CLAIMING || turn < FIXED_ROUNDS) row += SM_COUNT;
        else if ((turn - FIXED_ROUNDS) % CLAIM_SIZE == 0)
          row = FIXED_ROUNDS * SM_COUNT + atomicAdd(claimed, int(CLAIM_SIZE));
        else ++row;
        await_stage(empty_base + 8 * stage, parity);
        fill_stage(ring_base + stage * STAGE_BYTES, full_base + 8 * stage, &stage_row[stage], x, grad, row);
        if (++stage == STAGES) {
          stage = 0;
          parity ^= 1u;
        }
      }
    }
    __syncwarp();
  } else {
    float weight[VECTORS][8], weight_sum[VECTORS][8], bias_sum[VECTORS][8];
    float centred[VECTORS][8], row_grad[VECTORS][8];  // the current row: x - mean, and grad
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
      unpack8(weight_bits[v], weight[v]);
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        weight_sum[v][e] = 0.0f;
        bias_sum[v][e] = 0.0f;
        centred[v][e] = 0.0f;
        row_grad[v][e] = 0.0f;
      }
    }

    // Each step takes in the next row, and finishes the current one.
    int current_row = -1;
#pragma unroll 1
    for (int step = 0; current_row < M; ++step) {
      await_stage(full_base + 8 * stage, parity);
      const int next_row = stage_row[stage];
      uint4 next_x_bits[VECTORS], next_grad_bits[VECTORS];
      if (next_row < M) {
        const uint4* source = reinterpret_cast<const uint4*>(ring + stage * STAGE_BYTES) + thread;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
          next_x_bits[v] = source[v * THREADS];
          next_grad_bits[v] = source[N / 8 + v * THREADS];
        }
      } else {
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
          next_x_bits[v] = make_uint4(0u, 0u, 0u, 0u);
          next_grad_bits[v] = make_uint4(0u, 0u, 0u, 0u);
        }
      }

      float next_x[VECTORS][8], scaled[VECTORS][8];
      float sum_next = 0.0f, sum_square = 0.0f, sum_scaled = 0.0f, sum_product = 0.0f;
#pragma unroll
      for (int v = 0; v < VECTORS; ++v) {
        unpack8(next_x_bits[v], next_x[v]);
#pragma unroll
        for (int e = 0; e < 8; ++e) {
          scaled[v][e] = row_grad[v][e] * weight[v][e];
          sum_square = fmaf(centred[v][e], centred[v][e], sum_square);
          sum_scaled += scaled[v][e];
          sum_product = fmaf(scaled[v][e], centred[v][e], sum_product);
          sum_next += next_x[v][e];
        }
      }
      const float warp_total = warp_sum4(sum_next, sum_square, sum_scaled, sum_product, lane);
      if (lane < 4) warp_sums[step & 1][lane][warp] = warp_total;
      asm volatile("bar.sync 1, %0;" :: "n"(THREADS) : "memory");

      // Every consumer has read this stage, so it can be filled again.
      if (thread == 0) signal_stage(empty_base + 8 * stage);
      __syncwarp();
      if (++stage == STAGES) {
        stage = 0;
        parity ^= 1u;
      }

      const float4* slots = reinterpret_cast<const float4*>(&warp_sums[step & 1][lane & 3][0]);
      float average = 0.0f;
#pragma unroll
      for (int k = 0; k < WARPS / 4; ++k) {
        const float4 four = slots[k];
        average += (four.x + four.y) + (four.z + four.w);
      }
      average *= 1.0f / float(N);
      const float next_mean = __shfl_sync(~0u, average, 0);
      const float variance = __shfl_sync(~0u, average, 1);
      const float mean_scaled = __shfl_sync(~0u, average, 2);
      const float mean_product = __shfl_sync(~0u, average, 3);

      if (current_row >= 0) {
        const float rstd = rsqrtf(variance + 1e-5f);
        const float shift = -mean_scaled * rstd;
        const float slope = -(mean_product * rstd) * rstd;
        uint4* target = dx + int64_t(current_row) * (N / 8) + thread;
#pragma unroll
        for (int v = 0; v < VECTORS; ++v) {
          float result[8];
#pragma unroll
          for (int e = 0; e < 8; ++e) {
            const float normal = centred[v][e] * rstd;
            result[e] = fmaf(normal, slope, fmaf(scaled[v][e], rstd, shift));
            weight_sum[v][e] = fmaf(row_grad[v][e], normal, weight_sum[v][e]);
            bias_sum[v][e] += row_grad[v][e];
          }
          const uint4 bits = make_uint4(pack2(result[0], result[1]), pack2(result[2], result[3]),
                                        pack2(result[4], result[5]), pack2(result[6], result[7]));
          if (STREAM_STORES) __stcs(target + v * THREADS, bits);
          else target[v * THREADS] = bits;
        }
      }

#pragma unroll
      for (int v = 0; v < VECTORS; ++v) {
        unpack8(next_grad_bits[v], row_grad[v]);
#pragma unroll
        for (int e = 0; e < 8; ++e) centred[v][e] = next_x[v][e] - next_mean;
      }
      current_row = next_row;
    }

    // A block's partial sums: N floats for the weight, then N for the bias. Each set holds the first four
    // columns of every vector and then the last four, so that a warp writes whole lines.
    float4* mine = partials + block * (N / 2);
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
#pragma unroll
      for (int part = 0; part < 2; ++part) {
        const int at = part * (N / 8) + thread + v * THREADS;
        mine[at] = make_float4(weight_sum[v][4 * part], weight_sum[v][4 * part + 1],
                               weight_sum[v][4 * part + 2], weight_sum[v][4 * part + 3]);
        mine[N / 4 + at] = make_float4(bias_sum[v][4 * part], bias_sum[v][4 * part + 1],
                                       bias_sum[v][4 * part + 2], bias_sum[v][4 * part + 3]);
      }
    }
  }

  cooperative_groups::this_grid().sync();

  // A tile is 64 of the 2 N columns; groups of 16 threads share the blocks' partial sums.
#pragma unroll 1
  for (int tile = block; tile < N / 32; tile += SM_COUNT) {
    const bool is_bias = tile >= N / 64;
    const int column_tile = tile % (N / 64);
    if (consumer) {
      const int quad = thread & 15;
      const int group = thread >> 4;
      const float4* source = partials + (is_bias ? N / 4 : 0) + (quad & 1) * (N / 8) + column_tile * 8 + (quad >> 1);
      float4 loaded[MERGE_LOADS];
#pragma unroll
      for (int k = 0; k < MERGE_LOADS; ++k) {
        const int owner = group + MERGE_GROUPS * k;
        loaded[k] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        if (owner < SM_COUNT) loaded[k] = load_partial(source + owner * (N / 2));
      }
      float4 sum = loaded[0];
#pragma unroll
      for (int k = 1; k < MERGE_LOADS; ++k) {
        sum.x += loaded[k].x;
        sum.y += loaded[k].y;
        sum.z += loaded[k].z;
        sum.w += loaded[k].w;
      }
      *reinterpret_cast<float4*>(&group_sums[group][4 * quad]) = sum;
    }
    __syncthreads();
    if (thread < 64) {
      float total = 0.0f;
#pragma unroll
      for (int k = 0; k < MERGE_GROUPS; ++k) total += group_sums[k][thread];
      bf16* output = is_bias ? bias_grad : weight_grad;
      output[column_tile * 64 + thread] = __float2bfloat16(total);
    }
    __syncthreads();
  }
}

// stoker: device code ends

}  // namespace layernorm_backward_device

namespace layernorm_backward_host {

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

}  // namespace layernorm_backward_host

extern "C" size_t layernorm_backward_workspace_bytes() { return 4325632; }

extern "C" cudaError_t layernorm_backward_launch(const __nv_bfloat16* grad, const __nv_bfloat16* x,
    const __nv_bfloat16* w, __nv_bfloat16* out0, __nv_bfloat16* out1, __nv_bfloat16* out2, void* workspace,
    cudaStream_t stream) {
  namespace host = layernorm_backward_host;
  cudaError_t error = host::check_pointers(16, {grad, x, w, out0, out1, out2});
  if (!error) error = host::check_pointers(256, {workspace});
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)layernorm_backward_device::layernorm_backward_balanced,
      {132, 1, 1}, {544, 1, 1}, 49152, {0, 0, 0}, host::kCooperative};

  if (!error) error = host::enqueue(launch_1, stream, grad, x, w, out0, out1, out2, workspace);
  return error;
}
