// `stoker optimize` as a user runs it, on the emulator.

#include <gtest/gtest.h>

#include <csignal>

#include "base/files.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/kernel_file.h"
#include "llm/server/chat_server.h"

namespace stoker {
namespace {

constexpr double kPatienceSeconds = 300;
constexpr const char* kKey = "sk-test-0123456789";

constexpr const char* kSpec = R"(N = 300

def add(a: "f32[N]", b: "f32[N]") -> "f32[N]":
    return a + b
)";

constexpr const char* kKernel = R"cu(/* stoker
{"format": 1, "launches": [{"kernel": "mine", "grid": ["cdiv(N, 64)"], "block": [64],
                            "args": ["a", "b", "out"]}]}
*/
__global__ void mine(const float* a, const float* b, float* out) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  BODY
}
)cu";

std::string kernel(const std::string& body) { return replace_all(kKernel, "BODY", body); }

std::string right_kernel() { return kernel("if (i < N) out[i] = a[i] + b[i];"); }

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

class Optimize : public testing::Test {
 protected:
  std::string path(const std::string& name) const { return (folder_.path() / "a föld" / name).string(); }

  std::string write(const std::string& name, const std::string& text) const {
    write_file_atomically(path(name), text);
    return path(name);
  }

  // It runs in the test's own folder.
  Command command(const std::vector<std::string>& arguments) const {
    Command stoker{
        .arguments = {"env", "-C", path(""), (executable_path().parent_path() / "stoker").string()},
        .environment = {{"STOKER_CACHE", path("cache")}, {"STOKER_API_KEY", kKey}}};
    stoker.arguments.insert(stoker.arguments.end(), arguments.begin(), arguments.end());
    return stoker;
  }

  Finished optimize(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"optimize", spec_, "--device", "cpu", "--seed", "1"});
    return run_process(command(arguments), "", deadline_after(kPatienceSeconds));
  }

  Json summary(std::vector<std::string> arguments) {
    arguments.emplace_back("--json");
    const Finished finished = optimize(std::move(arguments));
    EXPECT_TRUE(finished.exit.ok()) << finished.error_output;
    progress_ = finished.error_output;
    return parse_json(finished.output);
  }

  void expect_refusal(const std::vector<std::string>& arguments, const std::string& message) const {
    const Finished finished = optimize(arguments);
    EXPECT_EQ(finished.exit.code, 2) << message;
    EXPECT_PRED2(holds, finished.error_output, message);
  }

  KernelFile tuned() const { return parse_kernel_file(read_text_file(path("add.cu")), "add.cu"); }

  TemporaryDirectory folder_;
  std::string spec_ = write("add.py", kSpec);
  std::string progress_;
};

TEST_F(Optimize, WritesATunedFileThatPassesTheCheckAndGoesOnWithItsRun) {
  const Json first = summary({"--candidates", "3", "--run", "run"});
  EXPECT_EQ(first["output"], "add.cu");
  EXPECT_EQ(first["candidates"], 3);
  EXPECT_EQ(first["verdicts"]["pass"], 3);
  EXPECT_EQ(first["ending"], "candidates");
  EXPECT_LE(first["best_us"], first["start_us"]);
  EXPECT_GT(first["peak_memory_bytes"], 0);
  EXPECT_PRED2(holds, progress_, "no model");

  EXPECT_EQ(first["measured"], false);
  EXPECT_PRED2(holds, progress_, "us (estimate)");
  EXPECT_EQ(tuned().tuning.value().time_us, std::nullopt);
  const Finished check =
      run_process(command({"check", "add.cu", "--device", "cpu"}), "", deadline_after(kPatienceSeconds));
  EXPECT_TRUE(check.exit.ok()) << check.output << check.error_output;

  const Json second = summary({"--candidates", "4", "--run", "run"});
  EXPECT_EQ(second["resumed"], 3);
  EXPECT_EQ(second["candidates"], 4);
  expect_refusal({"--run", "run", "--set", "N=5"}, "this run has N=300, not N=5");
}

