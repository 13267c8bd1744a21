// expert_router: Mixture-of-experts routing: each token's 8 best of 256 experts, and their softmax weights.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c expert_router.cu
//
// Call expert_router_launch, at the end of this file, with these dense row-major tensors:
// - logits: f32[32768, 256]
// - out0: f32[32768, 8]
// - out1: i32[32768, 8]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "knobs": {
    "WARPS": {"value": 11, "choices": [8, 11, 13, 16, 21, 24, 32]},
    "COPY": {"value": 2, "choices": [0, 1, 2]},
    "AHEAD": {"value": 1, "choices": [1, 2, 3]},
    "EVICT_FIRST": {"value": 0, "choices": [0, 1]},
    "CONTIGUOUS": {"value": 0, "choices": [0, 1]},
    "STREAM_STORES": {"value": 1, "choices": [0, 1]}
  },
  "requires": [
    "E == 256",
    "K == 8",
    "T % 4 == 0",
    "AHEAD <= 3",
    "COPY > 0 || AHEAD == 1",
    "WARPS * (4096 * (1 + min(COPY, 1) * AHEAD) + 896) <= 232448"
  ],
  "launches": [
    {
      "kernel": "route_tokens",
      "grid": ["SM_COUNT"],
      "block": ["WARPS * 32"],
      "shared": "WARPS * (4096 * (1 + min(COPY, 1) * AHEAD) + 896)",
      "args": ["logits", "out0", "out1"]
    }
  ],
  "tuned": {
    "name": "expert_router",
    "spec": "spec.py",
    "dims": {"E": 256, "K": 8, "T": 32768},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 2651604594",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 16.38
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

namespace expert_router_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int AHEAD = 1;
inline constexpr int CONTIGUOUS = 0;
inline constexpr int COPY = 2;
inline constexpr int E = 256;
inline constexpr int EVICT_FIRST = 0;
inline constexpr int K = 8;
inline constexpr int SM_COUNT = 132;
inline constexpr int STREAM_STORES = 1;
inline constexpr int T = 32768;
inline constexpr int WARPS = 11;

// stoker: device code begins

// Top 8 of 256 logits for each token, and their softmax weights, as a persistent pipeline bound by DRAM.
// Each warp streams tiles of 4 rows (8 lanes to a row) through its own ring, with AHEAD tiles in flight.
// COPY: 0 prefetches into registers, 1 uses cp.async, 2 uses bulk copies.
// The 8th largest of a row's 32 group maxima prunes it to about 9 candidates, which are ranked exactly as
// 64-bit (value, index) keys. Independent chains run side by side, so the last tile finishes soon after it lands.

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int TILES = T / 4;
constexpr int TILE_BYTES = 4096;
constexpr int BUFFERS = COPY == 0 ? 1 : AHEAD + 1;
constexpr int LIST_SIZE = 16;
constexpr int EAGER_POPS = 4;

// A warp's shared memory: the ring, 4 padded lists, the winners' numerators and experts, the barriers.
constexpr int LISTS_AT = BUFFERS * TILE_BYTES;
constexpr int NUMERATORS_AT = LISTS_AT + 576;
constexpr int EXPERTS_AT = NUMERATORS_AT + 128;
constexpr int BARRIERS_AT = EXPERTS_AT + 128;
constexpr int WARP_BYTES = LISTS_AT + 896;

__device__ __forceinline__ void load_tile(float4 (&v)[8], const float4* from, uint64_t policy) {
#pragma unroll
  for (int j = 0; j < 8; ++j) {
    const float4* p = from + j * 8;
    if (EVICT_FIRST) {
      asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.f32 {%0,%1,%2,%3}, [%4], %5;"
                   : "=f"(v[j].x), "=f"(v[j].y), "=f"(v[j].z), "=f"(v[j].w) : "l"(p), "l"(policy) : "memory");
    } else {
      asm volatile("ld.global.nc.L1::no_allocate.v4.f32 {%0,%1,%2,%3}, [%4];"
                   : "=f"(v[j].x), "=f"(v[j].y), "=f"(v[j].z), "=f"(v[j].w) : "l"(p) : "memory");
    }
  }
}

