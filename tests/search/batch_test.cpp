#include <set>

#include "base/text.h"
#include "search/bandit.h"
#include "toy_run.h"

namespace stoker {
namespace {

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

std::string fenced(const std::string& kernel) { return "Idea: mine.\n```cuda\n" + kernel + "```\n"; }

class BatchTest : public ToyRun {
 protected:
  BatchTest() {
    time_us = [](const ToyKernel& k) { return k.name == "start" ? 100.0 : k.name == "faster" ? 40.0 : 50.0; };
  }

  void round(int requests, const BriefingOptions& options = {}, const KernelFile& start = toy_file("start")) {
    ModelSetup setup = model_setup(nullptr, options);
    setup.requests = requests;
    setup.batch.emplace(batch.path(), "toy", "high");
    run({start}, {}, std::move(setup));
  }

  Path request_path(int number) const {
    return batch.path() / "requests" / ("toy-00" + std::to_string(number) + ".txt");
  }
  std::string request(int number) const { return read_text_file(request_path(number)); }
  void reply(const std::string& file, const std::string& text) const {
    write_file_atomically(batch.path() / "replies" / file, text);
  }
  std::string index() const { return read_text_file(batch.path() / "requests.jsonl"); }

  TemporaryDirectory batch;
};

TEST_F(BatchTest, WritesDifferentRequestsOnceAndWaits) {
  for (int command = 0; command < 2; ++command) {
    round(3, {.hints = {"Try {{spec}} clusters."}});
    EXPECT_EQ(status.ending, Ending::Waiting);
    EXPECT_EQ(status.replies.requests, 3);
    EXPECT_EQ(split(trim(index()), '\n').size(), 3);
  }
  EXPECT_EQ((std::set{request(1), request(2), request(3)}).size(), 3);
  for (const char* part : {"# The kernel file", "void start()", "Try {{spec}} clusters."})
    EXPECT_PRED2(holds, request(2), part);
  EXPECT_TRUE(index().starts_with(
      R"({"custom_id":"toy-001","method":"POST","url":"/v1/chat/completions","body":{"model":"tiny")"));
  EXPECT_PRED2(holds, index(), R"("reasoning_effort":"high")");
  EXPECT_FALSE(holds(index(), R"("stream)"));
}

TEST_F(BatchTest, ReadsRepliesThenRepairsAndEditsTheBest) {
  round(3);
  reply("toy-001.txt", fenced(toy_text("fast")));
  reply("toy-002.md", fenced(toy_text("broken")));
  round(3);
  EXPECT_EQ(winner().name, "fast");
  const ReplyTotals totals = status.replies;
  EXPECT_EQ(std::tie(totals.replies, totals.parsed, totals.compiled, totals.improved, totals.waiting),
            std::tuple(2, 2, 1, 1, 3));
  EXPECT_FALSE(totals.counted);
  EXPECT_FALSE(holds(index(), "toy-001"));
  EXPECT_PRED2(holds, request(4), "expected a ';'");
  EXPECT_PRED2(holds, request(5), "one focused change");

  reply("toy-005.txt",
        "<<<<<<< SEARCH\nvoid fast( )\n=======\nvoid faster()\n>>>>>>> REPLACE\n"
        "<<<<<<< SEARCH\n\"fast\"\n=======\n\"faster\"\n>>>>>>> REPLACE\n");
  round(3);
  EXPECT_EQ(winner().name, "faster");
}

TEST_F(BatchTest, ReadsResultsInAnyOrderAndPastDamage) {
  round(3);
  const std::string content = replace_all(replace_all(fenced(toy_text("fast")), "\"", "\\\""), "\n", "\\n");
  reply(
      "results.jsonl",
      R"({"custom_id": "toy-003", "response": null, "error": {"code": "batch_expired", "message": "too late"}})"
      "\n{damaged\n"
      R"({"custom_id": "toy-002", "response": {"status_code": 500, "body": {"error": {"message": "oops"}}}})"
      "\n"
      R"({"custom_id": "toy-001", "error": null, "response": {"status_code": 200, "body": {"usage": )"
      R"({"prompt_tokens": 7, "completion_tokens": 5}, "choices": [{"message": {"content": ")" +
          content + "\"}}]}}}\n");
  round(3);
  EXPECT_EQ(winner().name, "fast");
  EXPECT_EQ(std::tie(status.replies.input_tokens, status.replies.requests), std::tuple(7, 6));
  for (const char* note : {"too late", "oops", "results.jsonl:2:"}) EXPECT_TRUE(noted(note)) << note;
}

TEST_F(BatchTest, ReplacesARequestThatWasDeleted) {
  round(1);
  std::filesystem::remove(request_path(1));
  round(1);
  EXPECT_PRED2(holds, index(), "toy-002");
  EXPECT_FALSE(holds(index(), "toy-001"));
}

TEST_F(BatchTest, FitsRequestsToASmallContext) {
  std::string helper = "__device__ void helper() {\n";
  for (int line = 0; line < 500; ++line) helper += "  step_of_the_helper();\n";
  round(2, {.prompt_tokens = 2000}, parse_kernel_file(toy_text("start") + helper + "}\n", "start"));
  EXPECT_LE(estimated_tokens(request(2).size()), 2000);
  EXPECT_PRED2(holds, request(2), "void helper() { ... }");
}

TEST(Bandit, FollowsGainForCostAndStarvesNoArm) {
  const std::vector<Offer> offers{{{"cheap"}}, {{"dear"}}, {{"useless"}}};
  std::vector<Pull> pulls;
  std::map<std::string, int> counts;
  for (int i = 0; i < 300; ++i) {
    const Arm arm = choose_arm(offers, pulls);
    pulls.push_back(
        {.arm = arm, .gain = arm.model == "useless" ? 0 : 0.03, .cost = arm.model == "dear" ? 5.0 : 1.0});
    if (i >= 100) ++counts[arm.model];
  }
  EXPECT_GT(counts["cheap"], 3 * counts["dear"]);
  EXPECT_GT(counts["cheap"], 3 * counts["useless"]);
  EXPECT_GT(counts["useless"], 0);
}

}  // namespace
}  // namespace stoker
