#include "lower/code/index.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "lower/code/source.h"

namespace stoker::lowering {
namespace {

TEST(Index, DivisionCancelsWhereTheRangesShowIt) {
  const Size rows = Size::dim("M", 5);
  const Size length = Size::dim("N", 64);
  Facts facts;
  const Index row = Index::variable("row", rows, Level::Outer);
  const Index column = Index::variable("column", length, Level::Vector);
  EXPECT_EQ((row * length + column).divide(length, rows, facts), std::pair(row, column));
  EXPECT_TRUE(facts.conditions().empty());
}

TEST(Index, LanesStayOutOfQuotientsUnderAStatedCondition) {
  const Size rows = Size::dim("M", 5);
  const Size length = Size::dim("N", 64);
  Facts facts;
  const Index element = Index::variable("v", 40, Level::Vector) * 8 + Index::lane(8);
  const auto [row, column] = element.divide(length, rows, facts);
  EXPECT_EQ(row.level(), Level::Vector);
  EXPECT_EQ(column.lane_part(), Index::lane(8));
  EXPECT_EQ(facts.conditions().at(0), "@N % 8 == 0");
}

TEST(Index, RandomDivisionsAgreeWithArithmetic) {
  Random random(2);
  const auto pick = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random.below(high - low + 1));
  };
  for (int trial = 0; trial < 400; ++trial) {
    const Constants extents{{"a", pick(1, 6)}, {"b", pick(1, 6)}, {"c", pick(1, 8)}};
    Index index;
    for (const auto& [name, extent] : extents)
      index = index + Index::variable(name, extent, Level::Vector) * pick(-6, 12);
    index = index + (Size(pick(0, 5)) - index.least());
    for (int depth = 0; depth < 3; ++depth) {
      Facts facts;
      const int64_t divisor = pick(1, 12);
      const auto [quotient, remainder] = index.divide(divisor, index.greatest().value() / divisor + 1, facts);
      Constants at;
      for (const auto& [name, extent] : extents) at[name] = pick(0, extent - 1);
      ASSERT_EQ(quotient.evaluate(at), index.evaluate(at) / divisor) << index.key() << " by " << divisor;
      ASSERT_EQ(remainder.evaluate(at), index.evaluate(at) % divisor) << index.key() << " by " << divisor;
      index = quotient * pick(0, 4) + remainder * pick(1, 4);
      ASSERT_LE(index.evaluate(at), index.greatest().value());
    }
  }
}

TEST(Index, WidensWhereAnIntWouldOverflow) {
  Facts facts;
  const Index row = Index::variable("row", 1 << 20, Level::Outer);
  EXPECT_EQ((row * 1024).text(facts), "row * 1024");
  EXPECT_EQ((row * 4096).text(facts), "int64_t(row) * 4096");
}

TEST(Source, DropsOnlyConstantsThatTheirScopeDoesNotUse) {
  EXPECT_EQ(drop_unused_constants("{\nconst int a = 1;\nconst int b = a;\n}\n{\nconst int b = 2;\nf(b);\n}"),
            "{\n}\n{\nconst int b = 2;\nf(b);\n}");
}

}  // namespace
}  // namespace stoker::lowering
