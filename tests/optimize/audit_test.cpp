#include <gtest/gtest.h>

#include "base/text.h"
#include "cli/audit_worker.h"

namespace stoker {
namespace {

constexpr double kPatienceSeconds = 300;

constexpr const char* kKernel = R"cu(/* stoker
{"format": 1, "launches": [{"kernel": "flip", "grid": [1], "block": ["N"], "args": ["x", "out"]}]}
*/
__global__ void flip(const float* x, float* out) {
  __shared__ float held[N];
  held[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = held[N - 1 - threadIdx.x];
}
)cu";

TEST(ProcessAuditor, FindsARaceAndDropsAnAuditForTheNext) {
  const TemporaryDirectory folder;
  write_file_atomically(folder.path() / "flip.py",
                        "N = 8\ndef flip(x: 'f32[N]') -> 'f32[N]':\n    return x[::-1]\n");
  const Spec spec = trace_spec({.path = folder.path() / "flip.py", .dims = {{"N", 64}}});
  const KernelFile right = parse_kernel_file(kKernel, "right");
  const KernelFile racy = parse_kernel_file(replace_all(kKernel, "__syncthreads();", ""), "racy");
  ProcessAuditor auditor(spec, usual_card("sm_90a"), executable_path().parent_path() / "stoker");

  auditor.start(racy, 1);
  auditor.start(right, 1);
  const Audit audit = auditor.await(kPatienceSeconds).value_or(Audit());
  EXPECT_TRUE(audit.verdict.passed());
  EXPECT_EQ(audit.counts.at(0).global_bytes, 2 * 64 * 4);
  EXPECT_FALSE(auditor.await(0));

  auditor.start(racy, 1);
  const Verdict verdict = auditor.await(kPatienceSeconds).value_or(Audit()).verdict;
  EXPECT_EQ(verdict.outcome, Outcome::Fail) << verdict.detail;
}

TEST(SecondOpinion, RefutesAWriteThatAGpuHidesAndKeepsAPassThatItCannotJudge) {
  const Spec spec = trace_spec({.path = "tests/data/suite/gemv.py", .dims = {{"N", 37}, {"K", 1023}}});
  const Path path = "tests/data/cases/wrong/gemv_shared_write_past_end.cu";
  const KernelFile file = parse_kernel_file(read_text_file(path), path);
  ProcessAuditor auditor(spec, usual_card("sm_90a"), executable_path().parent_path() / "stoker");
  const Verdict refuted = with_second_opinion({.outcome = Outcome::Pass}, auditor, file, 1);
  EXPECT_EQ(refuted.outcome, Outcome::Fail);
  EXPECT_EQ(refuted.reason, Reason::OutOfBounds);

  ProcessAuditor missing(spec, usual_card("sm_90a"), "/no/such/stoker");
  const Verdict kept = with_second_opinion({.outcome = Outcome::Pass}, missing, file, 1);
  EXPECT_TRUE(kept.passed());
  EXPECT_TRUE(kept.detail.starts_with("the emulator could not check it too"));
}

}  // namespace
}  // namespace stoker
