// A worker whose "kernels" are words, kept in the binary's image, that say how it is to behave.
// Each verdict's detail is "GRAPH in PROCESS". It takes the arguments of `stoker`, and $SCRIPTED_CARD names
// its card: another program uses the one named "shared", and "other" is no H100.

#include <fmt/core.h>

#include <csignal>

#include "base/files.h"
#include "device/cuda/cuda_device.h"
#include "worker/relay.h"
#include "worker/serve.h"

namespace stoker {
namespace {

class ScriptedDevice final : public Device {
 public:
  explicit ScriptedDevice(DeviceInfo info) : info_(std::move(info)) {}

  const DeviceInfo& info() const override { return info_; }
  bool usable() const override { return usable_; }

  std::variant<std::unique_ptr<Module>, Fault> load(const Binary& /*binary*/) override {
    usable_ = false;
    return Fault{Reason::OutOfBounds};
  }

  int64_t free_bytes() override { return 0; }
  std::unique_ptr<Allocation> allocate(int64_t /*bytes*/) override { return nullptr; }
  void write(Region /*to*/, const void* /*from*/) override {}
  void read(Region /*from*/, void* /*to*/) override {}
  void copy(Region /*from*/, uint64_t /*to*/) override {}
  void fill(Region /*region*/, uint8_t /*byte*/) override {}
  std::optional<Fault> run(const Call& /*call*/) override { return Fault{}; }
  std::variant<double, Fault> time(const Call& /*call*/) override { return Fault{}; }

 private:
  DeviceInfo info_;
  bool usable_ = true;
};

class ScriptedEvaluator final : public Evaluator {
 public:
  ScriptedEvaluator(const Graph& graph, Device& device) : graph_(graph), device_(device) {}

  const DeviceInfo& device() const override { return device_.info(); }

  Verdict check(const Program& program, Depth /*depth*/, uint64_t /*seed*/) override {
    const std::string& word = program.binary.image;
    const std::string detail = fmt::format("{} in {}", graph_.name, getpid());
    fmt::print("noise on standard output\n");
    std::fflush(stdout);
    if (word == "die") raise(SIGKILL);
    if (word == "kill parent") kill(getppid(), SIGKILL);
    if (word == "break") throw EnvironmentError("the card has broken");
    if (word == "freeze") raise(SIGSTOP);
    if (word == "loop") pause();
    if (word == "throw") throw UserError("too large");
    if (word == "key") return {.detail = environment_variable("SOME_API_KEY").value_or("unset")};
    if (word == "ruin") return {Outcome::Fail, std::get<Fault>(device_.load(program.binary)).reason, detail};
    return {.outcome = device_.usable() ? Outcome::Pass : Outcome::Unknown, .detail = detail};
  }

  std::vector<Timing> time(const std::vector<const Program*>& programs,
                           const TimingOptions& options) override {
    std::vector<Timing> timings;
    timings.reserve(programs.size());
    for (const Program* program : programs)
      timings.push_back({check(*program, Depth::Screen, 0), options.give_up_above_us});
    return timings;
  }

  std::vector<StepProfile> profile(const Program& /*program*/, bool /*with_counters*/) override {
    return {{}, {.kernel = "first"}, {.kernel = "second"}};
  }

 private:
  const Graph& graph_;
  Device& device_;
};

std::string card_name() { return environment_variable("SCRIPTED_CARD").value_or("local"); }

// As `stoker gpu-worker` it has GPUs 0 and 1, of which the second is busy; both are H100s.
std::unique_ptr<Device> make_device(const protocol::Hello& hello, bool gpu) {
  if (gpu && (hello.index > 1 || hello.arch == "sm_80")) throw NoGpuError("no such GPU");
  if (gpu && (hello.index == 1 || hello.arch == "sm_90")) throw EnvironmentError("busy");
  DeviceInfo info = usual_card(hello.arch.empty() ? "sm_90a" : hello.arch);
  info.emulated = !gpu;
  if (card_name() == "other") info.name = "Other";
  return std::make_unique<ScriptedDevice>(info);
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
  using namespace stoker;
  const bool gpu = argc > 1;
  if (gpu && std::string_view(argv[1]) == "worker") relay({});
  serve({.code_kind = gpu ? CodeKind::Cubin : CodeKind::Ptx,
         .make_device = [gpu](const protocol::Hello& hello) { return make_device(hello, gpu); },
         .make_evaluator = [](const Graph& graph,
                              Device& device) { return std::make_unique<ScriptedEvaluator>(graph, device); },
         .name_card = [](const protocol::Hello&) { return card_name(); },
         .count_other_programs = [](const std::string& card) { return card == "shared" ? 1 : 0; },
         .replay_command = {argv[0], "replay"},
         .replay = gpu && std::string_view(argv[1]) == "replay" ? argv[2] : ""});
}
