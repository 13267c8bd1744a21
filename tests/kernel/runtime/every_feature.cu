/* stoker
{
  "format": 1,
  "knobs": {"B": {"value": 64, "choices": [64]}},
  "workspace": "4 * N",
  "launches": [
    {"zero": "workspace", "bytes": 4},
    {"kernel": "wait_for_all", "grid": ["SM_COUNT"], "block": ["B"], "overlap": true, "args": ["workspace"]},
    {"kernel": "tiles::load<B, x>", "grid": [32, 2], "block": [8, 4], "cluster": [16], "shared": 65536, "overlap": true,
     "args": [{"i32": "M"}, {"i64": "N"}, "stream",
              {"tensor_map": {"of": "x", "offset": 16, "dtype": "bf16", "dims": ["N", 4], "strides": ["2 * N"],
                              "box": [64, 2], "swizzle": 128}}]},
    {"kernel": "finish", "grid": [2], "block": [32], "cooperative": true, "args": ["out"]}
  ]
}
*/
// Uses each field of a plan, and names that the host code also has a use for.
#include <cstdint>
#include <cuda/ptx>
#include <type_traits>

#define Launch 3
constexpr int x = Launch, error = 1, host = 2;

constexpr int twice(int n) { return 2 * n; }
constexpr int WIDE = twice(B);

__host__ __device__ float fast_exp(float v) { return __expf(v); }

__device__ float2 max(float2 a, float2 b) { return {max(a.x, b.x), max(a.y, b.y)}; }

extern "C" __global__ void wait_for_all(int* arrived) {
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
