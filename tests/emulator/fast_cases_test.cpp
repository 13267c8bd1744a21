// The kernels of tests/data/cases/fast, which use Hopper's own instructions, agree with the reference.

#include <gtest/gtest.h>

#include "support/judge.h"

namespace stoker {
namespace {

void expect_pass(const std::string& name, const Constants& dims) {
  const Path path = "tests/data/cases/fast/" + name + ".cu";
  Judge judge(trace_file("tests/data/suite/" + name + ".py", dims));
  const Verdict verdict = judge.check(parse_kernel_file(read_text_file(path), path), Depth::Screen);
  EXPECT_TRUE(verdict.passed()) << verdict;
}

TEST(FastCases, Attention) { expect_pass("attention", {{"B", 1}, {"H", 1}, {"S", 300}}); }
TEST(FastCases, CrossEntropy) { expect_pass("cross_entropy", {{"M", 3}, {"V", 5003}}); }
TEST(FastCases, Matmul) { expect_pass("matmul", {{"M", 256}, {"N", 256}, {"K", 384}}); }
TEST(FastCases, MlaDecode) { expect_pass("mla_decode", {{"B", 1}, {"S", 700}}); }
TEST(FastCases, Softmax) { expect_pass("softmax", {{"M", 3}, {"N", 5004}}); }

}  // namespace
}  // namespace stoker
