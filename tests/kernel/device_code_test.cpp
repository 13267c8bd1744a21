#include "kernel/device_code.h"

#include <gtest/gtest.h>

#include "kernel/fixtures.h"

namespace stoker {
namespace {

DeviceCode prepared(const std::string& code) { return prepare_device_code(kernel_file(code), {{"M", 8}}); }

TEST(DeviceCode, LosesIncludesAndLinkageButNoLines) {
  const DeviceCode code = prepared(
      "#pragma once\n#  include <mma.h>\nextern \"C\" {\nextern \"C\" void k();\n}\n"
      "#define TWO 2\n// #include <no.h>\nauto s = R\"(\n#include <no.h>)\";\n");
  EXPECT_EQ(code.body,
            "\n\n\nvoid k();\n\n#define TWO 2\n// #include <no.h>\nauto s = R\"(\n#include <no.h>)\";\n");
  ASSERT_EQ(code.includes.size(), 1);
  EXPECT_EQ(code.includes[0].header, "mma.h");
  EXPECT_EQ(code.includes[0].line, 7);
  EXPECT_EQ(code.epilogue, "#undef TWO\n");
}

TEST(DeviceCode, PlainConstexprFunctionsBecomeDeviceCode) {
  EXPECT_EQ(
      prepared("using namespace std;\ntemplate <class T> static constexpr T f(T a = g(1)) { return a; }")
          .body,
      "\ntemplate <class T> static __device__ constexpr T f(T a = g(1)) { return a; }\n");
  for (const std::string code :
       {"__device__ constexpr int f() {}\n", "constexpr __device__ int f() {}\n",
        "constexpr int a = f(1), b(2);\n", "constexpr dim3 c(3);\n", "if constexpr (a) {}\n"})
    EXPECT_EQ(prepared(code).body, code);
}

TEST(DeviceCode, ConstantsAreIntsWhereTheyFit) {
  const std::string preamble =
      prepare_device_code(kernel_file(""), {{"A", 2147483647}, {"B", 2147483648}}).preamble;
  EXPECT_TRUE(
      preamble.ends_with("constexpr int A = 2147483647;\ninline constexpr long long B = 2147483648LL;\n"));
}

TEST(DeviceCode, CannotAskWhichCompilerBuildsIt) {
  for (const char* code : {"\n#ifdef __CUDACC_RTC__", "\nint a = __NVCC__;", "\n#if __NV\\\nCC__",
                           "\n#if __NV\\ \nCC__", "\n#if __has_include(<vector>)", "\n#ifdef __GNUC__"}) {
    const std::string message = message_of([&] { prepared(code); });
    EXPECT_TRUE(message.starts_with("k.cu:7: __") && message.find("asks which compiler") != std::string::npos)
        << message;
  }
  EXPECT_NO_THROW(prepared("// __NVCC__\nauto s = \"__NVCC__\";\n#if __CUDA_ARCH__ >= 900\n#endif"));
}

TEST(DeviceCode, CannotIncludeAFileByItsPath) {
  for (const char* code :
       {"#include \"/home/user/notes.h\"", "#include <../notes.h>", "#include NAME",
        "%:include \"./notes.h\"", "#/**/include_next <mma.h>", "#inc\\\nlude \"a/../../b\""})
    EXPECT_EQ(message_of([&] { prepared(code); }),
              "k.cu:6: a kernel file can include only CUDA's headers, as #include <name>");
}

TEST(DeviceCode, MayWaitForOtherBlocksOnlyWhereItCouldPoll) {
  for (const char* code :
       {"while (atomicAdd(p, 0) < n);", "do v = (int)atomicOr(p, 0); while (!v);", "volatile int* p;",
        "asm volatile(\"ld.acquire.gpu.b32 %0, [%1];\");", "while (!__ldcg(p));"})
    EXPECT_TRUE(may_wait_for_other_blocks(kernel_file(code))) << code;
  for (const char* code :
       {"{ atomicAdd(p, v); }", "if (f(i)) atomicMax(p, v);", "int ldc = __ldcs(p);  // atomic",
        "asm volatile(\"mbarrier.try_wait.acquire.cluster.b64 p, [%0];\");"})
    EXPECT_FALSE(may_wait_for_other_blocks(kernel_file(code))) << code;
}

}  // namespace
}  // namespace stoker
