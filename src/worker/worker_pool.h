#pragma once

// docs/workers.md tells users what happens here.

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "worker/errors.h"
#include "worker/worker.h"

namespace stoker {

inline constexpr int kMostWorkers = 512;

struct WorkerPoolOptions {
  // Those on this machine. Beside `commands`, only GPUs that are named by their number count; the kind is
  // what the remote workers are asked for.
  DeviceRequest devices;
  std::vector<std::string> commands;               // for a shell; each leads to a `stoker worker`
  std::map<std::string, std::string> environment;  // for those, on top of ours

  std::function<void(const std::string&)> note = [](const std::string&) {};  // called on any thread
  std::stop_token stop;                                                      // ends any wait with Interrupted
  double first_pause_seconds = 0.5;  // before a worker is started again; it doubles with each failure
};

// The workers of one command, which come and go. All have the same kind of device. Any thread may call.
class WorkerPool {
 public:
  // Waits for the local workers, and throws as start_workers does. The remote ones join when they can.
  explicit WorkerPool(WorkerPoolOptions options);
  ~WorkerPool();
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // That of the first worker to join. This and `use` throw the last worker's error once none is left.
  DeviceInfo await_device();

  int size() const { return static_cast<int>(seats_.size()); }
  int present() const;

  // Waits for a worker whose card is free, and calls `work` with it and its seat, from 0 to size() - 1. Where
  // the worker is at fault, `work` is called again with another; only after several is the error thrown.
  void use(const std::function<void(int seat, const Worker&)>& work, const std::stop_token& stop = {});

 private:
  enum class State : uint8_t { Away, Free, Busy, Retired };

  // A worker's place, which it keeps when it is started again. Who makes it Away or Busy may touch the rest.
  struct Seat {
    int number = 0;
    std::string name;
    std::string command;  // empty for a local one
    State state = State::Away;
    std::optional<Worker> worker;
    std::exception_ptr error;  // why it has left
    bool has_joined = false;
    int failures = 0;  // since it last finished any work
    Instant next_census;
    bool is_shared = false;  // with another program, at the last census
  };

  void tend(Seat& seat);
  Worker start(const Seat& seat);
  void admit(Seat& seat, const Worker& worker);
  void watch(Seat& seat);
  bool pause_or_retire(Seat& seat);
  Seat& take(const std::stop_token& stop);
  void give_back(Seat& seat, const std::exception_ptr& error = nullptr);
  bool is_in_use(const std::string& card) const;
  void require_hope(const std::stop_token& stop) const;
  void take_census(Seat& seat);

  WorkerPoolOptions options_;
  std::stop_source closing_;
  std::stop_callback<std::function<void()>> on_stop_;

  mutable std::mutex mutex_;
  std::condition_variable_any freed_;  // also when one has retired
  std::condition_variable_any left_;
  std::deque<Seat> seats_;
  std::optional<DeviceInfo> device_;
  std::string last_error_;             // of the seat that retired last
  std::vector<std::jthread> tenders_;  // one for each seat
};

}  // namespace stoker