TEST_F(Optimize, SaysWhereItCheckedAtSmallerDims) {
  const Json result = summary({"--candidates", "1", "--set", "N=4000000"});
  EXPECT_EQ(result["dims"]["N"], 4000000);
  EXPECT_TRUE(tuned().tuning.value().checked.starts_with("reduced")) << result;
}

TEST_F(Optimize, GoesOnAfterAFaultAndADeadlock) {
  const Json result =
      summary({"--candidates", "3", "--from", write("faults.cu", kernel("out[i] = a[i] + b[i];")), "--from",
               write("hangs.cu", kernel(R"(asm volatile("bar.sync %0, 64;" :: "r"(threadIdx.x / 32 + 1));)")),
               "--from", write("right.cu", right_kernel())});
  EXPECT_EQ(result["verdicts"], (Json{{"pass", 1}, {"deadlock", 1}, {"out_of_bounds", 1}}));
  EXPECT_EQ(result["origin"], path("right.cu"));
  EXPECT_PRED2(holds, progress_, "faults.cu is refused (out_of_bounds)");
}

TEST_F(Optimize, LeavesTheOutputAloneIfNothingPasses) {
  const std::string output = write("old.cu", "// the old kernel\n");
  const Finished finished = optimize(
      {"--candidates", "1", "-o", output, "--from", write("wrong.cu", kernel("if (i < N) out[i] = a[i];"))});
  EXPECT_EQ(finished.exit.code, 3);
  EXPECT_PRED2(holds, finished.error_output, "no kernel passed the check");
  EXPECT_EQ(read_text_file(output), "// the old kernel\n");
}

TEST_F(Optimize, TakesARewriteFromAServer) {
  const std::string slow = kernel("if (i == 0) for (int j = 0; j < N; ++j) out[j] = a[j] + b[j];");
  const ChatServer server([](size_t, const ServedRequest&) {
    return streamed_reply("One thread for each element.\n```cuda\n" + right_kernel() + "```\n");
  });
  const Json result = summary({"--candidates", "2", "--from", write("slow.cu", slow), "--run", "run", "--llm",
                               server.url(), "--model", "tiny", "--requests", "1"});
  EXPECT_EQ(result["moves"]["rewrite"]["candidates"], 1);
  EXPECT_EQ(result["origin"], "reply-1");
  EXPECT_EQ(tuned().plan.written_by, "a model (tiny)");
  EXPECT_EQ(result["model"]["output_tokens"], 20);
  EXPECT_LT(result["best_us"], result["start_us"]);

  const ServedRequest request = server.requests().at(0);
  EXPECT_PRED2(holds, request.body, "return a + b");
  EXPECT_PRED2(holds, request.head, kKey);
  EXPECT_FALSE(holds(progress_ + try_read_file(path("run/journal.sqlite")).value(), kKey));
}

TEST_F(Optimize, GoesOnWithABatchThatHasMoved) {
  const std::string slow =
      write("slow.cu", kernel("if (i == 0) for (int j = 0; j < N; ++j) out[j] = a[j] + b[j];"));
  const Json first =
      summary({"--candidates", "2", "--from", slow, "--batch", "here", "--hint", "Spread it."});
  EXPECT_EQ(first["ending"], "waiting");
  EXPECT_PRED2(holds, read_text_file(path("here/requests/add-001.txt")), "Spread it.");

  std::filesystem::rename(path("here"), path("there"));
  write("there/replies/add-001.txt", "Idea: \033[2J\r\n```\r\n" + right_kernel() + "int main() {}\n```");
  const Json second = summary({"--candidates", "2", "--from", slow, "--batch", "there"});
  EXPECT_EQ(second["origin"], "reply-1");
  EXPECT_EQ(second["model"]["improved"], 1);
  EXPECT_FALSE(holds(progress_, "\033"));
}

