// The fuzzers' starting inputs, and those on which they once found a fault. A name says what must happen.

#include <gtest/gtest.h>

#include "base/files.h"
#include "fuzz/targets.h"

namespace stoker {
namespace {

void replay(const Path& folder, bool (*target)(std::string_view)) {
  int inputs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(entry.path().string());
    const std::string bytes = try_read_file(entry.path()).value_or("");
    EXPECT_EQ(target(bytes), !entry.path().filename().string().starts_with("refused_"));
    for (size_t length = 0; length < bytes.size(); length += 37)
      EXPECT_NO_THROW(target(bytes.substr(0, length)));
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

TEST(FuzzInputs, Plans) { replay("tests/fuzz/inputs/plan", fuzz_plan); }

TEST(FuzzInputs, Ptx) { replay("tests/fuzz/inputs/ptx", fuzz_ptx); }

}  // namespace
}  // namespace stoker