// Starts the copy of a tile, if there is one, into a stage of the warp's ring.
__device__ __forceinline__ void start_copy(const float4* logits, int tile, int end, uint32_t ring, int stage,
                                           int lane, uint64_t policy) {
  const uint32_t to = ring + stage * TILE_BYTES;
  if (COPY == 1) {
    if (tile < end) {
      const float4* from = logits + int64_t(tile) * 256 + lane;
#pragma unroll
      for (int j = 0; j < 8; ++j) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :: "r"(to + lane * 16 + j * 512), "l"(from + j * 32) : "memory");
      }
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  } else if (lane == 0 && tile < end) {
    const float4* from = logits + int64_t(tile) * 256;
    const uint32_t barrier = ring + BARRIERS_AT + stage * 8;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 4096;" :: "r"(barrier) : "memory");
    if (EVICT_FIRST) {
      asm volatile(
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], %4;"
          :: "r"(to), "l"(from), "r"(4096), "r"(barrier), "l"(policy) : "memory");
    } else {
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                   :: "r"(to), "l"(from), "r"(4096), "r"(barrier) : "memory");
    }
  }
}

__device__ __forceinline__ void wait_barrier(uint32_t barrier, uint32_t parity) {
  uint32_t done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(barrier), "r"(parity) : "memory");
  } while (done == 0u);
}

__device__ __forceinline__ float largest_of(const float4& a) {
  return fmaxf(fmaxf(a.x, a.y), fmaxf(a.z, a.w));
}

__device__ __forceinline__ void order_pair(float& high, float& low) {
  const float larger = fmaxf(high, low);
  low = fminf(high, low);
  high = larger;
}

// Sorts a bitonic sequence of four, largest first.
__device__ __forceinline__ void sort_bitonic(float (&g)[4]) {
  order_pair(g[0], g[2]);
  order_pair(g[1], g[3]);
  order_pair(g[0], g[1]);
  order_pair(g[2], g[3]);
}

// The 8th largest of the 32 values that 8 neighbouring lanes hold; `top` becomes the largest.
__device__ __forceinline__ float eighth_largest(float (&g)[4], bool odd, float& top) {
  float other[4];
  order_pair(g[0], g[1]);
  order_pair(g[2], g[3]);
  order_pair(g[0], g[2]);
  order_pair(g[1], g[3]);
  order_pair(g[1], g[2]);
  // Each pair of lanes sorts its 8; the even lane keeps the upper half.
#pragma unroll
  for (int i = 0; i < 4; ++i) other[i] = __shfl_xor_sync(ALL_LANES, g[3 - i], 1);
#pragma unroll
  for (int i = 0; i < 4; ++i) g[i] = odd ? fminf(g[i], other[i]) : fmaxf(g[i], other[i]);
  sort_bitonic(g);
  // The best 8 of four lanes, sorted over each pair.
#pragma unroll
  for (int i = 0; i < 4; ++i) other[i] = __shfl_xor_sync(ALL_LANES, g[3 - i], 3);
#pragma unroll
  for (int i = 0; i < 4; ++i) g[i] = fmaxf(g[i], other[i]);
#pragma unroll
  for (int i = 0; i < 4; ++i) other[i] = __shfl_xor_sync(ALL_LANES, g[i], 1);
#pragma unroll
  for (int i = 0; i < 4; ++i) g[i] = odd ? fminf(g[i], other[i]) : fmaxf(g[i], other[i]);
  sort_bitonic(g);
  // The best 8 of all, and the least of them. An even lane's g[0] ends as the largest of all, or as the
  // largest of its half; lanes 0 and 4 cover both halves.
#pragma unroll
  for (int i = 0; i < 4; ++i) other[i] = __shfl_xor_sync(ALL_LANES, g[3 - i], 5);
#pragma unroll
  for (int i = 0; i < 4; ++i) g[i] = fmaxf(g[i], other[i]);
  const float least = fminf(fminf(g[0], g[1]), fminf(g[2], g[3]));
  const float eighth = fminf(least, __shfl_xor_sync(ALL_LANES, least, 1));
  const float left = __shfl_sync(ALL_LANES, g[0], 0, 8);
  const float right = __shfl_sync(ALL_LANES, g[0], 4, 8);
  top = fmaxf(left, right);
  return eighth;
}

