#include <gmock/gmock.h>

#include "base/text.h"
#include "kernel/fixtures.h"
#include "mutation/score.h"
#include "support/judge.h"

namespace stoker::mutation {
namespace {

using testing::Contains;
using testing::HasSubstr;

Subject subject_named(const std::string& name) {
  const std::vector<Subject> subjects = read_subjects("bench/mutation/subjects.txt");
  return subjects.at(std::ranges::find(subjects, name, &Subject::name) - subjects.begin());
}

TEST(Mutants, EachKindChangesOnePlace) {
  const KernelFile file = kernel_file("void k() { if (i < N) s += x[i] * 2.f; __syncthreads(); }");
  std::vector<std::string> codes;
  std::vector<std::string> names;
  for (const Mutant& mutant : make_mutants(file, scale_graph(), 1)) {
    codes.push_back(std::string(trim(mutant.code)).substr(11));
    names.push_back(mutant.name);
  }
  EXPECT_THAT(codes,
              testing::IsSupersetOf(
                  {"if (i <= N) s += x[i] * 2.f; __syncthreads(); }",
                   "if (i < N) s += x[(i) + 1] * 2.f; __syncthreads(); }",
                   "if (i < N) s -= x[i] * 2.f; __syncthreads(); }",
                   "if (i < N) s += x[i] * (1.05f * 2.f); __syncthreads(); }",
                   "if (i < N) static_cast<float&>(s) = float(bf16(s + (x[i] * 2.f))); __syncthreads(); }",
                   "if (i < N) s += x[i] * 2.f; ; }"}));
  EXPECT_THAT(names, Contains("6:18 < -> <="));
}

TEST(Mutants, EachOneListedAsHarmlessExists) {
  std::vector<std::string> names;
  for (const Subject& subject : read_subjects("bench/mutation/subjects.txt")) {
    Graph graph{.outputs = {{.dtype = DType::F32}}};
    for (const auto& [name, value] : subject.spec.dims) graph.dims.push_back({name, value});
    for (const Mutant& mutant : make_mutants(subject.file, graph, 1))
      names.push_back(subject.name + ":" + split(mutant.name, ' ')[0]);
  }
  for (const std::string& name : read_harmless("bench/mutation/harmless.txt"))
    EXPECT_GT(std::ranges::count(names, split(name, ' ')[0]), 0) << name;
}

TEST(Score, LeavesOutOnlyHarmlessSurvivors) {
  Findings findings{.faults = std::vector<Finding>(99, {"a", Kind::Index, "race", Usual::Passes})};
  findings.faults.push_back({"b", Kind::Bounds, "", Usual::Refuses, 2});
  EXPECT_TRUE(score(findings, {}).good);
  EXPECT_THAT(score(findings, {}).text, HasSubstr("| all | 100 | 99 (99.0%) | 1.0% to 1.0% |"));
  EXPECT_THAT(score(findings, {}).text, HasSubstr("missed: b (2.00 times the error)"));
  findings.faults.push_back({"c"});
  EXPECT_FALSE(score(findings, {}).good);
  EXPECT_TRUE(score(findings, {"c"}).good);
  EXPECT_FALSE(score(findings, {"a", "c"}).good);
}

TEST(Judges, TheUsualCheckSeesAWrongSumButNoReadPastTheEnd) {
  const Subject add = subject_named("add");
  Judge builder(trace_spec(add.spec).graph);
  Judges judges(builder.graph());
  const auto usual_with = [&](std::string_view from, std::string_view to) {
    KernelFile file = add.file;
    file.code = replace_all(file.code, from, to);
    const Program program = std::get<Program>(builder.build(file));
    EXPECT_FALSE(judges.check(program, 1).passed()) << to;
    return judges.check_as_usual(program).usual;
  };
  EXPECT_EQ(usual_with("p.y + q.y", "p.y - q.y"), Usual::Refuses);
  EXPECT_EQ(usual_with("i < N;", "i <= N;"), Usual::Passes);
}

// These passed every family until one was added for them.
TEST(Survivors, AreNowRefused) {
  const std::vector<std::array<std::string, 4>> survivors{
      {"argmax", "= x[row * N + at];", "= float(f16(x[row * N + at]));", "near ties"},
      {"attention", "top = -INFINITY", "top = -1e4f", "16 opposed"},
      {"softmax_online", "seen = -FLT_MAX", "seen = -1e4f", "far below zero"},
      {"softmax_online", "= fmaxf(seen, x[i]);", "= float(f16(fmaxf(seen, x[i])));", "far below zero"},
      {"softmax_grid", "i < N; i += 8 * 256) top", "i < N - 1; i += 8 * 256) top", "tall last spike"}};
  for (const auto& [name, from, to, family] : survivors) {
    Subject subject = subject_named(name);
    subject.file.code = replace_all(subject.file.code, from, to);
    const Verdict verdict = Judge(trace_spec(subject.spec).graph).check(subject.file);
    EXPECT_EQ(verdict.reason, Reason::Mismatch) << name;
    EXPECT_THAT(verdict.detail, HasSubstr(family));
  }
}

}  // namespace
}  // namespace stoker::mutation
