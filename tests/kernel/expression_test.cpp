#include "kernel/expression.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "kernel/fixtures.h"

namespace stoker {
namespace {

int64_t value_of(std::string_view text) { return evaluate_expression(text, {{"M", 10}, {"N", 1 << 30}}); }

TEST(Expression, FollowsC) {
  const std::vector<std::pair<std::string, int64_t>> cases{{"1 + 2 * 3", 7},
                                                           {"(1 + 2) * 3", 9},
                                                           {"10 - 3 - 2", 5},
                                                           {"-7 / 2", -3},
                                                           {"-7 % 2", -1},
                                                           {"1 << 2 + 1", 8},
                                                           {"1 | 2 ^ 3 & 2", 1},
                                                           {"2 < 3 == 1", 1},
                                                           {"1 || 0 && 0", 1},
                                                           {"!M + ~0", -1},
                                                           {"0 ? 1 : M > 5 ? 2 : 3", 2},
                                                           {"0x10 + 1LL", 17},
                                                           {"N * N", 1LL << 60},
                                                           {"cdiv(M, 4)", 3},
                                                           {"cdiv(-M, 4)", -2},
                                                           {"cdiv(8, 4)", 2},
                                                           {"min(M, 3, 7)", 3},
                                                           {"max(M, 3)", 10},
                                                           {"M >= 10 && M <= 10", 1},
                                                           {"M != 10", 0}};
  for (const auto& [text, value] : cases) EXPECT_EQ(value_of(text), value) << text;
}

TEST(Expression, SkipsWhatCWouldSkip) {
  EXPECT_EQ(value_of("0 && 1 / 0"), 0);
  EXPECT_EQ(value_of("M || N * N * N"), 1);
  EXPECT_EQ(value_of("M ? 4 : cdiv(1, 0)"), 4);
}

TEST(Expression, NamesTheCauseOfEachError) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"M / 0", "division by zero"},
      {"N * N * 8", "1152921504606846976 * 8 overflows 64 bits"},
      {"1 << 63", "1 << 63 overflows 64 bits"},
      {"(-9223372036854775807 - 1) / -1", "-9223372036854775808 / -1 overflows 64 bits"},
      {"99999999999999999999", "99999999999999999999 overflows 64 bits"},
      {"1 >> 64", "a shift by 64 is outside 0 to 63"},
      {"1.5", "'1.5' is not an integer"},
      {"010", "C would read '010' as octal; drop the leading zero"},
      {"0 && K", "unknown name 'K'; there are M, N"},
      {"ceil(M)", "unknown function 'ceil'; there are cdiv, min and max"},
      {"cdiv(M)", "cdiv takes two arguments, not 1"},
      {"(M", "expected ')' at the end"},
      {"M // 2", "expected a number or a name at '/ 2'"},
      {"M N", "expected an operator at 'N'"},
      {"", "expected a number or a name at the end"},
      {std::string(100000, '(') + "1", "nested deeper than 200 levels"},
      {std::string(100000, '-') + "1", "nested deeper than 200 levels"}};
  for (const auto& [text, message] : cases)
    EXPECT_EQ(message_of<ExpressionError>([&, text = text] { value_of(text); }), message);
}

TEST(Expression, ListsItsNames) {
  EXPECT_EQ(names_in_expression("0 ? cdiv(A, B) : A / 0"), (std::set<std::string>{"A", "B"}));
}

TEST(Expression, RandomTextHasAValueOrAnError) {
  const std::vector<std::string> pieces{"M", "N", "0",  "63", "(", ")",  "-",     "*",
                                        "/", "%", "<<", "?",  ":", "&&", "cdiv(", ","};
  Random random(1);
  int values = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (uint64_t left = 1 + random.below(7); left > 0; --left)
      text += pieces[random.below(pieces.size())] + " ";
    if (message_of<ExpressionError>([&] { value_of(text); }) != "(no error)") continue;
    ++values;
    EXPECT_EQ(value_of("(" + text + ")"), value_of(text)) << text;
  }
  EXPECT_GT(values, 100);
}

}  // namespace
}  // namespace stoker
