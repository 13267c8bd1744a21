// The device's side of portable.h. BUILT_LOW and BUILT_HIGH have a bit for each op of the graph.

#define STOKER_SHARED __device__ __forceinline__
#define STOKER_SHARED_CALL __device__ __noinline__
#define STOKER_UNROLLED _Pragma("unroll")

namespace stoker::rules {

// Leaving out the math functions that a graph does not use saves seconds of compiling.
__host__ __device__ constexpr bool is_built(Op op) {
  const int place = static_cast<int>(op);
  return ((place < 48 ? 1LL * BUILT_LOW >> place : 1LL * BUILT_HIGH >> (place - 48)) & 1) != 0;
}

STOKER_SHARED void add_atomically(uint64_t* sum, uint64_t term) { atomicAdd(sum, term); }
STOKER_SHARED void raise_atomically(uint64_t* most, uint64_t value) { atomicMax(most, value); }
STOKER_SHARED uint64_t bits_of(double value) { return __double_as_longlong(value); }
STOKER_SHARED double from_bits(uint64_t bits) { return __longlong_as_double(bits); }

}  // namespace stoker::rules

template <class Pass>
struct Order {
  int64_t count;
  Pass pass;
};

template <class Pass>
__global__ void __launch_bounds__(128) run_pass(const Order<Pass>* __restrict__ order) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < order->count; i += step)
    run(order->pass, i);
}
