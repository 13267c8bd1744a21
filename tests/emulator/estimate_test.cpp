#include "emulator/rig.h"

namespace stoker::test {
namespace {

constexpr int64_t kSide = 8192;

class Estimate : public testing::Test {
 protected:
  Estimate()
      : rig_(R"(constexpr int N = 8192;
  __global__ void copy(const float4* x, float4* out) {
    for (int i = blockIdx.x * 256 + threadIdx.x; i < N * N / 4; i += gridDim.x * 256) out[i] = x[i];
  }
  __global__ void strided(const float* x, float* out) { int i = blockIdx.x * 256 + threadIdx.x; out[i] = x[i % N * N + i / N]; }
  template <int PITCH> __device__ void transpose(const float* x, float* out) {
    __shared__ float tile[32][PITCH];
    int t = threadIdx.x % 32, row = blockIdx.y * 32, column = blockIdx.x * 32;
    for (int i = 0; i < 32; i += 8) tile[i + threadIdx.x / 32][t] = x[(row + i + threadIdx.x / 32) * N + column + t];
    __syncthreads();
    for (int i = 0; i < 32; i += 8) out[(column + i + threadIdx.x / 32) * N + row + t] = tile[t][i + threadIdx.x / 32];
  }
  __global__ void conflicts(const float* x, float* out) { transpose<32>(x, out); }
  __global__ void padded(const float* x, float* out) { transpose<33>(x, out); })") {
    rig_.bind("x", kSide * kSide * 4, false);
    rig_.bind("out", kSide * kSide * 4, true);
  }

  std::variant<double, Fault> time(const std::string& kernel, const Shape& grid) {
    return rig_.time({launch(kernel, grid, {256}, {"x", "out"})});
  }
  double microseconds(const std::string& kernel, const Shape& grid) {
    return std::get<double>(time(kernel, grid));
  }

 private:
  Rig rig_;
};

TEST_F(Estimate, ACopyIsNearTheFloorIfItFillsTheCard) {
  const double floor = 2 * kSide * kSide * 4 / usual_card("sm_90a").bytes_per_second * 1e6;
  const double copy = microseconds("copy", {8192});
  EXPECT_GT(copy, floor);
  EXPECT_LT(copy, 1.15 * floor);
  EXPECT_GT(microseconds("copy", {33}), 1.5 * copy);
}

TEST_F(Estimate, RanksTransposes) {
  const double padded = microseconds("padded", {256, 256});
  EXPECT_GT(microseconds("conflicts", {256, 256}), 1.3 * padded);
  EXPECT_GT(microseconds("strided", {kSide * kSide / 256}), 2 * padded);
}

TEST_F(Estimate, ChecksTheLastBlocksAddresses) {
  EXPECT_EQ(std::get<Fault>(time("padded", {256, 257})).reason, Reason::OutOfBounds);
}

TEST(Sample, ALaterLaunchIsExcusedOnlyWhereGarbageMisledIt) {
  Rig rig(R"(#define I (blockIdx.x * 32 + threadIdx.x)
  __global__ void indices(int* workspace, int* out) { workspace[I] = I; }
  __global__ void gather(int* workspace, int* out) { out[workspace[(I + 1000) % 3200]] = 1; }
  __global__ void overrun(int* workspace, int* out) { out[I + 1] = workspace[(I + 1000) % 3200]; })");
  rig.output("workspace", 12800);
  rig.output("out", 12800);
  const auto then = [&](const std::string& kernel) {
    return rig.time({launch("indices", {100}, {32}, {"workspace", "out"}),
                     launch(kernel, {100}, {32}, {"workspace", "out"})});
  };
  EXPECT_TRUE(std::holds_alternative<double>(then("gather")));
  EXPECT_EQ(std::get<Fault>(then("overrun")).reason, Reason::OutOfBounds);
}

}  // namespace
}  // namespace stoker::test
