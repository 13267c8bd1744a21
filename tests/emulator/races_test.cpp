// Each kernel here is right in mode 0, and in each other mode leaves out one thing that it needs.

#include "emulator/rig.h"

namespace stoker::test {
namespace {

// For a kernel `(const int* x, int* out, int* workspace, int mode)`.
class Modes {
 public:
  explicit Modes(const std::string& code, const EmulatorOptions& options = {}) : rig_(code, options) {
    rig_.input("x", counting<int>(4096));
    rig_.output("out", 16384);
    rig_.output("workspace", 1024);
  }

  static Launch step(const std::string& kernel, int64_t blocks, int mode) {
    Launch made = launch(kernel, {blocks}, {128}, {"x", "out", "workspace"});
    made.args.emplace_back(IntegerArgument<int64_t>{4, mode});
    return made;
  }

  std::string run(const Launch& kernel) { return rig_.run({ZeroStep<int64_t>{"workspace", 8}, kernel}); }
  std::string run(const std::string& kernel, int64_t blocks, int mode) {
    return run(step(kernel, blocks, mode));
  }
  Rig& rig() { return rig_; }

 private:
  Rig rig_;
};

constexpr const char* kReverse = R"(__global__ void reverse(const int* x, int* out, int*, int mode) {
    __shared__ int tile[128];
    for (int i = 0; i < 2; ++i) {
      tile[threadIdx.x] = x[i * 128 + threadIdx.x];
      if (mode != 1) __syncthreads();
      out[i * 128 + threadIdx.x] = tile[127 - threadIdx.x];
      if (mode != 2) __syncthreads();
    }
  })";

TEST(Races, BlockBarriers) {
  Modes modes(kReverse);
  EXPECT_EQ(modes.run("reverse", 1, 0), "pass");
  EXPECT_TRUE(says(modes.run("reverse", 1, 1), {"race", "`tile`", "test.cu:4", "test.cu:6"}));
  EXPECT_TRUE(says(modes.run("reverse", 1, 2), {"race", "`tile`", "test.cu:4", "test.cu:6"}));
  EXPECT_EQ(Modes(kReverse, {.detect_races = false}).run("reverse", 1, 2), "pass");
}

TEST(Races, WritesToOnePlace) {
  Modes modes(R"(__global__ void flag(const int* x, int* out, int*, int mode) {
    __shared__ int found;
    found = mode == 1 ? threadIdx.x : mode == 2 ? threadIdx.x / 32 : 7;
    ((char*)out)[blockIdx.x * 128 + threadIdx.x + 4] = ((volatile int&)found);
    out[0] = mode == 3 ? blockIdx.x : 0;
  })");
  EXPECT_EQ(modes.run("flag", 8, 0), "pass");
  EXPECT_TRUE(says(modes.run("flag", 1, 1), {"race", "thread (1, 0, 0)", "thread (0, 0, 0)"}));
  EXPECT_TRUE(says(modes.run("flag", 1, 2), {"race", "thread (32, 0, 0)"}));
  EXPECT_TRUE(says(modes.run("flag", 8, 3), {"race", "bytes 0 to 3 of `out`"}));
}

TEST(Races, TheLastBlockFinishes) {
  Modes modes(R"(__global__ void total(const int* x, int* out, int* workspace, int mode) {
    __shared__ bool last;
    if (threadIdx.x == 70) workspace[2 + blockIdx.x] = x[blockIdx.x];
    if (mode == 4) __threadfence_block(); else if (mode != 1) __threadfence();
    if (mode != 2) __syncthreads();
    if (threadIdx.x == 0) last = atomicAdd(workspace, 1) == gridDim.x - 1;
    __syncthreads();
    if (!last) return;
    if (mode != 3 && mode != 5) __threadfence();
    if (threadIdx.x < gridDim.x) out[threadIdx.x] = mode == 5 ? __ldcg(workspace + 2 + threadIdx.x) : mode == 6 ? __ldg(workspace + 2 + threadIdx.x) : workspace[2 + threadIdx.x];
    if (threadIdx.x == 33) *workspace = 0;
  })");
  EXPECT_EQ(modes.run("total", 9, 0), "pass");
  EXPECT_EQ(modes.run("total", 9, 5), "pass");
  for (const int mode : {1, 2, 4})
    EXPECT_TRUE(says(modes.run("total", 9, mode), {"race", "`workspace`"})) << mode;
  EXPECT_TRUE(says(modes.run("total", 9, 3), {"race", "the reader needs a fence"}));
  EXPECT_TRUE(says(modes.run("total", 9, 6), {"race", "read-only cache"}));
}

TEST(Races, TheLastBlockReadsAtomicSums) {
  Modes modes(R"(__global__ void total(const int* x, int* out, int* workspace, int mode) {
    __shared__ bool last;
    atomicAdd(workspace + 1, x[threadIdx.x]);
    if (mode != 1) __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) last = atomicAdd(workspace, 1) == gridDim.x - 1;
    __syncthreads();
    __threadfence();
    if (last) *out = workspace[1];
  })");
  ASSERT_EQ(modes.run("total", 5, 0), "pass");
  EXPECT_EQ(modes.rig().get<int>("out")[0], 5 * 127 * 64);
  EXPECT_TRUE(says(modes.run("total", 5, 1), {"race", "bytes 4 to 7 of `workspace`"}));
}

