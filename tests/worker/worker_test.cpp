#include "worker/worker.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "scripted.h"
#include "worker/remote_evaluator.h"

namespace stoker {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

pid_t process_of(const Verdict& verdict) {
  return std::stoi(verdict.detail.substr(verdict.detail.rfind(' ')));
}

std::unique_ptr<Evaluator> start(WorkerLimits limits = {}) {
  return make_remote_evaluator(std::make_shared<Connection>(Command{{scripted_worker().string()}},
                                                            protocol::Hello{}, ConnectionOptions{limits}),
                               graph_json("op"));
}

TEST(DeviceRequest, ReadsEachForm) {
  EXPECT_EQ(parse_device_request("auto", "").kind, DeviceKind::Auto);
  EXPECT_EQ(parse_device_request("cpu", "sm_80").kind, DeviceKind::Cpu);
  EXPECT_EQ(parse_device_request("cuda", "sm_90a").arch, "sm_90a");
  EXPECT_THAT(parse_device_request("cuda:2,0", "").indices, ElementsAre(2, 0));
}

TEST(DeviceRequest, RefusesTheRest) {
  for (const char* device :
       {"", "gpu", "cuda:", "cuda:x", "cuda:-1", "cuda:0,", "cuda:1,1", "cuda:4294967296"})
    EXPECT_THAT([&] { parse_device_request(device, ""); }, ThrowsMessage<UserError>(StartsWith("--device")))
        << device;
  for (const char* arch : {"90", "sm_", "sm_90x", "sm_-90", "compute_90"})
    EXPECT_THAT([&] { parse_device_request("cpu", arch); }, ThrowsMessage<UserError>(StartsWith("--arch")))
        << arch;
}

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"stoker", "stoker-emulator"})
      std::filesystem::create_symlink(scripted_worker(), folder.path() / name);
  }

  Worker start(std::string_view device, const std::string& arch = "") {
    DeviceRequest request = parse_device_request(device, arch);
    request.program = folder.path() / "stoker";
    return start_workers(request).at(0);
  }

  TemporaryDirectory folder;
};

TEST_F(Installed, AutoTakesTheEmulatorOnlyWhereNoGpuWouldDo) {
  EXPECT_EQ(start("auto").code_kind(), CodeKind::Cubin);
  const Worker emulator = start("auto", "sm_80");
  EXPECT_EQ(emulator.code_kind(), CodeKind::Ptx);
  EXPECT_TRUE(emulator.device().emulated);
  EXPECT_EQ(emulator.device().arch, "sm_80");
  EXPECT_THAT([&] { start("auto", "sm_90"); }, ThrowsMessage<EnvironmentError>("busy"));
}

TEST_F(Installed, SaysWhatIsMissing) {
  EXPECT_THAT([&] { start("cuda:0,2"); }, ThrowsMessage<EnvironmentError>("no such GPU"));
  EXPECT_THAT([&] { start("cpu", "sm_12"); }, ThrowsMessage<UserError>(HasSubstr("unknown architecture")));
  std::filesystem::remove(folder.path() / "stoker-emulator");
  EXPECT_THAT(
      [&] { start("auto", "sm_80"); },
      ThrowsMessage<EnvironmentError>(HasSubstr("no such GPU; and stoker-emulator is not installed")));
}

TEST_F(Installed, TensorsMustFitTheDevice) {
  EXPECT_THAT([&] { start("cuda").evaluator(graph_json("huge", int64_t{1} << 35)); },
              ThrowsMessage<UserError>(HasSubstr("the tensors of huge take 137")));
}

TEST_F(Installed, OneProcessServesSeveralGraphsAndEndsWithTheLast) {
  auto worker = std::make_unique<Worker>(start("cuda"));
  auto first = worker->evaluator(graph_json("first"));
  auto second = worker->evaluator(graph_json("second"));
  worker.reset();
  const pid_t process = process_of(check(*first, "pass"));
  EXPECT_EQ(check(*second, "pass").detail, fmt::format("second in {}", process));
  EXPECT_EQ(check(*first, "pass").detail, fmt::format("first in {}", process));
  first.reset();
  second.reset();
  EXPECT_NE(kill(process, 0), 0);
}

TEST(Worker, IsReplacedAfterItLosesItsDevice) {
  const auto evaluator = start();
  const Verdict ruined = check(*evaluator, "ruin");
  EXPECT_EQ(ruined.outcome, Outcome::Fail);
  EXPECT_EQ(ruined.reason, Reason::OutOfBounds);
  const Verdict next = check(*evaluator, "pass");
  EXPECT_TRUE(next.passed());
  EXPECT_NE(process_of(next), process_of(ruined));
}

