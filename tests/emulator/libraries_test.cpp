// Kernels that are written with CUDA's own libraries run, and are not taken for racy.

#include <algorithm>

#include "emulator/rig.h"

namespace stoker::test {
namespace {

// Runs `(const int* x, int* out)` with x = 0, 1, 2, ... on two blocks of 128, and compares each out[i].
template <class Expected>
void expect_values(Rig& rig, const std::string& kernel, Expected expected) {
  rig.input("x", counting<int>(1024));
  rig.output("out", 1024);
  ASSERT_EQ(rig.run(launch(kernel, {2}, {128}, {"x", "out"})), "pass") << kernel;
  const std::vector<int> out = rig.get<int>("out");
  for (int i = 0; i < 256; ++i) ASSERT_EQ(out[i], expected(i)) << kernel << " at " << i;
}

TEST(Libraries, Cub) {
  Rig rig(R"(#include <cub/block/block_scan.cuh>
  #include <cub/block/block_reduce.cuh>
  #include <cub/block/block_radix_sort.cuh>
  #define I (blockIdx.x * 128 + threadIdx.x)
  __global__ void scan(const int* x, int* out) {
    __shared__ cub::BlockScan<int, 128>::TempStorage storage;
    cub::BlockScan<int, 128>(storage).InclusiveSum(x[threadIdx.x], out[I]);
  }
  __global__ void reduce(const int* x, int* out) {
    __shared__ cub::BlockReduce<float, 128>::TempStorage storage;
    float sum = cub::BlockReduce<float, 128>(storage).Sum(x[threadIdx.x], 100);
    out[I] = threadIdx.x == 0 ? sum : 0;
  }
  __global__ void sort(const int* x, int* out) {
    __shared__ cub::BlockRadixSort<int, 128, 1>::TempStorage storage;
    int keys[1] = {x[threadIdx.x] * 37 % 128};
    cub::BlockRadixSort<int, 128, 1>(storage).Sort(keys);
    out[I] = keys[0];
  })");
  expect_values(rig, "scan", [](int i) { return i % 128 * (i % 128 + 1) / 2; });
  expect_values(rig, "reduce", [](int i) { return i % 128 == 0 ? 4950 : 0; });
  expect_values(rig, "sort", [](int i) { return i % 128; });
}

constexpr const char* kAsynchronous = R"(#include <cooperative_groups.h>
  #include <cooperative_groups/memcpy_async.h>
  #include <cooperative_groups/reduce.h>
  #include <cuda/barrier>
  #include <cuda/pipeline>
  #pragma nv_diag_suppress static_var_with_dynamic_init
  namespace cg = cooperative_groups;
  #define I (blockIdx.x * 128 + threadIdx.x)
  __global__ void tiles(const int* x, int* out) {
    int sum = cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), x[I], cg::plus<int>());
    out[I] = sum + cg::tiled_partition<8>(cg::this_thread_block()).shfl(x[I], 0);
  }
  __global__ void group_copy(const int* x, int* out) {
    __shared__ __align__(16) int tile[128];
    cg::memcpy_async(cg::this_thread_block(), tile, x + blockIdx.x * 128, sizeof(tile));
    cg::wait(cg::this_thread_block());
    out[I] = tile[127 - threadIdx.x];
  }
  __global__ void barrier_copy(const int* x, int* out) {
    __shared__ __align__(16) int tile[128];
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (threadIdx.x == 0) init(&barrier, 128);
    __syncthreads();
    cuda::memcpy_async(cg::this_thread_block(), tile, x + blockIdx.x * 128, cuda::aligned_size_t<16>(sizeof(tile)), barrier);
    barrier.arrive_and_wait();
    out[I] = tile[127 - threadIdx.x];
  }
  __global__ void pipeline(const int* x, int* out) {
    __shared__ __align__(16) int tile[2][128];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    auto pipe = cuda::make_pipeline(cg::this_thread_block(), &state);
    int sum = 0;
    for (int used = 0, fetched = 0; used < 5; ++used) {
      for (; fetched < min(used + 2, 5); ++fetched) {
        pipe.producer_acquire();
        cuda::memcpy_async(cg::this_thread_block(), tile[fetched % 2], x + fetched * 128, sizeof(tile[0]), pipe);
        pipe.producer_commit();
      }
      pipe.consumer_wait();
      sum += tile[used % 2][127 - threadIdx.x];
      pipe.consumer_release();
    }
    out[I] = sum;
  })";

class Groups : public testing::TestWithParam<const char*> {};

TEST_P(Groups, BarriersAndPipelines) {
  Rig rig(kAsynchronous, {}, GetParam());
  expect_values(rig, "tiles", [](int i) { return i / 64 * 4096 + 2016 + i / 8 * 8; });
  expect_values(rig, "group_copy", [](int i) { return i ^ 127; });
  expect_values(rig, "barrier_copy", [](int i) { return i ^ 127; });
  expect_values(rig, "pipeline", [](int i) { return 1280 + 5 * (127 - i % 128); });
}

INSTANTIATE_TEST_SUITE_P(Libraries, Groups, testing::Values("sm_80", "sm_90a"));

TEST(Libraries, WideIntegersAndPackedBytes) {
  Rig rig(R"(#define I (blockIdx.x * 128 + threadIdx.x)
  __global__ void bytes(const int* x, int* out) { out[I] = __vsub4(x[I] * 0x01010101u, 0x08080000) ^ __vsubss4(0x81, x[I] & 0x7f); }
  __global__ void carries(const int* x, int* out) {
    unsigned low, high;
    asm("add.cc.u32 %0, %2, 0xffffff80; addc.u32 %1, 5, 0;" : "=r"(low), "=r"(high) : "r"(x[I]));
    out[I] = high * 1000 + (low & 0xff);
  })");
  expect_values(rig, "bytes", [](int i) {
    return static_cast<int>(((i - 8U) % 256 * 0x01010000 + i * 0x0101) ^ (i % 128 == 0 ? 0x81 : 0x80));
  });
  expect_values(rig, "carries", [](int i) { return (i < 128 ? 5000 : 6000) + (i ^ 128); });
}

}  // namespace
}  // namespace stoker::test
