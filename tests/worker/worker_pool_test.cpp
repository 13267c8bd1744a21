#include "worker/worker_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <csignal>
#include <future>

#include "base/text.h"
#include "scripted.h"

namespace stoker {
namespace {

bool holds(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

template <class Condition>
void wait_until(Condition condition) {
  const Instant deadline = deadline_after(120);
  while (!condition() && now() < deadline) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  ASSERT_TRUE(condition());
}

class Pool : public testing::Test {
 protected:
  // A command that does `first` in the test's folder, and then is a worker with that card.
  std::string worker(const std::string& card, const std::string& first = ":") const {
    return fmt::format("cd '{}'; {}; SCRIPTED_CARD={} exec '{}' worker", folder.path().string(), first, card,
                       scripted_worker().string());
  }

  WorkerPool& open(std::vector<std::string> commands, const std::string& device = "cuda") {
    DeviceRequest devices = parse_device_request(device, "");
    devices.program = scripted_worker();
    const auto note = [this](const std::string& text) {
      const std::scoped_lock lock(mutex_);
      notes_ += text + '\n';
    };
    return pool_.emplace(WorkerPoolOptions{.devices = devices,
                                           .commands = std::move(commands),
                                           .note = note,
                                           .stop = stop.get_token(),
                                           .first_pause_seconds = 0.001});
  }

  Verdict judge(const std::string& word) {
    Verdict verdict;
    pool_->use([&](int, const Worker& held) { verdict = check(*held.evaluator(graph_json("op")), word); });
    return verdict;
  }

  std::string error_of_judging(const std::string& word) {
    try {
      return "none, but " + judge(word).detail;
    } catch (const EnvironmentError& error) {
      return error.what();
    }
  }

  std::string notes() {
    const std::scoped_lock lock(mutex_);
    return notes_;
  }

  void close() { pool_.reset(); }
  void touch(const std::string& name) const { write_file_atomically(folder.path() / name, ""); }
  bool is_there(const std::string& name) const { return std::filesystem::exists(folder.path() / name); }
  std::string read(const std::string& name) const { return read_text_file(folder.path() / name); }

  TemporaryDirectory folder;
  std::stop_source stop;

 private:
  std::mutex mutex_;
  std::string notes_;
  std::optional<WorkerPool> pool_;
};

TEST_F(Pool, PassesOverABanner) {
  open({worker("a", "echo Welcome to stoker; printf 'with no line end'")});
  EXPECT_TRUE(judge("pass").passed());
  EXPECT_PRED2(holds, notes(), "worker 1 has joined: H100");
}

TEST_F(Pool, WorksWhileAWorkerQueuesAndTakesItOnWhenItComes) {
  const WorkerPool& pool = open({worker("a", "until [ -e go ]; do sleep 0.02; done"), worker("b")});
  EXPECT_TRUE(judge("pass").passed());
  EXPECT_EQ(pool.present(), 1);
  touch("go");
  wait_until([&] { return pool.present() == 2; });
}

TEST_F(Pool, LetsAQueuedCommandCancelItsJob) {
  open({worker("a", "trap 'touch cancelled; exit' TERM; touch queued; sleep 600 & wait")});
  wait_until([&] { return is_there("queued"); });
  stop.request_stop();
  EXPECT_THROW(judge("pass"), Interrupted);
  close();
  EXPECT_TRUE(is_there("cancelled"));
}

TEST_F(Pool, GivesTheWorkOfALostWorkerOutAgain) {
  WorkerPool& pool = open({worker("a", "echo $$ > pid")});
  std::vector<Verdict> verdicts;
  int calls = 0;
  pool.use([&](int, const Worker& held) {
    if (++calls <= 2) kill(std::stoi(read("pid")), SIGKILL);
    verdicts.push_back(check(*held.evaluator(graph_json("op")), "pass"));
  });
  EXPECT_EQ(calls, 3);
  ASSERT_EQ(verdicts.size(), 1);
  EXPECT_TRUE(verdicts[0].passed());
  EXPECT_PRED2(holds, notes(), "worker 1 will be started again");
}

TEST_F(Pool, StartsAWorkerAgainThatWasLostWhileIdle) {
  open({worker("a", "echo $$ >> pids")}).await_device();
  kill(std::stoi(read("pids")), SIGKILL);
  wait_until([&] { return std::ranges::count(read("pids"), '\n') == 2; });
}

TEST_F(Pool, AKernelThatEndsItsProcessIsBlamedAndCostsNoLogin) {
  open({worker("a", "echo login >> logins")});
  EXPECT_PRED2(holds, judge("die").detail, "ended with signal 9");
  EXPECT_EQ(judge("ruin").outcome, Outcome::Fail);
  EXPECT_TRUE(judge("pass").passed());
  EXPECT_EQ(read("logins"), "login\n");
}

TEST_F(Pool, DoesNotPassWorkAroundForEver) {
  open({worker("a")});
  EXPECT_THROW(judge("kill parent"), WorkerLost);
  EXPECT_PRED2(holds, error_of_judging("break"), "the card has broken");
  EXPECT_THROW(judge("throw"), UserError);
  EXPECT_TRUE(judge("pass").passed());
}

TEST_F(Pool, GoesOnWithoutAWorkerWhoseMachineFails) {
  WorkerPool& pool = open({worker("a"), worker("b")});
  wait_until([&] { return pool.present() == 2; });
  std::string served_by;
  pool.use([&](int, const Worker& held) {
    check(*held.evaluator(graph_json("op")), held.card() == "a" && served_by.empty() ? "break" : "pass");
    served_by = held.card();
  });
  EXPECT_EQ(served_by, "b");
}

TEST_F(Pool, NeverUsesOneCardTwiceAtOnce) {
  WorkerPool& pool = open({worker("same"), worker("same")});
  wait_until([&] { return pool.present() == 2; });
  std::atomic<int> at_work = 0;
  const auto use_often = [&] {
    for (int i = 0; i < 10; ++i)
      pool.use([&](int, const Worker&) {
        EXPECT_EQ(++at_work, 1);
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        --at_work;
      });
  };
  const std::jthread other(use_often);
  use_often();
}

TEST_F(Pool, UsesLocalAndRemoteCardsAtOnce) {
  WorkerPool& pool = open({worker("remote")}, "cuda:0");
  pool.use([&](int, const Worker& first) {
    pool.use([&](int, const Worker& second) { EXPECT_NE(first.card(), second.card()); });
  });
}

TEST_F(Pool, WarnsOnceOfAnotherProgram) {
  open({worker("shared")});
  judge("pass");
  judge("pass");
  EXPECT_EQ(split(notes(), '\n').at(1),
            "warning: another program is using the GPU of worker 1 (shared), so its times may be off");
  EXPECT_EQ(std::ranges::count(notes(), '\n'), 2);
}

TEST_F(Pool, RefusesAnotherVersionAtOnce) {
  // A frame of two parts, "0.0.1" and an empty one.
  open({worker(
      "a",
      R"(echo login >> logins; z='\0\0\0\0\0\0\0'; printf "stoker\1\0\2$z\5${z}%s\0$z" 0.0.1; cat >/dev/null)")});
  EXPECT_PRED2(holds, error_of_judging("pass"), "against 0.0.1. Install the same on both sides");
  EXPECT_EQ(read("logins"), "login\n");
}

TEST_F(Pool, RefusesAnotherKindOfCardAndGoesOn) {
  open({worker("other")}, "cuda:0");
  wait_until(
      [&] { return holds(notes(), "is of no use: it has Other (sm_90a, 132 SMs), and the run has H100"); });
  EXPECT_TRUE(judge("pass").passed());
}

TEST_F(Pool, SaysWhyNoWorkerIsLeft) {
  open({"echo no route >&2; exit 255", "echo no route >&2; exit 255"});
  const std::string error = error_of_judging("pass");
  EXPECT_PRED2(holds, error, "no worker is left");
  EXPECT_PRED2(holds, error, ": no route");
}

TEST_F(Pool, AStopEndsTheWaitForAKernel) {
  open({}).await_device();
  std::future<Verdict> verdict = std::async(std::launch::async, [&] { return judge("loop"); });
  verdict.wait_for(std::chrono::milliseconds(100));
  stop.request_stop();
  EXPECT_THROW(verdict.get(), Interrupted);
}

}  // namespace
}  // namespace stoker
