// rmsnorm: Root-mean-square normalisation of each row.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c rmsnorm.cu
//
// Call rmsnorm_launch, at the end of this file, with these dense row-major tensors:
// - x: bf16[16384, 4096]
// - w: bf16[4096]
// - out: bf16[16384, 4096]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "knobs": {
    "THREADS": {"value": 256, "choices": [32, 64, 128, 256, 512]},
    "ROWS": {"value": 2, "choices": [1, 2, 4, 8, 16]},
    "REGISTERS": {"value": 48, "choices": [32, 40, 48, 64, 80, 128, 255]},
    "LOAD": {"value": 4, "choices": [0, 1, 2, 3, 4]},
    "STORE": {"value": 0, "choices": [0, 1]}
  },
  "requires": [
    "THREADS * ROWS % 32 == 0 && THREADS * ROWS <= 1024",
    "cdiv(N / 8, THREADS) <= 32",
    "4 * cdiv(N / 8, THREADS) + 12 <= min(REGISTERS, 65536 / (THREADS * ROWS))",
    "N % 8 == 0",
    "N <= 2000000000",
    "M <= 2000000000",
    "M * N - 7 <= 2000000000"
  ],
  "launches": [
    {
      "kernel": "rmsnorm_kernel",
      "grid": ["cdiv(M, ROWS)"],
      "block": ["THREADS * ROWS"],
      "args": ["x", "w", "out"]
    }
  ],
  "tuned": {
    "name": "rmsnorm",
    "spec": "spec.py",
    "dims": {"M": 16384, "N": 4096},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 686355578",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 86.82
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

namespace rmsnorm_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int LOAD = 4;
inline constexpr int M = 16384;
inline constexpr int N = 4096;
inline constexpr int REGISTERS = 48;
inline constexpr int ROWS = 2;
inline constexpr int SM_COUNT = 132;
inline constexpr int STORE = 0;
inline constexpr int THREADS = 256;

// stoker: device code begins

// rmsnorm: Root-mean-square normalisation of each row.
// From x: bf16[M, N], w: bf16[N]
// to out: bf16[M, N].
// Method: rows held in registers. The kernels are at the end, after their helpers.

// The launch bound that holds a kernel to so many registers for each thread.
__device__ constexpr int resident_blocks(int threads, int registers, int threads_per_sm) {
  const int room = 65536 / registers < threads_per_sm ? 65536 / registers : threads_per_sm;
  return room < threads ? 1 : room / threads > 16 ? 16 : room / threads;
}

template <class Number>
struct Sum {
  Number value;

  static __device__ Sum empty() { return {Number(0)}; }
  __device__ void add(Number term) { value += term; }
  __device__ void merge(Sum other) { add(other.value); }
};

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Rounds the values to the target's type. POLICY: 0 ordinary, 1 first to leave L2.
template <int POLICY = 0, class Element, class Number, int LANES>
__device__ __forceinline__ void store_pack(Element* target, const Number (&values)[LANES]) {
  Pack<Element, LANES> pack{};
  if constexpr (same_type<Number, float> && LANES > 1 &&
      (same_type<Element, bf16> || same_type<Element, f16>)) {
#pragma unroll
    for (int i = 0; i < LANES / 2; ++i) {
      if constexpr (same_type<Element, bf16>) {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      } else {
        const __half2 pair = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < LANES; ++i) {
      const Element element(values[i]);
      const int byte = i * sizeof(Element);
      uint64_t bits = 0;
      memcpy(&bits, &element, sizeof element);
      pack.words[byte / 4] |= uint32_t(bits) << byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) pack.words[byte / 4 + 1] = bits >> 32;
    }
  }
  if constexpr (pack.BYTES == 1) *reinterpret_cast<uint8_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 2) *reinterpret_cast<uint16_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 4) *reinterpret_cast<uint32_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 8) *reinterpret_cast<uint2*>(target) = {pack.words[0], pack.words[1]};
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      uint4* address = reinterpret_cast<uint4*>(target) + i;
      const uint32_t* words = pack.words + 4 * i;
      if constexpr (POLICY == 0) *address = {words[0], words[1], words[2], words[3]};
      if constexpr (POLICY == 1)
        asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
                     :: "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
    }
  }
}

// Moves a value of any size between threads, a word at a time.
template <class Value, class Move>
__device__ __forceinline__ Value shuffled(Value value, Move move) {
  uint32_t words[sizeof(Value) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (uint32_t& word : words) word = move(word);
  memcpy(&value, words, sizeof value);
  return value;
}

// Gives each group of LANES lanes its total.
template <int LANES, class Accumulator>
__device__ __forceinline__ void merge_lanes(Accumulator& mine) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    mine.merge(shuffled(mine, [=](uint32_t word) { return __shfl_xor_sync(~0u, word, distance); }));
}

// Writes to the shared memory of one of the cluster's blocks.
template <class Value>
__device__ __forceinline__ void send(Value value, Value* slot, int block) {
  uint32_t address = __cvta_generic_to_shared(slot);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
  shuffled(value, [&](uint32_t word) {
    asm volatile("st.shared::cluster.u32 [%0], %1;" :: "r"(address), "r"(word) : "memory");
    address += 4;
    return word;
  });
}

// THREADS threads in each of a cluster's PARTS blocks; a block holds ROWS teams. To merge its threads'
// accumulators, a team publishes each, synchronizes once, and collects each.
template <int THREADS, int ROWS, int PARTS>
struct Team {
  static constexpr int SIZE = THREADS * PARTS;
  static constexpr int LANES = THREADS < 32 ? THREADS : 32;
  static constexpr int WARPS = SIZE / LANES;
  static constexpr int SLOTS = WARPS == 1 ? 1 : ROWS * WARPS;