TEST_F(Optimize, TellsTheModelWhatSlowsAKernel) {
  const std::string wasteful = kernel(R"(__shared__ float held[64 * 32];
  for (int j = threadIdx.x * 5; j < min(N, threadIdx.x * 5 + 5); ++j) {
    held[threadIdx.x * 32] = a[j];
    __syncwarp(__activemask());
    if (j % 5 == blockIdx.x) out[j] = held[threadIdx.x * 32] + b[j];
  })");
  summary({"--candidates", "2", "--from", write("mine.cu", wasteful), "--batch", "batch"});
  const std::string request = read_text_file(path("batch/requests/add-001.txt"));
  for (const char* finding : {"`mine` runs 5 blocks of 64 threads", "are not coalesced",
                              "Bank conflicts make", "read `a` 5.1 times over"})
    EXPECT_PRED2(holds, request.substr(request.find("What is known")), finding);
}

TEST_F(Optimize, KeepsTheBestKernelOnCtrlC) {
  // The shell gives its process id to stoker, and the first request shows that a kernel has been written.
  const ChatServer server([&](size_t number, const ServedRequest&) {
    if (number == 0) kill(std::stoi(read_text_file(path("pid"))), SIGINT);
    return streamed_reply("Nothing.");
  });
  Command stoker = command(
      {"optimize", spec_, "--device", "cpu", "--time", "1h", "--llm", server.url(), "--model", "tiny"});
  stoker.arguments.insert(stoker.arguments.begin(),
                          {"sh", "-c", R"(echo $$ > "$0"; exec "$@")", path("pid")});
  const Finished finished = run_process(stoker, "", deadline_after(kPatienceSeconds));
  EXPECT_TRUE(finished.exit.ok()) << finished.error_output;
  EXPECT_PRED2(holds, finished.output, "interrupted");
  EXPECT_TRUE(tuned().tuning);
}

TEST_F(Optimize, EndsOnTimeEvenIfTheSpecDoesNot) {
  write("add.py", std::string("import time\ntime.sleep(20)\n") + kSpec);
  const Finished finished = optimize({"--time", "0.5s"});
  EXPECT_EQ(finished.exit.code, 3);
  EXPECT_PRED2(holds, finished.error_output, "the time was up before any kernel had passed");
}

TEST_F(Optimize, RefusesBadOptions) {
  for (const char* time : {"0", "-3s", "soon", "1h30", "1..5s", "5 s", "inf"})
    expect_refusal({std::string("--time=") + time}, "--time: expected a time above zero");
  expect_refusal({"--candidates", "0"}, "--candidates: expected a whole number from 1");
  expect_refusal({"--model", "tiny"}, "need --llm");
  expect_refusal({"--llm", "somewhere", "--model", "tiny"}, "--llm takes 'openai', 'anthropic' or the URL");
  expect_refusal({"--batch", "b", "--max-cost", "5"}, "--max-cost needs --price");
  expect_refusal({"--batch", "b", "--price", "$3,15"}, "--price: expected an amount");
  expect_refusal({"--from", "missing.cu"}, "missing.cu: cannot read it");
  expect_refusal({"--from", write("plan.cu", replace_all(right_kernel(), "\"b\"", "\"c\""))}, "plan.cu:");
}

TEST_F(Optimize, NeverWritesOverASource) {
  const std::string mine = write("add.cu", right_kernel());
  expect_refusal({}, "add.cu: cannot write the result here: it exists, and is not a tuned file");
  expect_refusal({"--from", mine, "-o", "add.cu"}, "it is the source of --from");
  expect_refusal({"-o", "add.py"}, "it is the spec");
  expect_refusal({"-o", "."}, "it is not a plain file");
  expect_refusal({"-o", "add.py/out.cu"}, "add.py is not a folder");
  EXPECT_EQ(read_text_file(mine), right_kernel());
}

}  // namespace
}  // namespace stoker
