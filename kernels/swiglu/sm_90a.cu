// swiglu: The gate of a Llama MLP.
// Build with: nvcc -std=c++17 -gencode arch=compute_90a,code=sm_90a -c swiglu.cu
//
// Call swiglu_launch, at the end of this file, with these dense row-major tensors:
// - gate: bf16[8192, 14336]
// - up: bf16[8192, 14336]
// - out: bf16[8192, 14336]
// stoker generates all but the device code from the plan below, and `stoker check` holds it to that.

/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 1024, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 1, "choices": [1, 2, 3, 4, 6, 8]},
    "LOAD": {"value": 4, "choices": [0, 1, 2, 3, 4]},
    "STORE": {"value": 0, "choices": [0, 1]}
  },
  "requires": ["(M * N) % 8 == 0", "M * N <= 2000000000"],
  "launches": [
    {
      "kernel": "swiglu_kernel",
      "grid": ["cdiv((M * N) / 8, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["gate", "up", "out"]
    }
  ],
  "tuned": {
    "name": "swiglu",
    "spec": "spec.py",
    "dims": {"M": 8192, "N": 14336},
    "arch": "sm_90a",
    "sm_count": 132,
    "host_code": 1,
    "checked": "every input family; seed 3803293819",
    "device": "NVIDIA H100 80GB HBM3",
    "time_us": 222.75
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

namespace swiglu_device {

using f16 = __half;
using bf16 = __nv_bfloat16;
using int64_t = long long;  // the type that CUDA's atomics and intrinsics take
using uint64_t = unsigned long long;
using intptr_t = int64_t;
using uintptr_t = uint64_t;

inline constexpr int BLOCK = 1024;
inline constexpr int LOAD = 4;
inline constexpr int M = 8192;
inline constexpr int N = 14336;
inline constexpr int SM_COUNT = 132;
inline constexpr int STORE = 0;
inline constexpr int UNROLL = 1;

// stoker: device code begins

// swiglu: The gate of a Llama MLP.
// From gate: bf16[M, N], up: bf16[M, N]
// to out: bf16[M, N].
// Method: one fused pass. The kernels are at the end, after their helpers.

__device__ __forceinline__ float fast_exp(float value) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value * 1.4426950408889634f));
  return result;
}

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

// Each thread takes UNROLL vectors of 8, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
swiglu_kernel(const bf16* __restrict__ gate,
              const bf16* __restrict__ up,
              bf16* __restrict__ out) {
  constexpr int VECTORS = (M * N / 8);
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<bf16, 8> gate_packs[UNROLL];
  Pack<bf16, 8> up_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      gate_packs[j] = load_pack<8, LOAD>(&gate[v * 8]);
      up_packs[j] = load_pack<8, LOAD>(&up[v * 8]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      float out_lanes[8];
      #pragma unroll
      for (int e = 0; e < 8; ++e) {
        const float term = __fdividef(gate_packs[j][e], 1.0f + fast_exp(-gate_packs[j][e])) * up_packs[j][e];
        out_lanes[e] = term;
      }
      store_pack<STORE>(&out[v * 8], out_lanes);
    }
  }
}

// stoker: device code ends

}  // namespace swiglu_device

namespace swiglu_host {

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

}  // namespace swiglu_host

extern "C" size_t swiglu_workspace_bytes() { return 0; }

extern "C" cudaError_t swiglu_launch(const __nv_bfloat16* gate, const __nv_bfloat16* up, __nv_bfloat16* out,
    void* workspace, cudaStream_t stream) {
  namespace host = swiglu_host;
  cudaError_t error = host::check_pointers(16, {gate, up, out});
  (void)workspace;
  if (!error) error = host::check_capability(90, 90);
  const host::Launch launch_1 = {(const void*)swiglu_device::swiglu_kernel, {14336, 1, 1}, {1024, 1, 1}};

  if (!error) error = host::enqueue(launch_1, stream, gate, up, out);
  return error;
}
