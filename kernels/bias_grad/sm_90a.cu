// bias_grad: The gradient of a bias behind a ReLU: a masked sum down each column.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c bias_grad.cu
//
// Call bias_grad_launch, at the end of this file, with these dense row-major tensors:
// - grad: bf16[32768, 4096]
// - y: bf16[32768, 4096]
// - out: f32[4096]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "knobs": {
    "WIDTH": {"value": 16, "choices": [8, 16, 32, 64, 128, 256, 512]},
    "DEPTH": {"value": 2, "choices": [1, 2, 4, 8, 16, 32, 64, 128, 256]},
    "UNROLL": {"value": 8, "choices": [1, 2, 3, 4, 6, 8]},
    "PARTS": {"value": 64, "choices": [2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048]},
    "LOAD": {"value": 1, "choices": [0, 1, 2, 3, 4]}
  },
  "requires": [
    "WIDTH * DEPTH >= 32 && WIDTH * DEPTH <= 1024",
    "WIDTH * DEPTH * 32 <= 49152",
    "N % 8 == 0",
    "M <= 2000000000",
    "N <= 2000000000",
    "M * N - 7 <= 2000000000"
  ],
  "workspace": "8 * PARTS * N",
  "launches": [
    {
      "kernel": "bias_grad_columns",
      "grid": ["cdiv(N, WIDTH * 8) * PARTS"],
      "block": ["WIDTH * DEPTH"],
      "args": ["grad", "y", "workspace"]
    },
    {
      "kernel": "bias_grad_merge",
      "grid": ["cdiv(N * (PARTS >= 512 ? 128 : PARTS >= 128 ? 32 : 8), 256)"],
      "block": [256],
      "overlap": true,
      "args": ["out", "workspace"]
    }
  ],
  "tuned": {
    "name": "bias_grad",
    "spec": "spec.py",
    "dims": {"M": 32768, "N": 4096},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 210721175",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 173.86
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

namespace bias_grad_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int DEPTH = 2;
inline constexpr int LOAD = 1;
inline constexpr int M = 32768;
inline constexpr int N = 4096;
inline constexpr int PARTS = 64;
inline constexpr int SM_COUNT = 132;
inline constexpr int UNROLL = 8;
inline constexpr int WIDTH = 16;

// stoker: device code begins

// bias_grad: The gradient of a bias behind a ReLU: a masked sum down each column.
// From grad: bf16[M, N], y: bf16[M, N]
// to out: f32[N].
// Method: columns split among blocks. The kernels are at the end, after their helpers.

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

// Places in the workspace, in bytes.
constexpr int64_t OFFSET_0 = 0;

// Threads lie across the rows, WIDTH vectors of 8 wide, and DEPTH of them share each row's terms.
__global__ void __launch_bounds__(WIDTH * DEPTH)
bias_grad_columns(const bf16* __restrict__ grad,
                  const bf16* __restrict__ y,
                  char* workspace) {
  char* scratch = workspace + OFFSET_0;
  constexpr int VECTORS = (N / 8);
  constexpr int RESULTS = WIDTH * 8;
  asm volatile("griddepcontrol.launch_dependents;");  // the next kernel starts early, and waits for this one
  const int depth = threadIdx.x / WIDTH;
  const int part = blockIdx.x / ((VECTORS + WIDTH - 1) / WIDTH);
  const int left = blockIdx.x % ((VECTORS + WIDTH - 1) / WIDTH) * int(WIDTH);
  const int v = min(left + int(threadIdx.x % WIDTH), VECTORS - 1);
  __shared__ Sum<float> row_sum_slots[DEPTH][RESULTS];
  Sum<float> row_sum_lanes[8];
  #pragma unroll
  for (int e = 0; e < 8; ++e) {
    row_sum_lanes[e] = Sum<float>::empty();
  }
  #pragma unroll 1
  for (int first = part * DEPTH * UNROLL + depth; first < M; first += PARTS * DEPTH * UNROLL) {
    Pack<bf16, 8> y_packs[UNROLL];
    Pack<bf16, 8> grad_packs[UNROLL];
    #pragma unroll
    for (int j = 0; j < UNROLL; ++j) {
      const int column = first + j * DEPTH;
      if (M % (DEPTH * UNROLL) == 0 || column < M) {
        y_packs[j] = load_pack<8, LOAD>(&y[column * N + v * 8]);
        grad_packs[j] = load_pack<8, LOAD>(&grad[column * N + v * 8]);
      }
    }
    #pragma unroll
    for (int j = 0; j < UNROLL; ++j) {
      const int column = first + j * DEPTH;
      if (M % (DEPTH * UNROLL) == 0 || column < M) {
        #pragma unroll
        for (int e = 0; e < 8; ++e) {
          row_sum_lanes[e].add((0.0f < y_packs[j][e]) ? grad_packs[j][e] : 0.0f);
        }
      }
    }
  }
  #pragma unroll
  for (int e = 0; e < 8; ++e) {
    row_sum_slots[depth][e * WIDTH + threadIdx.x % WIDTH] = row_sum_lanes[e];
  }
  __syncthreads();
  for (int result = threadIdx.x; result < RESULTS; result += WIDTH * DEPTH) {
    const int row = left * 8 + result;
    if (row >= N) break;
    const int slot = result % 8 * WIDTH + result / 8;
    Sum<float> row_sum = row_sum_slots[0][slot];
    for (int other = 1; other < DEPTH; ++other) row_sum.merge(row_sum_slots[other][slot]);
    reinterpret_cast<Sum<float>*>(scratch)[int64_t(part) * N + row] = row_sum;
  }
}

// Merges each row's partial results.
__global__ void __launch_bounds__(256)
bias_grad_merge(float* __restrict__ out,
                char* workspace) {
  char* scratch = workspace + OFFSET_0;
  constexpr int MERGERS = (PARTS >= 512 ? 128 : PARTS >= 128 ? 32 : 8);
  using Row = Team<MERGERS, 256 / MERGERS, 1>;
  const bool active = Row::number() < N;
  const int row = active ? Row::number() : 0;
  asm volatile("griddepcontrol.wait;" ::: "memory");
  auto row_sum = Sum<float>::empty();
  #pragma unroll 8
  for (int part = Row::member(); part < PARTS; part += MERGERS) {
    row_sum.merge(reinterpret_cast<Sum<float>*>(scratch)[int64_t(part) * N + row]);
  }
  __shared__ Sum<float> row_sum_slots2[Row::SLOTS];
  Row::publish(row_sum, row_sum_slots2);
  Row::synchronize();
  Row::collect(row_sum, row_sum_slots2);
  if (active && Row::member() == 0) {
    const float sum = row_sum.value;
    out[row] = sum;
  }
}

// stoker: device code ends

}  // namespace bias_grad_device

namespace bias_grad_host {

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

}  // namespace bias_grad_host

extern "C" size_t bias_grad_workspace_bytes() { return 2097152; }

extern "C" cudaError_t bias_grad_launch(const __nv_bfloat16* grad, const __nv_bfloat16* y, float* out,
    void* workspace, cudaStream_t stream) {
  namespace host = bias_grad_host;
  cudaError_t error = host::check_pointers(16, {grad, y, out});
  if (!error) error = host::check_pointers(256, {workspace});
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)bias_grad_device::bias_grad_columns, {2048, 1, 1}, {32, 1, 1}};
  const host::Launch launch_2 = {(const void*)bias_grad_device::bias_grad_merge, {128, 1, 1}, {256, 1, 1}, 0,
      {0, 0, 0}, host::kOverlap};

  if (!error) error = host::enqueue(launch_1, stream, grad, y, workspace);
  if (!error) error = host::enqueue(launch_2, stream, out, workspace);
  return error;
}
