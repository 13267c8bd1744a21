#include <gtest/gtest.h>

#include "compile/compilers.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

// One pool serves the suite, so that its precompiled headers are put to the test too.
class Compile : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    const Path program = executable_path().parent_path() / "stoker";
    pool = make_compiler_pool({.processes = 1, .worker = {{program, "compile-worker"}}, .cache = {Path()}});
  }
  static void TearDownTestSuite() { pool.reset(); }

  static Compiled compile(const std::string& code, const std::string& steps = kPlainStep,
                          CodeKind kind = CodeKind::Cubin) {
    return pool->compile(
        {kernel_file(code, steps), {{"M", 1 << 20}, {"N", 1 << 12}, {"BIG", 1LL << 40}}, "sm_90a", kind});
  }

  static std::string first_error(const std::string& code) {
    const Compiled compiled = compile(code);
    EXPECT_FALSE(compiled.binary || compiled.gave_up) << code;
    return compiled.log.substr(0, compiled.log.find('\n'));
  }

  static inline std::unique_ptr<Compiler> pool;
};

TEST_F(Compile, TheCodeSeesWhatTheFormatPromises) {
  const Compiled compiled = compile(R"(
#include <cstdint>
#include <math.h>
#include <cuda_runtime.h>
static_assert(sizeof(M) == 4 && sizeof(BIG) == 8 && sizeof(CUtensorMap) == 128 && sizeof(uintptr_t) == 8);
static_assert(INFINITY > FLT_MAX && sizeof(int8_t) + sizeof(uint16_t) + sizeof(int32_t) + sizeof(uint64_t) == 15);
extern "C" __global__ void k(const f16* x, bf16* out) { *out = __float2bfloat16(max(__half2float(*x), NAN)); })");
  ASSERT_TRUE(compiled.binary) << compiled.log;
  EXPECT_EQ(compiled.log, "");
  EXPECT_TRUE(compiled.binary->image.starts_with("\177ELF"));
}

TEST_F(Compile, CudasHeadersAndStdAgreeWithThePrelude) {
  const Compiled compiled = compile(R"(
#include <cooperative_groups.h>
#include <cuda_fp8.h>
#include <cuda_pipeline.h>
#include <math_constants.h>
#include <mma.h>
#include <algorithm>
#include <limits>
__global__ void k(float* p) {
  p[cooperative_groups::this_grid().thread_rank()] = std::max(*p, std::numeric_limits<float>::lowest()) + INFINITY + FLT_MAX + INT_MAX + INT32_MAX + M_PI;
})");
  EXPECT_TRUE(compiled.binary) << compiled.log;
}

TEST_F(Compile, ReportsEachKernelsResources) {
  const Compiled compiled = compile(R"(
template <int WORDS> __global__ void k(int* out) { __shared__ int s[WORDS]; s[*out] = 1; __syncthreads(); *out = s[out[1]]; })",
                                    R"({"kernel": "k<N>", "grid": [1], "block": [1], "args": []},
                                       {"kernel": "k<N / 2>", "grid": [1], "block": [1], "args": []})");
  ASSERT_TRUE(compiled.binary) << compiled.log;
  EXPECT_EQ(compiled.resources.at("k<N>").static_shared_bytes, 16384);
  EXPECT_EQ(compiled.resources.at("k<N / 2>").static_shared_bytes, 8192);
  EXPECT_GT(compiled.resources.at("k<N>").registers, 0);
  EXPECT_NE(compiled.binary->symbols.at("k<N>"), compiled.binary->symbols.at("k<N / 2>"));
}

TEST_F(Compile, PtxCarriesTheFilesNameAndLinesAndNoFastMath) {
  const Compiled compiled =
      compile("\n\n__global__ void k(float* p) {\n  p[0] = p[1] / p[2];\n}", kPlainStep, CodeKind::Ptx);
  ASSERT_TRUE(compiled.binary) << compiled.log;
  for (const char* part : {"\t1 \"k.cu\"", ".loc\t1 9 ", "div.rn.f32"})
    EXPECT_TRUE(holds(compiled.binary->image, part)) << part;
}

TEST_F(Compile, AnErrorNamesTheFilesLine) {
  EXPECT_EQ(first_error("#include <cstdint>\n__global__ void k() { int unused;\n  oops();\n}"),
            "k.cu:8: error: identifier \"oops\" is undefined");
}

TEST_F(Compile, OverflowInAConstantIsAnError) {
  EXPECT_EQ(first_error("__global__ void k(int* p) { if (threadIdx.x < M * N) *p = 1; }"),
            "k.cu:6: error: integer operation result is out of range");
}

TEST_F(Compile, TheAssemblerChecksInlineCodeForTheEmulatorToo) {
  const Compiled compiled =
      compile("__global__ void k() { asm(\"frobnicate;\"); }", kPlainStep, CodeKind::Ptx);
  EXPECT_FALSE(compiled.binary);
  EXPECT_TRUE(holds(compiled.log, "frobnicate")) << compiled.log;
}

TEST_F(Compile, AKernelThatIsNotThereIsThePlansFault) {
  EXPECT_EQ(first_error("__global__ void other() {}"),
            "k.cu:4: error: the plan launches 'k', but the code does not define it");
  for (const char* code : {"__device__ void k() {}", "__device__ int k;"})
    EXPECT_TRUE(first_error(code).starts_with("k.cu:4: error: ")) << code;
}

TEST_F(Compile, RefusesWhatIsNotDeviceCodeOfItsOwn) {
  EXPECT_EQ(first_error("#include \"mine.h\""),
            "k.cu:6: 'mine.h' is not one of CUDA's headers, and a kernel file can include no others");
  EXPECT_TRUE(
      holds(first_error("#ifdef __CUDACC_RTC__\n#endif"), "k.cu:6: __CUDACC_RTC__ asks which compiler"));
  EXPECT_TRUE(holds(first_error("__global__ void k() {}\nint main() { return 0; }"), "k.cu:7: error: "));
}

TEST_F(Compile, ACascadeOfErrorsIsCutShort) {
  std::string code = "__global__ void k() {\n";
  for (int i = 0; i < 90; ++i) code += std::string(300, 'a') + std::to_string(i) + "();\n";
  const std::string log = compile(code + "}").log;
  EXPECT_TRUE(log.ends_with("(more diagnostics are left out)"));
  EXPECT_LT(log.size(), 20000);
}

TEST_F(Compile, OneKernelsMacrosAndConstantsDoNotReachTheNext) {
  const std::string code =
      "#ifdef LEAK\n#error\n#endif\n#define LEAK\n__global__ void k() { static_assert(M == 1); }";
  EXPECT_TRUE(pool->compile({kernel_file(code), {{"M", 1}}}).binary);
  EXPECT_FALSE(pool->compile({kernel_file(code), {{"M", 2}}}).binary);
  EXPECT_TRUE(pool->compile({kernel_file(code), {{"M", 1}}}).binary);
}

}  // namespace
}  // namespace stoker