  static __device__ int place() { return ROWS == 1 ? 0 : threadIdx.x / THREADS; }
  static __device__ int64_t number() { return int64_t(blockIdx.x / PARTS) * ROWS + place(); }
  static __device__ int member() { return blockIdx.x % PARTS * THREADS + threadIdx.x % THREADS; }

  // A block's shared memory may be written only once that block has started.
  static __device__ void announce() {
    if constexpr (PARTS > 1) asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }
  static __device__ void await_blocks() {
    if constexpr (PARTS > 1) {
      __syncwarp();
      asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    }
  }

  template <class Accumulator>
  static __device__ __forceinline__ void publish(Accumulator& mine, Accumulator* slots) {
    merge_lanes<LANES>(mine);
    Accumulator* slot = slots + place() * WARPS + member() / 32;
    if constexpr (PARTS > 1) {
      if (threadIdx.x % 32 < PARTS) send(mine, slot, threadIdx.x % 32);
    } else if constexpr (WARPS > 1) {
      if (threadIdx.x % 32 == 0) *slot = mine;
    }
  }

  static __device__ void synchronize() {
    if constexpr (PARTS > 1) {
      __syncwarp();
      asm volatile("barrier.cluster.arrive.release.aligned;" ::: "memory");
      asm volatile("barrier.cluster.wait.acquire.aligned;" ::: "memory");
    } else if constexpr (WARPS > 1) {
      __syncthreads();
    }
  }

  template <class Accumulator>
  static __device__ __forceinline__ void collect(Accumulator& mine, const Accumulator* slots) {
    if constexpr (WARPS > 1) {
      constexpr int READERS = WARPS > 16 ? 32 : WARPS > 8 ? 16 : WARPS > 4 ? 8 : WARPS > 2 ? 4 : 2;
      const int reader = threadIdx.x % READERS;
      slots += place() * WARPS;
      mine = reader < WARPS ? slots[reader] : Accumulator::empty();
#pragma unroll
      for (int i = READERS; i < WARPS; i += READERS)
        if (i + reader < WARPS) mine.merge(slots[i + reader]);
      merge_lanes<READERS>(mine);
    }
  }
};

constexpr int PARTS = 1;

// A team of THREADS x PARTS threads keeps its row on the chip, and so reads it once.
__global__ void __launch_bounds__(THREADS * ROWS, resident_blocks(THREADS * ROWS, REGISTERS, 2048))
rmsnorm_kernel(const bf16* __restrict__ x,
               const bf16* __restrict__ w,
               bf16* __restrict__ out) {
  using Row = Team<THREADS, ROWS, PARTS>;
  constexpr int TEAM = Row::SIZE;
  Row::announce();
  const int thread = Row::member();
  const bool active = M % ROWS == 0 || Row::number() < M;
  const int row = active ? Row::number() : 0;
  constexpr int VECTORS = (N / 8);
  constexpr int STEPS = (N / 8 + TEAM - 1) / TEAM;
  auto row_mean = Sum<float>::empty();
  Pack<bf16, 8> x_packs[STEPS];
  #pragma unroll
  for (int j = 0; j < STEPS; ++j) {
    const int v = thread + j * TEAM;
    if (active && (VECTORS % (TEAM * STEPS) == 0 || v < VECTORS)) {
      x_packs[j] = load_pack<8, LOAD>(&x[row * N + v * 8]);
    }
  }
  #pragma unroll
  for (int j = 0; j < STEPS; ++j) {
    const int v = thread + j * TEAM;
    if (active && (VECTORS % (TEAM * STEPS) == 0 || v < VECTORS)) {
      #pragma unroll
      for (int e = 0; e < 8; ++e) {
        row_mean.add(x_packs[j][e] * x_packs[j][e]);
      }
    }
  }
  Row::await_blocks();
  __shared__ Sum<float> row_mean_slots[Row::SLOTS];
  Row::publish(row_mean, row_mean_slots);
  Row::synchronize();
  Row::collect(row_mean, row_mean_slots);
  const float mean = row_mean.value / float(N);
  const float scale = rsqrtf(mean + 1e-06f);
  #pragma unroll
  for (int j = 0; j < STEPS; ++j) {
    const int v = thread + j * TEAM;
    if (active && (VECTORS % (TEAM * STEPS) == 0 || v < VECTORS)) {
      const auto w_pack = load_pack<8>(&w[v * 8]);
      float out_lanes[8];
      #pragma unroll
      for (int e = 0; e < 8; ++e) {
        out_lanes[e] = x_packs[j][e] * scale * w_pack[e];
      }
      store_pack<STORE>(&out[row * N + v * 8], out_lanes);
    }
  }
}

// stoker: device code ends

}  // namespace rmsnorm_device

namespace rmsnorm_host {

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

}  // namespace rmsnorm_host

extern "C" size_t rmsnorm_workspace_bytes() { return 0; }

extern "C" cudaError_t rmsnorm_launch(const __nv_bfloat16* x, const __nv_bfloat16* w, __nv_bfloat16* out,
    void* workspace, cudaStream_t stream) {
  namespace host = rmsnorm_host;
  cudaError_t error = host::check_pointers(16, {x, w, out});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)rmsnorm_device::rmsnorm_kernel, {8192, 1, 1}, {512, 1, 1}};

  if (!error) error = host::enqueue(launch_1, stream, x, w, out);
  return error;
}
