#include "device/cuda/turnstile.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "base/clock.h"
#include "base/files.h"
#include "device/cuda/cuda_device.h"
#include "fake/driver.h"

namespace stoker::cuda {
namespace {

constexpr double kShortPatienceSeconds = 0.02;
constexpr double kEndlessPatienceSeconds = 1e6;

// Locks belong to open files, so two turnstiles of one process meet as two processes would.
class Turns : public testing::Test {
 protected:
  void SetUp() override { setenv("TMPDIR", folder.path().c_str(), 1); }
  void TearDown() override { setenv("TMPDIR", former_root.c_str(), 1); }

  static std::future<void> pass_through(const std::string& gpu) {
    return std::async(std::launch::async, [gpu] { Turnstile(gpu, kEndlessPatienceSeconds).enter(); });
  }

  static bool still_waits(const std::future<void>& other) {
    return other.wait_for(std::chrono::milliseconds(30)) == std::future_status::timeout;
  }

  Path former_root = temporary_root();
  TemporaryDirectory folder;
};

TEST_F(Turns, NoTwoAreInsideAtOnce) {
  std::atomic<int> inside = 0;
  std::atomic<int> meetings = 0;
  const auto visit = [&] {
    Turnstile turnstile("GPU-a");
    for (int i = 0; i < 100; ++i) {
      turnstile.enter();
      if (++inside > 1) ++meetings;
      std::this_thread::yield();
      --inside;
      turnstile.leave();
    }
  };
  { const std::array visitors{std::jthread(visit), std::jthread(visit), std::jthread(visit)}; }
  EXPECT_EQ(meetings, 0);
}

TEST_F(Turns, OnlyTheOutermostLeaveFreesTheGpuAndOtherGpusAreFreeMeanwhile) {
  Turnstile holder("GPU-a");
  holder.enter();
  holder.enter();
  holder.leave();
  std::future<void> other = pass_through("GPU-a");
  pass_through("GPU-b").get();
  EXPECT_TRUE(still_waits(other));
  holder.leave();
  other.get();
}

TEST_F(Turns, AHolderThatNeverLeavesIsWaitedForOnlySoLong) {
  Turnstile suspended("GPU-a");
  suspended.enter();
  Turnstile other("GPU-a", kShortPatienceSeconds);
  const Instant begin = now();
  other.enter();
  EXPECT_GE(seconds_since(begin), kShortPatienceSeconds);
}

TEST_F(Turns, NobodyWaitsWhereTheLocksCannotBeMade) {
  setenv("TMPDIR", (folder.path() / "missing").c_str(), 1);
  Turnstile holder("GPU-a");
  holder.enter();
  EXPECT_NO_THROW(pass_through("GPU-a").get());
}

TEST_F(Turns, ADeviceHoldsItsGpuThroughAllTheCallsOfATurn) {
  fake::reset();
  const std::unique_ptr<Device> device = make_cuda_device(0, "");
  const std::unique_ptr<Allocation> memory = device->allocate(8);
  std::unique_ptr<Turn> turn = device->take_turn();
  device->fill(memory->region(), 1);
  std::future<void> other = pass_through(cuda_device_uuid(0, ""));
  EXPECT_TRUE(still_waits(other));
  turn.reset();
  other.get();
}

}  // namespace
}  // namespace stoker::cuda
