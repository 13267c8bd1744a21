// Each kernel of tests/data/cases/right and wrong gets, on the emulator, the verdict that it states.

#include <gmock/gmock.h>

#include <algorithm>

#include "base/text.h"
#include "support/judge.h"

namespace stoker {
namespace {

std::vector<std::string> case_names() {
  std::vector<std::string> names;
  for (const std::string folder : {"right", "wrong"})
    for (const auto& entry : std::filesystem::directory_iterator("tests/data/cases/" + folder))
      names.push_back(folder + "/" + entry.path().stem().string());
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> words_after(const std::string& text, const std::string& label) {
  const size_t start = text.find(label) + label.size();
  return split(trim(text.substr(start, text.find('\n', start) - start)), ' ');
}

const Graph& graph_of(const Path& spec, const Constants& dims) {
  static std::map<std::pair<Path, Constants>, Graph> graphs;
  const auto [entry, added] = graphs.try_emplace({spec.lexically_normal(), dims});
  if (added) entry->second = trace_file(spec, dims);
  return entry->second;
}

class KnownKernel : public testing::TestWithParam<std::string> {};

TEST_P(KnownKernel, GetsItsVerdict) {
  const Path path = "tests/data/cases/" + GetParam() + ".cu";
  const std::string text = read_text_file(path);
  const std::vector<std::string> spec = words_after(text, "// spec:");
  Constants dims;
  for (size_t k = 1; k < spec.size(); ++k)
    dims[split(spec[k], '=').at(0)] = std::stoll(split(spec[k], '=').at(1));

  const Verdict verdict =
      Judge(graph_of(path.parent_path() / spec.at(0), dims)).check(parse_kernel_file(text, path));
  if (verdict.reason == Reason::Unsupported && verdict.detail.find("does not model") != std::string::npos)
    GTEST_SKIP() << verdict;
  const std::vector<std::string> expected = words_after(text, "// expect:");
  ASSERT_EQ(verdict.outcome, expected.at(0) == "pass" ? Outcome::Pass : Outcome::Fail) << verdict;
  if (verdict.reason) {
    EXPECT_THAT(split(expected.at(1), '|'), testing::Contains(reason_name(*verdict.reason))) << verdict;
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, KnownKernel, testing::ValuesIn(case_names()),
                         [](const auto& named) { return replace_all(named.param, "/", "_"); });

}  // namespace
}  // namespace stoker
