// Right kernels give the right values.

#include <array>
#include <cmath>

#include "emulator/rig.h"

namespace stoker::test {
namespace {

TEST(Execution, GridsBlocksAndVectors) {
  Rig rig(R"(__global__ void twice(const float4* x, float4* out, int n) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 v = __ldcs(x + i);
    __stcs(out + i, make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w));
  })");
  rig.input("x", counting<float>(4000));
  rig.output("out", 16000);
  Launch step = launch("twice", {3, 2, 2}, {7, 5, 3}, {"x", "out"});
  step.args.emplace_back(IntegerArgument<int64_t>{4, 1000});
  ASSERT_EQ(rig.run(step), "pass");
  const std::vector<float> out = rig.get<float>("out");
  for (int i = 0; i < 4000; ++i) ASSERT_EQ(out[i], 2 * i);
}

TEST(Execution, CallsLocalArraysAndVariables) {
  Rig rig(R"(__constant__ int primes[4] = {2, 3, 5, 7};
  __device__ int calls = 100;
  struct Pair { int a; double b; };
  __device__ __noinline__ Pair swap(Pair p) { return {int(p.b), double(p.a)}; }
  __device__ __noinline__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
  __global__ void mixed(int* out) {
    int t = threadIdx.x, table[16];
    for (int i = 0; i < 16; ++i) table[(i + t) % 16] = i;
    Pair p = swap({primes[t % 4], t * 10.0});
    int* mine = out + 4 * t;
    mine[0] = table[(5 * t) % 16], mine[1] = p.a + int(p.b), mine[2] = factorial(t % 6), mine[3] = atomicAdd(&calls, 1);
  })");
  rig.output("out", 640);
  ASSERT_EQ(rig.run(launch("mixed", {1}, {40}, {"out"})), "pass");
  const std::vector<int> out = rig.get<int>("out");
  for (size_t t = 0; t < 40; ++t) {
    EXPECT_EQ(out[4 * t], 4 * t % 16);
    EXPECT_EQ(out[4 * t + 1], t * 10 + (std::array{2, 3, 5, 7})[t % 4]);
    EXPECT_EQ(out[4 * t + 2], (std::array{1, 1, 2, 6, 24, 120})[t % 6]);
    EXPECT_EQ(out[4 * t + 3], 100 + t);
  }
}

TEST(Execution, WarpLevelInstructions) {
  Rig rig(R"(__global__ void lanes(unsigned* out) {
    unsigned t = threadIdx.x, half = t < 16 ? 0xffff : 0xffff0000, *mine = out + 8 * t;
    mine[0] = __shfl_up_sync(~0u, t, 3, 8);
    mine[1] = __shfl_down_sync(~0u, t, 5);
    mine[2] = __shfl_sync(half, t, 2, 16);
    mine[3] = __ballot_sync(half, t % 3 == 0);
    mine[4] = __reduce_add_sync(half, t);
    mine[5] = __match_any_sync(~0u, t / 4);
    mine[6] = __syncthreads_count(t % 2);
    if (t % 2) asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(mine[7]) : "r"(t * 10));
    else asm volatile("shfl.sync.bfly.b32 %0, %1, 1, 0x1f, -1;" : "=r"(mine[7]) : "r"(t + 1000));
  })");
  rig.output("out", 1024);
  ASSERT_EQ(rig.run(launch("lanes", {1}, {32}, {"out"})), "pass");
  const std::vector<uint32_t> out = rig.get<uint32_t>("out");
  for (uint32_t t = 0; t < 32; ++t) {
    const std::vector<uint32_t> expected{t % 8 < 3 ? t : t - 3,
                                         t < 27 ? t + 5 : t,
                                         t < 16 ? 2U : 18U,
                                         t < 16 ? 0x9249U : 0x49240000U,
                                         t < 16 ? 120U : 376U,
                                         0xfU << t / 4 * 4,
                                         16,
                                         t % 2 == 1 ? t + 999 : t * 10 + 10};
    EXPECT_EQ(std::vector(&out[size_t{8} * t], &out[size_t{8} * t] + 8), expected) << "lane " << t;
  }
}