TEST(Races, CopyGroups) {
  Modes modes(R"(#include <cuda_pipeline_primitives.h>
  __global__ void stages(const int* x, int* out, int*, int mode) {
    __shared__ int tile[2][128];
    for (int i = 0; i < 2; ++i) {
      __pipeline_memcpy_async(&tile[i][threadIdx.x], x + i * 128 + threadIdx.x, 4);
      if (mode != 1 || i == 1) __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    if (mode != 2) __syncthreads();
    out[threadIdx.x] = tile[mode == 3][mode == 2 ? 127 - threadIdx.x : threadIdx.x];
  })");
  EXPECT_EQ(modes.run("stages", 1, 0), "pass");
  for (const int mode : {1, 2, 3})
    EXPECT_TRUE(says(modes.run("stages", 1, mode), {"race", "asynchronous copy"})) << mode;
}

TEST(Races, BulkCopies) {
  Modes modes(R"(__global__ void relay(const int* x, int* out, int*, int mode) {
    __shared__ __align__(16) int tile[128];
    __shared__ uint64_t barrier;
    unsigned at = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier), done = mode == 1;
    if (threadIdx.x == 64) asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(bar) : "memory");
    if (mode != 2) __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: "r"(bar), "r"(mode == 3 ? 1024 : mode == 6 ? 256 : 512) : "memory");
      for (int i = 0; i < 2; ++i)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" :: "r"(at + 256 * i), "l"(x + 64 * i), "r"(bar) : "memory");
    }
    while (!done) asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(bar) : "memory");
    tile[threadIdx.x] *= 3;
    if (mode != 4) asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x != 0) return;
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 512; cp.async.bulk.commit_group;" :: "l"(out), "r"(at) : "memory");
    if (mode == 7) tile[5] = -1;
    if (mode != 5) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  })");
  ASSERT_EQ(modes.run("relay", 1, 0), "pass");
  EXPECT_EQ(modes.rig().get<int>("out")[127], 381);
  for (const int mode : {1, 6, 7})
    EXPECT_TRUE(says(modes.run("relay", 1, mode), {"race", "asynchronous copy"})) << mode;
  EXPECT_TRUE(says(modes.run("relay", 1, 2), {"race", "`barrier`"}));
  EXPECT_TRUE(says(modes.run("relay", 1, 3), {"deadlock", "test.cu:12"}));
  EXPECT_TRUE(says(modes.run("relay", 1, 4), {"race", "fence.proxy.async"}));
  EXPECT_TRUE(says(modes.run("relay", 1, 5), {"race", "exits"}));
}

TEST(Races, Clusters) {
  Modes modes(R"(__global__ void swap(const int* x, int* out, int*, int mode) {
    __shared__ int tile[128];
    tile[threadIdx.x] = x[blockIdx.x * 128 + threadIdx.x];
    if (mode == 1) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    else if (mode != 2) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    out[blockIdx.x * 128 + threadIdx.x] = ((int*)__cluster_map_shared_rank(tile, mode == 4 ? 2 : blockIdx.x ^ 1))[threadIdx.x];
    if (mode != 3) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  })");
  const auto run = [&](int mode) {
    Launch step = Modes::step("swap", 2, mode);
    step.cluster = {2, 1, 1};
    return modes.run(step);
  };
  ASSERT_EQ(run(0), "pass");
  EXPECT_EQ(modes.rig().get<int>("out")[5], 133);
  EXPECT_TRUE(says(run(1), {"race", "`tile`"}));
  EXPECT_TRUE(says(run(2), {"race", "may not have started"}));
  EXPECT_TRUE(says(run(3), {"race", "has exited"}));
  EXPECT_TRUE(says(run(4), {"out_of_bounds"}));
}

TEST(Races, OverlappedLaunches) {
  Modes modes(
      R"(__global__ void first(const int* x, int*, int* workspace, int) { workspace[threadIdx.x] = x[threadIdx.x]; }
  __global__ void second(const int*, int* out, int* workspace, int mode) {
    if (mode == 0) asm volatile("griddepcontrol.wait;" ::: "memory");
    out[threadIdx.x] = workspace[threadIdx.x];
  })");
  const auto run = [&](int mode, bool overlap) {
    Launch second = Modes::step("second", 1, mode);
    second.overlap = overlap;
    return modes.rig().run({Modes::step("first", 1, 0), second});
  };
  EXPECT_EQ(run(0, true), "pass");
  EXPECT_EQ(run(1, false), "pass");
  EXPECT_TRUE(says(run(1, true), {"race", "the previous launch", "griddepcontrol.wait"}));
}

TEST(Races, WarpgroupProducts) {
  Modes modes(R"(__global__ void product(const int* x, int* out, int*, int mode) {
    __shared__ __align__(128) bf16 ones[1024];
    for (int i = threadIdx.x; i < 1024; i += 128) ones[i] = 1.f;
    asm volatile("fence.proxy.async;" ::: "memory");
    if (mode != 1) __syncthreads();
    uint64_t descriptor = 0x1000080000 + __cvta_generic_to_shared(ones) / 16;
    float d[4];
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0, %1, %2, %3}, %4, %4, 0, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;" : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3]) : "l"(descriptor) : "memory");
    if (mode == 2) ones[threadIdx.x] = 2.f;
    if (mode != 3) asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) :: "memory");
    if (mode != 3) ones[threadIdx.x] = 3.f;
    out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
  })");
  ASSERT_EQ(modes.run("product", 1, 0), "pass");
  EXPECT_EQ(modes.rig().get<int>("out")[100], 64);
  for (const int mode : {1, 2}) EXPECT_TRUE(says(modes.run("product", 1, mode), {"race", "`ones`"})) << mode;
  EXPECT_TRUE(says(modes.run("product", 1, 3), {"race", "a wgmma that it has not waited for"}));
}

}  // namespace
}  // namespace stoker::test
