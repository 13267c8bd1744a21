#include "worker/worker_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "worker/connection.h"

namespace stoker {
namespace {

// In a row. A command that has never led to a worker is most likely wrong; others get about 25 minutes.
constexpr int kFailuresBeforeAnyJoin = 3;
constexpr int kMostFailures = 30;
constexpr double kLongestPauseSeconds = 60;

// Of one piece of work. A pre-emption can take several workers at once; an error that several report is the
// work's own.
constexpr int kMostLosses = 8;
constexpr int kMostErrors = 3;

constexpr double kIdleCheckSeconds = 0.5;
constexpr double kCensusSeconds = 60;

std::string kind_of(const DeviceInfo& device) {
  return fmt::format("{}{} ({}, {} SMs)", device.emulated ? "an emulated " : "", device.name, device.arch,
                     device.sm_count);
}

template <class Error>
bool is_a(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return dynamic_cast<const Error*>(&thrown) != nullptr;
  }
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    return thrown.what();
  }
}

}  // namespace

WorkerPool::WorkerPool(WorkerPoolOptions options)
    : options_(std::move(options)), on_stop_(options_.stop, [this] { closing_.request_stop(); }) {
  const std::vector<int>& indices = options_.devices.indices;
  if (indices.size() + options_.commands.size() > kMostWorkers)
    throw UserError(fmt::format("a run can have {} workers at most", kMostWorkers));
  if (options_.commands.empty() || !indices.empty()) {
    for (const Worker& worker : start_workers(options_.devices, closing_.get_token())) {
      const std::string name =
          indices.empty() ? worker.device().name : fmt::format("cuda:{}", indices[size()]);
      if (device_ && kind_of(*device_) != kind_of(worker.device()))
        throw UserError(
            fmt::format("--device: the GPUs of a run must be of one kind, but {} is {}, and {} is {}",
                        seats_.front().name, kind_of(*device_), name, kind_of(worker.device())));
      admit(seats_.emplace_back(Seat{.number = size(), .name = name}), worker);
    }
  }
  int count = 0;
  for (const std::string& command : options_.commands)
    seats_.push_back({.number = size(), .name = fmt::format("worker {}", ++count), .command = command});
  for (Seat& seat : seats_) tenders_.emplace_back([this, &seat] { tend(seat); });
}

WorkerPool::~WorkerPool() {
  closing_.request_stop();
  tenders_.clear();
}

DeviceInfo WorkerPool::await_device() {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, closing_.get_token(), [&] {
    if (!device_) require_hope({});
    return device_.has_value();
  });
  if (!device_) throw Interrupted();
  return *device_;
}

int WorkerPool::present() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(std::ranges::count_if(
      seats_, [](const Seat& seat) { return seat.state == State::Free || seat.state == State::Busy; }));
}

void WorkerPool::use(const std::function<void(int seat, const Worker&)>& work, const std::stop_token& stop) {
  for (int losses = 0, errors = 0;;) {
    Seat& seat = take(stop);
    try {
      take_census(seat);
      work(seat.number, *seat.worker);
      seat.failures = 0;
      return give_back(seat);
    } catch (const WorkerLost&) {
      give_back(seat, std::current_exception());
      if (++losses >= kMostLosses) throw;
    } catch (const WorkerError&) {
      const bool is_last_try = ++errors >= std::min(kMostErrors, size());
      give_back(seat, is_last_try ? nullptr : std::current_exception());
      if (is_last_try) throw;
    } catch (...) {
      give_back(seat);
      throw;
    }
  }
}

// The life of one seat, on a thread of its own.
void WorkerPool::tend(Seat& seat) {
  for (bool is_there = seat.command.empty();; is_there = false) {
    try {
      if (!is_there) admit(seat, start(seat));
      watch(seat);
    } catch (const std::exception&) {
      seat.error = std::current_exception();
    }
    if (seat.worker) seat.worker->connection().hang_up();
    if (closing_.stop_requested() || !pause_or_retire(seat)) return;
  }
}

Worker WorkerPool::start(const Seat& seat) {
  DeviceRequest request = options_.devices;
  if (seat.command.empty()) {
    if (!request.indices.empty()) request.indices = {request.indices.at(seat.number)};
    return start_workers(request, closing_.get_token()).front();
  }
  const auto on_delay = [&](const std::string& words) {
    options_.note(fmt::format("waiting for {}{}", seat.name, words));
  };
  return Worker(std::make_shared<Connection>(
      Command{{"/bin/sh", "-c", seat.command}, options_.environment},
      protocol::Hello{.kind = request.kind, .arch = request.arch},
      ConnectionOptions{.stop = closing_.get_token(), .is_remote = true, .on_delay = on_delay}));
}

