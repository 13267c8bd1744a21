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

std::string edit(const std::string& find, const std::string& replacement) {
  return "<<<<<<< SEARCH\n" + find + "\n=======\n" + replacement + "\n>>>>>>> REPLACE\n";
}

TEST(FindKernel, BlanksHostCodeAndKeepsTheLines) {
  const std::string device =
      kernel("k") + "struct Pair { int main; };\n__device__ int twice(int a) { return a << 1; }\n";
  EXPECT_EQ(found_in(fenced(device + "void launch() {\n  k<<<1, 1>>>();\n}\nint main() { launch(); }\n")),
            device + "\n\n\n\n");
}

TEST(FindKernel, TakesFencesThatShareALineAndAPlanThatComesLast) {
  EXPECT_EQ(found_in("Here: ```cuda\n" + std::string(trim(kernel("k"))) + "```\nDone {}."), kernel("k"));
  EXPECT_EQ(found_in(fenced("__global__ void k() {}\n") + "```json\n{\"launches\": []}\n```\n"), kernel("k"));
}

TEST(FindKernel, PrefersTheMarkedIdea) {
  EXPECT_EQ(read_reply("Let me think.\n**Idea:** Split the rows.\n" + fenced(kernel("k")), "").idea,
            "Split the rows.");
}

TEST(Edits, ForgiveSpacingAndApplyInOrder) {
  const std::string shown = "\nint a = 1;\n  int b  =\n    2;\nint ab = 1;\n";
  const Reading reading = read_reply(
      fenced(edit("int b = 2;", "int b = 3;")) + edit("b = 3", "c = 4") + edit("int a = 1;", "int a;"),
      shown);
  EXPECT_EQ(reading.kernel, "\nint a;\n  int c = 4;\nint ab = 1;\n");
}

TEST(Edits, SayWhyTheyDoNotApply) {
  const std::string shown = "int a = 1;\nint ab = 1;\n";
  EXPECT_EQ(read_reply(edit("= 1;", "= 2;"), shown).problem,
            "the text that begins `= 1;` is in several places in the kernel");
  EXPECT_EQ(read_reply(edit("b = 1;", "b = 2;"), shown).problem,
            "the text that begins `b = 1;` is not in the kernel");
  EXPECT_FALSE(read_reply(edit("", "int c;"), shown).kernel);
  EXPECT_TRUE(read_reply(edit("int a", "long a") + "<<<<<<< SEARCH\nint ab", shown).unfinished);
}

TEST(Edits, GiveWayToALaterFileAndAmendAnEarlierOne) {
  EXPECT_EQ(found_in(edit("lost", "found") + fenced(kernel("k"))), kernel("k"));
  EXPECT_EQ(found_in(fenced(kernel("k")) + "One slip:\n" + fenced(edit("void k(", "void j("))), kernel("j"));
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