// Shifts in a 1 if the value is below the threshold.
__device__ __forceinline__ unsigned push_below(unsigned bits, float value, float minus_threshold) {
  return __funnelshift_l(__float_as_uint(__fadd_rn(value, minus_threshold)), bits, 1);
}

// Removes one candidate from a lane's mask, and returns its key. A float's bits, as the upper word of a
// double, keep their order; the lower word makes the first index win a tie. An empty mask reads the lane's
// last column, which is in range.
__device__ __forceinline__ double pop_key(unsigned& mask, uint32_t row_address, int member) {
  const unsigned rest = mask & (mask - 1u);
  unsigned bit;
  asm("bfind.u32 %0, %1;" : "=r"(bit) : "r"(mask ^ rest));
  mask = rest;
  const int column = int(((bit << 3) | bit) & 0xE3u) | (member << 2);
  float value;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(row_address + column * 4) : "memory");
  const int upper = __float_as_int(__fadd_rn(value, 0.0f));  // -0 becomes +0
  return __hiloint2double(upper, column ^ (~(upper >> 31) & 255));
}

__device__ __forceinline__ void store_key_if_less(uint32_t address, double key, int index, int limit) {
  asm volatile("{ .reg .pred p; setp.lt.s32 p, %2, %3; @p st.shared.f64 [%0], %1; }"
               :: "r"(address), "d"(key), "r"(index), "r"(limit) : "memory");
}

__device__ __forceinline__ void count_if_greater(int& rank, double other, double key) {
  asm("{ .reg .pred p; setp.gt.f64 p, %1, %2; @p add.s32 %0, %0, 1; }" : "+r"(rank) : "d"(other), "d"(key));
}

__device__ __forceinline__ int expert_of(double key) {
  return (__double2loint(key) ^ ~(__double2hiint(key) >> 31)) & 255;
}

__device__ __forceinline__ float numerator_of(double key, float top) {
  const float exponent = (__int_as_float(__double2hiint(key)) - top) * 1.4426950408889634f;
  float result;
  asm volatile("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(exponent));
  return result;
}

__global__ void __launch_bounds__(WARPS * 32, 1)
route_tokens(const float4* __restrict__ logits, float* __restrict__ out0, int* __restrict__ out1) {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];

  const int lane = threadIdx.x & 31;
  const int warp = __shfl_sync(ALL_LANES, int(threadIdx.x >> 5), 0);
  const int member = lane & 7;
  const int team = lane >> 3;
  const int block = blockIdx.x;

  // Either way, the blocks' shares differ by one tile at most.
  constexpr int STEP = CONTIGUOUS ? WARPS : WARPS * SM_COUNT;
  int tile = CONTIGUOUS ? block * TILES / SM_COUNT + warp : warp * SM_COUNT + block;
  const int end = CONTIGUOUS ? (block + 1) * TILES / SM_COUNT : TILES;
  if (tile >= end) return;

  unsigned char* own = shared_bytes + warp * WARP_BYTES;
  const uint32_t ring = uint32_t(__cvta_generic_to_shared(own));

  uint64_t policy = 0;
  if (EVICT_FIRST) asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));

  // Component c of v[j] is column 32 * j + 4 * member + c, and bit 4 * j + c of the lane's mask.
  float4 v[8];
  const float4* source = logits + team * 64 + member;
  if (COPY == 0) {
    load_tile(v, source + int64_t(tile) * 256, policy);
  } else {
    if (COPY == 2 && lane == 0) {
#pragma unroll
      for (int s = 0; s < BUFFERS; ++s) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(ring + BARRIERS_AT + s * 8) : "memory");
      }
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncwarp();
#pragma unroll
    for (int s = 0; s < AHEAD; ++s) start_copy(logits, tile + s * STEP, end, ring, s, lane, policy);
    __syncwarp();
  }

  double* list = reinterpret_cast<double*>(own + LISTS_AT) + team * (LIST_SIZE + 2);
  const uint32_t list_address = ring + LISTS_AT + team * (LIST_SIZE + 2) * 8;
  float* numerators = reinterpret_cast<float*>(own + NUMERATORS_AT) + team * 8;
  int* experts = reinterpret_cast<int*>(own + EXPERTS_AT) + team * 8;
  const double lowest_key = __hiloint2double(int(0xff800000u), -1);

  int stage = 0;
  uint32_t parity = 0;

