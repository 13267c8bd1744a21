#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"
#include "llm/prompts.h"
#include "llm/reply.h"

namespace stoker {
namespace {

std::string kernel(const std::string& name) {
  return "/* stoker\n{\"launches\": []}\n*/\n__global__ void " + name + "() {}\n";
}

std::string fenced(const std::string& text) { return "```cuda\n" + text + "```\n"; }

std::string found_in(const std::string& reply) { return read_reply(reply, "").kernel.value_or(""); }

TEST(FindKernel, TakesTheIdeaAndTheKernel) {
  const std::string reply = "## Wider \033[31mloads\n\n" + fenced(kernel("k")) + "That is all.";
  const Reading found = read_reply(replace_all(reply, "\n", "\r\n"), "");
  EXPECT_EQ(found.kernel, kernel("k"));
  EXPECT_EQ(found.idea, "Wider ?[31mloads");
}

TEST(FindKernel, PassesOverThinkingDraftsAndQuotations) {
  EXPECT_EQ(found_in("<think>" + fenced(kernel("thought")) + "</think>" + fenced(kernel("draft")) +
                     fenced(kernel("answer")) + "Note this line:\n" + fenced("__global__ void answer()\n")),
            kernel("answer"));
}

TEST(FindKernel, JoinsAPlanThatStandsApart) {
  EXPECT_EQ(found_in("```json\n{\"launches\": []}\n```\n" + fenced("__global__ void k() {}\n")), kernel("k"));
}

TEST(FindKernel, NeedsNoFence) {
  EXPECT_EQ(found_in("Try this.\n" + kernel("k") + "Good luck!"), kernel("k"));
}

TEST(FindKernel, BlanksTrailingCommasInThePlanAlone) {
  EXPECT_EQ(found_in("/* stoker {\"launches\": [1,],} */ __global__ void k() { int a[] = {1,}; }"),
            "/* stoker {\"launches\": [1 ] } */ __global__ void k() { int a[] = {1,}; }\n");
}

TEST(FindKernel, FindsNothingInAnAnswerThatIsUnfinished) {
  EXPECT_EQ(found_in(fenced(kernel("draft")) + "```\n/* stoker {} */ __global__ void k() { int"), "");
  EXPECT_EQ(found_in("<think>" + fenced(kernel("thought"))), "");
  EXPECT_EQ(found_in("I cannot help with that."), "");
}

std::string complaint_about(const std::string& file, const std::string& text) {
  const TemporaryDirectory folder;
  write_file_atomically(folder.path() / file, text);
  try {
    const Prompts prompts(folder.path());
  } catch (const UserError& error) {
    return replace_all(error.what(), folder.path().string(), "DIR");
  }
  return "";
}

TEST(Prompts, InsertValuesAsText) {
  EXPECT_EQ(Prompts().fill("history_failed.md", {{"idea", "{{reason}}"}, {"reason", "race"}}),
            "- {{reason}}: refused (race)");
}

TEST(Prompts, CanBeReplacedOneByOne) {
  const TemporaryDirectory folder;
  write_file_atomically(folder.path() / "edit_directions.md", "Go\nleft.\r\n\r\n\r\nGo right.\n");
  const Prompts prompts(folder.path());
  EXPECT_EQ(prompts.paragraphs("edit_directions.md"), (std::vector<std::string>{"Go\nleft.", "Go right."}));
  EXPECT_EQ(prompts.fill("after_repeat.md"), Prompts().fill("after_repeat.md"));
}

TEST(Prompts, RefuseAnUnknownFileOrValue) {
  EXPECT_TRUE(complaint_about("rewite.md", "").starts_with("DIR/rewite.md: no prompt has this name"));
  EXPECT_EQ(complaint_about("repair.md", "Mend\n{{code}}"),
            "DIR/repair.md:2: this prompt has no value named code; its values are [detail, kernel, reason]");
}

}  // namespace
}  // namespace stoker
