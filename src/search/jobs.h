#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/clock.h"

namespace stoker {

// Runs blocking work on threads of its own, and hands back results in the order in which they are ready.
template <class Result>
class Jobs {
 public:
  // They start as they are needed.
  explicit Jobs(int threads) : most_threads_(threads) {}
  ~Jobs() { cancel(); }
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;

  // `job` takes a std::stop_token and gives a Result.
  template <class Job>
  void submit(Job job) {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace_back(std::move(job));
    if (++unfinished_ > threads_.size() && threads_.size() < most_threads_)
      threads_.emplace_back([this] { work(stop_.get_token()); });
    submitted_.notify_one();
  }

  // Throws what the job threw.
  std::optional<Result> take(double wait_seconds) {
    std::unique_lock lock(mutex_);
    if (!finished_.wait_until(lock, deadline_after(wait_seconds), [&] { return !results_.empty(); }))
      return std::nullopt;
    std::future<Result> result = std::move(results_.front());
    results_.pop_front();
    return result.get();
  }

  // Starts no more jobs, and asks those that run to stop. Does not wait for them.
  void cancel() { stop_.request_stop(); }

 private:
  using Task = std::packaged_task<Result(std::stop_token)>;

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (submitted_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
      Task task = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      task(stop);
      lock.lock();
      --unfinished_;
      results_.push_back(task.get_future());
      finished_.notify_one();
    }
  }

  size_t most_threads_;
  size_t unfinished_ = 0;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::condition_variable finished_;
  std::deque<Task> waiting_;
  std::deque<std::future<Result>> results_;
  std::vector<std::jthread> threads_;  // last, so that they end before what they use
};

}  // namespace stoker