#pragma unroll 1
  while (true) {
    const int row_offset = stage * TILE_BYTES + team * 1024;
    float4* row = reinterpret_cast<float4*>(own + row_offset);
    const uint32_t row_address = ring + row_offset;
    const int next_tile = tile + STEP;

    reinterpret_cast<double2*>(list)[member] = make_double2(lowest_key, lowest_key);
    if (COPY == 1) asm volatile("cp.async.wait_group %0;" :: "n"(AHEAD - 1) : "memory");
    if (COPY == 2) wait_barrier(ring + BARRIERS_AT + stage * 8, parity);
    __syncwarp();

    if (COPY == 0) {
#pragma unroll
      for (int j = 0; j < 8; ++j) row[j * 8 + member] = v[j];
    } else {
      // The previous tile's stage is free.
      start_copy(logits, tile + AHEAD * STEP, end, ring, stage == 0 ? BUFFERS - 1 : stage - 1, lane, policy);
      __syncwarp();
#pragma unroll
      for (int j = 0; j < 8; ++j) v[j] = row[j * 8 + member];
    }

    float maxima[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) maxima[i] = fmaxf(largest_of(v[2 * i]), largest_of(v[2 * i + 1]));

    // Either zero gives +0 here, so a logit equal to the threshold never gets a sign bit.
    float top;
    const float minus_threshold = __fsub_rn(0.0f, eighth_largest(maxima, (member & 1) != 0, top));
    unsigned below[2] = {0u, 0u};
#pragma unroll
    for (int j = 3; j >= 0; --j) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        below[h] = push_below(below[h], v[4 * h + j].w, minus_threshold);
        below[h] = push_below(below[h], v[4 * h + j].z, minus_threshold);
        below[h] = push_below(below[h], v[4 * h + j].y, minus_threshold);
        below[h] = push_below(below[h], v[4 * h + j].x, minus_threshold);
      }
    }
    const unsigned mask = ~(below[0] | (below[1] << 16));

    if (COPY == 0 && next_tile < end) load_tile(v, source + int64_t(next_tile) * 256, policy);

    // A lane's first keys are fetched while the prefix sum finds their slots.
    const int count = __popc(mask);
    unsigned rest = mask;
    double keys[EAGER_POPS];
#pragma unroll
    for (int i = 0; i < EAGER_POPS; ++i) keys[i] = pop_key(rest, row_address, member);
    int through = count;
#pragma unroll
    for (int distance = 1; distance < 8; distance *= 2) {
      const int before = __shfl_up_sync(ALL_LANES, through, distance, 8);
      if (member >= distance) through += before;
    }
    const int first_slot = through - count;
    const int storable = through <= LIST_SIZE ? count : 0;
