#include "report/page/diff.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/random.h"

namespace stoker {
namespace {

// A line for each letter.
std::string lines(std::string_view letters) {
  std::string text;
  for (const char letter : letters) text += {letter, '\n'};
  return text;
}

std::string marked(const std::vector<DiffLine>& diff) {
  std::string text;
  for (const DiffLine& line : diff) text += static_cast<char>(line.change) + line.text;
  return text;
}

std::string without(const std::vector<DiffLine>& diff, Change change) {
  std::string letters;
  for (const DiffLine& line : diff)
    if (line.change != change) letters += line.text;
  return letters;
}

int longest_common_subsequence(const std::string& a, const std::string& b) {
  std::vector longest(a.size() + 1, std::vector(b.size() + 1, 0));
  for (size_t i = 0; i < a.size(); ++i)
    for (size_t j = 0; j < b.size(); ++j)
      longest[i + 1][j + 1] =
          a[i] == b[j] ? longest[i][j] + 1 : std::max(longest[i][j + 1], longest[i + 1][j]);
  return longest.back().back();
}

TEST(Diff, RemovesBeforeItAdds) { EXPECT_EQ(marked(diff_lines(lines("abc"), lines("axc"))), " a-b+x c"); }

TEST(Diff, HoldsBothTextsAndKeepsAsMuchAsCanBe) {
  Random random(1);
  const auto draw = [&] {
    std::string letters(random.below(12), 'a');
    for (char& letter : letters) letter = static_cast<char>('a' + random.below(3));
    return letters;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::string before = draw();
    const std::string after = draw();
    const std::vector<DiffLine> diff = diff_lines(lines(before), lines(after));
    ASSERT_EQ(without(diff, Change::Added), before);
    ASSERT_EQ(without(diff, Change::Removed), after);
    ASSERT_EQ(std::ranges::count(diff, Change::Kept, &DiffLine::change),
              longest_common_subsequence(before, after));
  }
}

TEST(Diff, ReplacesTheMiddleWhereThereAreTooManyEdits) {
  const std::string before = "a" + std::string(kMostDiffEdits, 'b') + "kz";
  const std::string after = "ak" + std::string(kMostDiffEdits, 'c') + "z";
  const std::vector<DiffLine> diff = diff_lines(lines(before), lines(after));
  EXPECT_EQ(without(diff, Change::Added), before);
  EXPECT_EQ(without(diff, Change::Removed), after);
  EXPECT_EQ(std::ranges::count(diff, Change::Kept, &DiffLine::change), 2);
}

TEST(Diff, SkipsWhatIsFarFromAnyEdit) {
  EXPECT_EQ(marked(near_edits(diff_lines(lines("abcdefghij"), lines("abcefghijk")), 1)), "@ c-d e@ j+k");
}

}  // namespace
}  // namespace stoker