void WorkerPool::admit(Seat& seat, const Worker& worker) {
  const std::string kind = kind_of(worker.device());
  {
    const std::scoped_lock lock(mutex_);
    if (!device_) device_ = worker.device();
    if (kind != kind_of(*device_))
      throw UnfitWorker(fmt::format("it has {}, and the run has {}", kind, kind_of(*device_)));
  }
  if (!seat.command.empty())
    options_.note(fmt::format("{} has joined: {} on {}", seat.name, kind, worker.connection().ready().host));
  const std::scoped_lock lock(mutex_);
  seat.worker = worker;
  seat.has_joined = true;
  seat.next_census = now();
  seat.state = State::Free;
  freed_.notify_all();
}

// Returns once the worker has left, or the pool closes and nobody uses it. One that is lost while it is idle
// should go back into its queue at once.
void WorkerPool::watch(Seat& seat) {
  std::unique_lock lock(mutex_);
  while (seat.state != State::Away) {
    if (closing_.stop_requested()) {
      left_.wait(lock, [&] { return seat.state != State::Busy; });
      seat.state = State::Away;
    } else if (!left_.wait_until(lock, closing_.get_token(), deadline_after(kIdleCheckSeconds),
                                 [&] { return seat.state == State::Away; }) &&
               seat.state == State::Free) {
      seat.state = State::Busy;
      lock.unlock();
      try {
        seat.worker->connection().require_line();
        give_back(seat);
      } catch (const WorkerLost&) {
        give_back(seat, std::current_exception());
      }
      lock.lock();
    }
  }
}

// False if the seat stays empty from now on.
bool WorkerPool::pause_or_retire(Seat& seat) {
  const std::string cause = message_of(seat.error);
  if (++seat.failures >= (seat.has_joined ? kMostFailures : kFailuresBeforeAnyJoin) ||
      is_a<UnfitWorker>(seat.error) || !is_a<EnvironmentError>(seat.error)) {
    const std::string words = fmt::format("{}{} is of no use: {}", seat.name,
                                          seat.command.empty() ? "" : " (" + seat.command + ")", cause);
    if (size() > 1) options_.note("warning: " + words);
    const std::scoped_lock lock(mutex_);
    seat.state = State::Retired;
    last_error_ = words;
    freed_.notify_all();
    return false;
  }
  if (seat.failures == 1) options_.note(fmt::format("{} will be started again: {}", seat.name, cause));
  const double seconds =
      std::min(kLongestPauseSeconds, std::ldexp(options_.first_pause_seconds, seat.failures - 1));
  std::unique_lock lock(mutex_);
  left_.wait_until(lock, closing_.get_token(), deadline_after(seconds), [] { return false; });
  return !closing_.stop_requested();
}

WorkerPool::Seat& WorkerPool::take(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(mutex_);
    freed_.notify_all();
  });
  std::unique_lock lock(mutex_);
  auto found = seats_.end();
  const bool is_found = freed_.wait(lock, closing_.get_token(), [&] {
    require_hope(stop);
    found = std::ranges::find_if(seats_, [&](const Seat& seat) {
      return seat.state == State::Free && !is_in_use(seat.worker->card());
    });
    return found != seats_.end();
  });
  if (!is_found) throw Interrupted();
  found->state = State::Busy;
  return *found;
}

void WorkerPool::give_back(Seat& seat, const std::exception_ptr& error) {
  const std::scoped_lock lock(mutex_);
  seat.error = error;
  seat.state = error ? State::Away : State::Free;
  freed_.notify_all();
  if (error || closing_.stop_requested()) left_.notify_all();
}

// Two commands may lead to the same GPU.
bool WorkerPool::is_in_use(const std::string& card) const {
  return !card.empty() && std::ranges::any_of(seats_, [&](const Seat& seat) {
    return seat.state == State::Busy && seat.worker->card() == card;
  });
}

void WorkerPool::require_hope(const std::stop_token& stop) const {
  if (stop.stop_requested() || closing_.stop_requested()) throw Interrupted();
  if (std::ranges::all_of(seats_, [](const Seat& seat) { return seat.state == State::Retired; }))
    throw EnvironmentError(size() == 1 ? last_error_ : "no worker is left; " + last_error_);
}

void WorkerPool::take_census(Seat& seat) {
  if (seat.worker->card().empty() || now() < seat.next_census) return;
  seat.next_census = deadline_after(kCensusSeconds);
  const protocol::Reply reply = seat.worker->connection().ask(nullptr, protocol::Census{});
  const auto* neighbours = std::get_if<protocol::Neighbours>(&reply.answer);
  const bool is_shared = neighbours != nullptr && neighbours->programs > 0;
  if (!std::exchange(seat.is_shared, is_shared) && is_shared)
    options_.note(fmt::format("warning: another program is using the GPU of {} ({}), so its times may be off",
                              seat.name, seat.worker->card()));
}

}  // namespace stoker