TEST(Execution, LibraryFunctionsAndNarrowFloats) {
  Rig rig(R"(__global__ void math(const float* x, float* out) {
    float v = x[threadIdx.x] * 0.37f + 0.1f, *mine = out + 8 * threadIdx.x;
    mine[0] = expf(v), mine[1] = logf(v), mine[2] = tanhf(v), mine[3] = sinf(v * 1e5f), mine[4] = erff(v);
    mine[5] = pow(double(v), 1.5), mine[6] = float(f16(v) * f16(2.f)), mine[7] = float(bf16(v) + bf16(v));
  })");
  rig.input("x", counting<float>(32));
  rig.output("out", 1024);
  ASSERT_EQ(rig.run(launch("math", {1}, {32}, {"x", "out"})), "pass");
  const std::vector<float> out = rig.get<float>("out");
  for (int t = 0; t < 32; ++t) {
    const float single = std::fma(static_cast<float>(t), 0.37F, 0.1F);
    const double v = single;
    const std::array expected{std::exp(v), std::log(v),      std::tanh(v), std::sin(double{single * 1e5F}),
                              std::erf(v), std::pow(v, 1.5), 2 * v,        2 * v};
    for (int i = 0; i < 8; ++i)
      EXPECT_NEAR(out[8 * t + i], expected[i],
                  std::abs(expected[i]) * (i == 7   ? 0x1p-8
                                           : i == 6 ? 0x1p-11
                                                    : 0x1p-21));
  }
}

TEST(Execution, ThreadsOfOneWarpTakeALockInTurn) {
  Rig rig(R"(__global__ void count(int* out) {
    __shared__ int lock, total;
    if (threadIdx.x == 0) lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence_block();
    total += threadIdx.x;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    *out = total;
  })");
  rig.output("out", 4);
  ASSERT_EQ(rig.run(launch("count", {1}, {70}, {"out"})), "pass");
  EXPECT_EQ(rig.get<int>("out")[0], 69 * 70 / 2);
}

TEST(Execution, ClustersShareMemoryAndCopiesArrive) {
  Rig rig(R"(__global__ void rotate(const int* x, int* out) {
    extern __shared__ int tile[];
    unsigned mine = __cvta_generic_to_shared(tile + 4 * threadIdx.x), theirs;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 12;" :: "r"(mine), "l"(x + blockIdx.x * 256 + 4 * threadIdx.x));
    asm volatile("cp.async.commit_group; cp.async.wait_group 0;" ::: "memory");
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(theirs) : "r"(mine), "r"((blockIdx.x + 1) % 4));
    int4 v;
    asm volatile("ld.shared::cluster.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(theirs));
    reinterpret_cast<int4*>(out)[blockIdx.x * 64 + threadIdx.x] = v;
    asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
  })");
  rig.input("x", counting<int>(2048));
  rig.output("out", 8192);
  Launch step = launch("rotate", {8}, {64}, {"x", "out"});
  step.cluster = {4, 1, 1};
  step.shared = 1024;
  ASSERT_EQ(rig.run(step), "pass");
  const std::vector<int> out = rig.get<int>("out");
  for (int i = 0; i < 2048; ++i) ASSERT_EQ(out[i], i % 4 == 3 ? 0 : i / 1024 * 1024 + (i + 256) % 1024) << i;
}

TEST(Execution, BlocksWaitForLaterBlocks) {
  Rig rig(R"(__global__ void suffix(int* out, int* flags) {
    int b = blockIdx.x, sum = b;
    if (b + 1 < gridDim.x) {
      while (*(volatile int*)(flags + b + 1) == 0) {}
      __threadfence();
      sum += out[b + 1];
    }
    out[b] = sum;
    __threadfence();
    atomicExch(flags + b, 1);
  })");
  rig.output("out", 400);
  rig.output("workspace", 400);
  ASSERT_EQ(
      rig.run({ZeroStep<int64_t>{"workspace", 400}, launch("suffix", {100}, {1}, {"out", "workspace"})}),
      "pass");
  EXPECT_EQ(rig.get<int>("out")[0], 4950);
}

}  // namespace
}  // namespace stoker::test
