// Bad addresses, unset memory, hangs and launches that a GPU would refuse.

#include "emulator/rig.h"

namespace stoker::test {
namespace {

// Runs a kernel `(const int* x, int* out)` on 64 elements.
std::string verdict(Rig& rig, const std::string& kernel, int64_t threads = 64) {
  rig.input("x", counting<int>(64));
  rig.output("out", 256);
  return rig.run(launch(kernel, {1}, {threads}, {"x", "out"}));
}

TEST(Faults, Addresses) {
  Rig rig(R"(#define T threadIdx.x
  __global__ void past_end(const int* x, int* out) { out[T] = x[T + 1]; }
  __global__ void before_start(const int* x, int* out) { out[int(T) - 1] = 1; }
  __global__ void shared(const int* x, int* out) { __shared__ int a[63], b[64]; a[T] = b[T] = x[T]; __syncthreads(); out[T] = a[x[1]] + b[x[1]]; }
  __global__ void dynamic(const int* x, int* out) { extern __shared__ int a[]; a[T] = 1; }
  __global__ void local(const int* x, int* out) { int a[8] = {}; a[x[T]] = 1; out[T] = a[x[1]]; }
  __global__ void null(const int* x, int* out) { out[T] = *(int*)size_t(x[0]); }
  __global__ void skewed(const int* x, int* out) { int2 v = *(const int2*)(x + 1); out[T] = v.x + v.y; }
  __global__ void scribble(const int* x, int* out) { const_cast<int*>(x)[T] = 0; })");
  EXPECT_EQ(verdict(rig, "past_end"),
            "out_of_bounds: test.cu:2: thread (63, 0, 0) of block (0, 0, 0) reads 4 bytes at offset 256 of "
            "`x`, which has 256 bytes");
  EXPECT_TRUE(says(verdict(rig, "before_start"), {"out_of_bounds", "writes 4 bytes at offset -4 of `out`"}));
  EXPECT_TRUE(says(verdict(rig, "shared"), {"out_of_bounds", "offset 252 of `a`"}));
  EXPECT_TRUE(says(verdict(rig, "dynamic"), {"out_of_bounds", "`dynamic shared memory`, which has 0 bytes"}));
  EXPECT_TRUE(says(verdict(rig, "local"), {"out_of_bounds", "thread (8, 0, 0)", "`local memory`"}));
  EXPECT_TRUE(says(verdict(rig, "null"), {"out_of_bounds", "address 0x0, which belongs to nothing"}));
  EXPECT_TRUE(says(verdict(rig, "skewed"), {"misaligned", "a multiple of 8"}));
  EXPECT_TRUE(says(verdict(rig, "scribble"), {"input_modified", "`x`"}));
}

TEST(Faults, GarbageMayBeReadButNotUsed) {
  const std::string code = R"(#define T threadIdx.x
  #define HALF_SET __shared__ int a[64]; if (T < 32) a[T] = x[T]; __syncthreads(); int v = ((volatile int*)a)[63 - T]
  __global__ void dropped(const int* x, int* out) { HALF_SET; out[T] = v * (x[T] / 32); }
  __global__ void masked(const int* x, int* out) { __shared__ int a[64]; ((volatile short*)a)[2 * T] = x[T]; out[T] = ((volatile int*)a)[T] & 0xffff; }
  __global__ void stored(const int* x, int* out) { HALF_SET; out[T] = v + 1; }
  __global__ void through_max(const int* x, int* out) { HALF_SET; out[T] = fmaxf(__int_as_float(v), 1.f); }
  __global__ void relayed(const int* x, int* out) { HALF_SET; __shared__ int b[64]; b[T] = v; __syncthreads(); out[T] = b[T ^ 32]; }
  __global__ void as_index(const int* x, int* out) { HALF_SET; out[T] = x[v & 63]; }
  __global__ void as_condition(const int* x, int* out) { HALF_SET; if (v == -1) atomicExch(out + T, 1); }
  __global__ void accumulated(const int* x, int* out) { out[T] += x[T]; }
  __global__ void absent_lane(const int* x, int* out) { if (T % 32 < 20) out[T] = __shfl_down_sync(0xfffff, x[T], 1); })";
  for (const uint32_t compile_after : {0U, 1000U}) {
    Rig rig(code, {.compile_after = compile_after});
    EXPECT_EQ(verdict(rig, "dropped"), "pass");
    EXPECT_EQ(verdict(rig, "masked"), "pass");
    EXPECT_TRUE(says(verdict(rig, "stored"),
                     {"uninitialized: test.cu:5", "bytes 0 to 3 of `out`", "bytes 252 to 255 of `a`"}));
    for (const char* kernel : {"through_max", "relayed", "as_index", "as_condition", "accumulated"})
      EXPECT_TRUE(says(verdict(rig, kernel), {"uninitialized"})) << kernel;
    EXPECT_TRUE(says(verdict(rig, "absent_lane"), {"uninitialized", "thread (19, 0, 0)", "takes no part"}));
  }
}

TEST(Faults, Hangs) {
  Rig rig(R"(#define T threadIdx.x
  __global__ void barriers(const int* x, int* out) { asm volatile("bar.sync %0, 64;" :: "r"(1 + T / 32)); }
  __global__ void wide_mask(const int* x, int* out) { int v = x[T]; if (T < 16) v = __shfl_xor_sync(~0u, v, 1); __syncthreads(); out[T] = v; }
  __global__ void spin(const int* x, int* out) { while (((volatile const int*)x)[1] == 1) __nanosleep(10); out[T] = 0; }
  __global__ void endless(const int* x, int* out) { for (int i = 0; i != x[1]; i += 2) ((volatile int*)out)[T] = i; }
  __global__ void early_exit(const int* x, int* out) { if (T >= 20) return; __syncthreads(); out[T] = 1; }
  __global__ void patient(const int* x, int* out) { int n = 0; while (((volatile const int*)x)[1] == 1 && ++n < 3000) {} out[T] = n; })");
  EXPECT_TRUE(says(verdict(rig, "barriers"), {"deadlock: barriers can never go on", "test.cu:2", "63 more"}));
  EXPECT_TRUE(says(verdict(rig, "wide_mask"), {"deadlock"}));
  EXPECT_TRUE(says(verdict(rig, "spin"), {"deadlock", "test.cu:4"}));
  EXPECT_EQ(verdict(rig, "early_exit"), "pass");
  EXPECT_EQ(verdict(rig, "patient"), "pass");
  EXPECT_TRUE(says(rig.run({launch("endless", {1}, {64}, {"x", "out"})}, 0.05), {"timeout", "test.cu:5"}));
}

TEST(Faults, Launches) {
  Rig rig(R"(__launch_bounds__(64) __global__ void bounded(const int* x, int* out) {}
  __global__ void failing(const int* x, int* out) { if (x[3] == 3) __trap(); })");
  EXPECT_EQ(verdict(rig, "bounded"), "pass");
  EXPECT_TRUE(says(verdict(rig, "bounded", 96), {"launch_error", "__launch_bounds__ allow 64"}));
  EXPECT_TRUE(says(verdict(rig, "failing", 2048), {"launch_error", "1024"}));
  EXPECT_TRUE(says(verdict(rig, "failing"), {"launch_error", "traps"}));
  EXPECT_TRUE(says(rig.run(launch("bounded", {1}, {1}, {"x"})), {"launch_error", "takes 2 arguments"}));
  Launch step = launch("bounded", {1}, {1}, {"x"});
  step.args.emplace_back(IntegerArgument<int64_t>{4, 0});
  EXPECT_TRUE(says(rig.run(step), {"launch_error", "parameter 2 has 8 bytes"}));
}

TEST(Faults, WhatIsNotModelledNeverPasses) {
  Rig video(R"(__global__ void sum(const int* x, int* out) {
    asm("vmad.u32.u32.u32 %0, %1, %1, %1;" : "=r"(out[0]) : "r"(x[0]));
  })");
  EXPECT_EQ(verdict(video, "sum"), "unsupported: test.cu:2: the emulator does not model `vmad.u32.u32.u32`");
  Rig counter(
      R"(__global__ void counted(const int* x, int* out) { asm("mov.u32 %0, %%pm0;" : "=r"(*out)); })");
  EXPECT_TRUE(says(verdict(counter, "counted"), {"unsupported", "%pm0"}));
}

}  // namespace
}  // namespace stoker::test