TEST(Worker, ItsDeathIsNeverAPass) {
  const auto evaluator = start();
  const Verdict verdict = check(*evaluator, "die");
  EXPECT_EQ(verdict.outcome, Outcome::Unknown);
  EXPECT_THAT(verdict.detail, HasSubstr("ended with signal 9"));
  const Program dying = program("die");
  EXPECT_EQ(evaluator->time({&dying, &dying}, {}).at(1).verdict.outcome, Outcome::Unknown);
  EXPECT_TRUE(check(*evaluator, "pass").passed());
}

TEST(Worker, ADeathBetweenRequestsIsNotBlamedOnTheKernel) {
  const auto evaluator = start();
  kill(process_of(check(*evaluator, "pass")), SIGKILL);
  EXPECT_TRUE(check(*evaluator, "pass").passed());
}

TEST(Worker, IsReplacedWhenItIsStuckOrSilent) {
  for (const auto& [word, limits] : {std::pair("loop", WorkerLimits{.request_seconds = 2}),
                                     std::pair("freeze", WorkerLimits{.silence_seconds = 2})}) {
    const auto evaluator = start(limits);
    const Verdict verdict = check(*evaluator, word);
    EXPECT_EQ(verdict.outcome, Outcome::Unknown) << word;
    EXPECT_EQ(verdict.reason, Reason::Timeout) << word;
    EXPECT_TRUE(check(*evaluator, "pass").passed()) << word;
  }
}

TEST(Worker, ItsExceptionsKeepTheirKind) {
  const auto evaluator = start();
  EXPECT_THAT([&] { check(*evaluator, "throw"); }, ThrowsMessage<UserError>("too large"));
  EXPECT_TRUE(check(*evaluator, "pass").passed());
}

TEST(Worker, SeesNoApiKey) {
  setenv("SOME_API_KEY", "secret", 1);
  EXPECT_EQ(check(*start(), "key").detail, "unset");
  unsetenv("SOME_API_KEY");
}

TEST(Worker, TimesAgainThoseThatAnotherKernelCutShort) {
  const Program good = program("pass");
  const Program bad = program("ruin");
  const std::vector<Timing> timings = start()->time({&good, &bad, &good}, {.give_up_above_us = 12.5});
  ASSERT_EQ(timings.size(), 3);
  EXPECT_TRUE(timings[0].verdict.passed());
  EXPECT_EQ(timings[1].verdict.outcome, Outcome::Fail);
  EXPECT_TRUE(timings[2].verdict.passed());
  EXPECT_EQ(timings[2].median_us, 12.5);
}

TEST(Worker, AProgramThatIsNoWorkerIsAnError) {
  EXPECT_THAT(
      [] {
        Connection(Command{{"sh", "-c", "echo no route >&2; exit 255"}}, {});
      },
      ThrowsMessage<EnvironmentError>(HasSubstr("exit code 255: no route")));
}

protocol::Request every_kind_of_step() {
  const KernelStep<int64_t> step{
      .kernel = "k",
      .grid = {1, 2, 3},
      .cluster = {2, 1, 1},
      .shared = 64,
      .overlap = true,
      .args = {PointerArgument{"x"}, IntegerArgument<int64_t>{8, -5},
               TensorMap<int64_t>{"x", DType::BF16, 16, {4, 5}, {32}, {2, 2}, 128, 64}}};
  const Program full{{512, {step, ZeroStep<int64_t>{"out", std::nullopt}}},
                     {CodeKind::Ptx, std::string("a\0\xff", 3), {{"k", "_Z1k"}}}};
  return protocol::Time{{full}, {}};
}

TEST(Protocol, CarriesAProgramUnchanged) {
  const Message sent = encode(every_kind_of_step());
  const protocol::Request received = protocol::decode_request(sent);
  EXPECT_EQ(encode(received), sent);
  const auto& request = std::get<protocol::Time>(received);
  EXPECT_EQ(request.options.give_up_above_us, std::numeric_limits<double>::infinity());
  const Program& arrived = request.programs.at(0);
  EXPECT_EQ(arrived.binary.image, std::string("a\0\xff", 3));
  EXPECT_EQ(arrived.binary.symbols.at("k"), "_Z1k");
  const auto& step = std::get<KernelStep<int64_t>>(arrived.launches.steps.at(0));
  EXPECT_THAT(std::get<TensorMap<int64_t>>(step.args.at(2)).dims, ElementsAre(4, 5));
}

TEST(Protocol, RefusesOtherVersionsAndCutMessages) {
  const Message whole = encode(every_kind_of_step());
  EXPECT_THAT(
      [&] {
        protocol::decode_request({"0.0.1", whole[1]});
      },
      ThrowsMessage<EnvironmentError>(HasSubstr("against 0.0.1")));
  for (size_t size = 0; size < whole[1].size(); ++size)
    EXPECT_THROW(protocol::decode_request({whole[0], whole[1].substr(0, size)}), EnvironmentError);
}

}  // namespace
}  // namespace stoker