#pragma unroll
    for (int i = 0; i < EAGER_POPS; ++i) {
      store_key_if_less(list_address + (first_slot + i) * 8, keys[i], i, storable);
    }
    const bool overflow = __any_sync(ALL_LANES, through > LIST_SIZE) != 0;
    const bool long_list = __any_sync(ALL_LANES, through > 12) != 0;

    if (!overflow) {
      int slot = first_slot + EAGER_POPS;
#pragma unroll 1
      while (rest != 0u) {
        list[slot] = pop_key(rest, row_address, member);
        ++slot;
      }
      __syncwarp();
      const double2 mine = reinterpret_cast<const double2*>(list)[member];
      const float numerator_x = numerator_of(mine.x, top);
      const float numerator_y = numerator_of(mine.y, top);
      int even_x = 0, even_y = 0, odd_x = 0, odd_y = 0;
#pragma unroll
      for (int i = 0; i < 6; ++i) {
        const double2 others = reinterpret_cast<const double2*>(list)[i];
        count_if_greater(even_x, others.x, mine.x);
        count_if_greater(even_y, others.x, mine.y);
        count_if_greater(odd_x, others.y, mine.x);
        count_if_greater(odd_y, others.y, mine.y);
      }
      if (long_list) {
#pragma unroll
        for (int i = 6; i < 8; ++i) {
          const double2 others = reinterpret_cast<const double2*>(list)[i];
          count_if_greater(even_x, others.x, mine.x);
          count_if_greater(even_y, others.x, mine.y);
          count_if_greater(odd_x, others.y, mine.x);
          count_if_greater(odd_y, others.y, mine.y);
        }
      }
      // There are at least 8 candidates, so padding never ranks under 8.
      const int rank_x = even_x + odd_x;
      const int rank_y = even_y + odd_y;
      if (rank_x < 8) {
        numerators[rank_x] = numerator_x;
        experts[rank_x] = expert_of(mine.x);
      }
      if (rank_y < 8) {
        numerators[rank_y] = numerator_y;
        experts[rank_y] = expert_of(mine.y);
      }
    } else {
      // Many ties. Eight rounds take the best of the lanes' best keys; only the winner looks for a new one.
      double previous = __hiloint2double(0x7fe00000, 0);
      double lane_best = previous;
      double chosen = lowest_key;
#pragma unroll 1
      for (int place = 0; place < 8; ++place) {
        if (lane_best == previous) {
          lane_best = lowest_key;
          unsigned remaining = mask;
#pragma unroll 1
          while (remaining != 0u) {
            const double key = pop_key(remaining, row_address, member);
            if (key < previous && key > lane_best) lane_best = key;
          }
        }
        double best = lane_best;
#pragma unroll
        for (int distance = 1; distance < 8; distance *= 2) {
          const double other = __shfl_xor_sync(ALL_LANES, best, distance);
          if (other > best) best = other;
        }
        previous = best;
        if (member == place) chosen = best;
      }
      __syncwarp();
      numerators[member] = numerator_of(chosen, top);
      experts[member] = expert_of(chosen);
    }
    __syncwarp();

    const float4 first = reinterpret_cast<const float4*>(numerators)[0];
    const float4 second = reinterpret_cast<const float4*>(numerators)[1];
    const float numerator = numerators[member];
    const int expert = experts[member];
    const float total = ((first.x + first.y) + (first.z + first.w)) + ((second.x + second.y) + (second.z + second.w));
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(total));

    const int at = tile * 32 + lane;
    if (STREAM_STORES) {
      __stcs(out1 + at, expert);
      __stcs(out0 + at, numerator * reciprocal);
    } else {
      out1[at] = expert;
      out0[at] = numerator * reciprocal;
    }

    if (next_tile >= end) break;
    tile = next_tile;
    if (COPY != 0) {
      ++stage;
      if (stage == BUFFERS) {
        stage = 0;
        parity ^= 1u;
      }
    }
  }
}

// stoker: device code ends

}  // namespace expert_router_device

namespace expert_router_host {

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

}  // namespace expert_router_host

extern "C" size_t expert_router_workspace_bytes() { return 0; }

extern "C" cudaError_t expert_router_launch(const float* logits, float* out0, int* out1, void* workspace,
    cudaStream_t stream) {
  namespace host = expert_router_host;
  cudaError_t error = host::check_pointers(16, {logits, out0, out1});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)expert_router_device::route_tokens, {132, 1, 1}, {352, 1, 1},
      99968};

  if (!error) error = host::enqueue(launch_1, stream, logits, out0, out1);
  return error;
}
