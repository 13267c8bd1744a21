#include "compile/process_pool.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "compile/job.h"

namespace stoker {
namespace {

// A reply of two parts that starts with this tells why NVRTC cannot work at all.
constexpr std::string_view kBroken = "broken";

// Whatever NVRTC leaks, and the precompiled headers that pile up, go with the process.
constexpr int kJobsPerProcess = 500;

// A template or an unrolled loop can grow without end. Real kernels take some hundred megabytes.
constexpr rlim_t kMemoryLimitBytes = rlim_t{8} << 30;

// AddressSanitizer's shadow memory counts against that limit, and is terabytes.
#ifdef STOKER_SANITIZED
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(1, CPU_COUNT(&cores)) : 1;
}

// A precompiled header that does not fit looks like an error in the kernel. CUB's takes tens of megabytes.
bool is_nearly_full(const Path& scratch) {
  constexpr uintmax_t kLeastBytes = uintmax_t{256} << 20;
  std::error_code ignored;
  return std::filesystem::space(scratch, ignored).available < kLeastBytes;
}

void limit_resource(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

}  // namespace

class ProcessPool::Process {
 public:
  explicit Process(const Command& command) : child_(command) {}

  // Nothing if the process has ended, or the deadline has passed.
  std::optional<JobResult> run(const CompileJob& job, Instant deadline) {
    Message request = encode(job);
    request.push_back(scratch_.path().string());
    ++jobs_;
    if (!child_.channel().send(request, deadline)) return std::nullopt;
    const std::optional<Message> reply = child_.channel().receive(deadline);
    if (reply && reply->size() == 2 && reply->front() == kBroken) throw EnvironmentError(reply->back());
    return reply ? decode_result(*reply) : std::nullopt;
  }

  int jobs() const { return jobs_; }

  // As a scheduler does to every process of a job.
  bool was_told_to_end() { return child_.stop().signal == SIGTERM; }

  std::string describe_crash() {
    const Exit exit = child_.stop();
    return std::string(
        trim(fmt::format("the compiler crashed with {}\n{}", exit.describe(), child_.error_output())));
  }

 private:
  TemporaryDirectory scratch_;  // outlives the child, which writes to it
  ChildProcess child_;
  int jobs_ = 0;
};

ProcessPool::ProcessPool(const PoolOptions& options)
    : command_(options.worker),
      timeout_seconds_(options.timeout_seconds),
      size_(options.processes > 0 ? options.processes : usable_cores()),
      free_(size_) {}

ProcessPool::~ProcessPool() = default;

std::unique_ptr<ProcessPool::Process> ProcessPool::take() {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [this] { return !free_.empty(); });
  std::unique_ptr<Process> process = std::move(free_.back());
  free_.pop_back();
  return process;
}

// Live processes are taken first, since their headers are precompiled.
void ProcessPool::give_back(std::unique_ptr<Process> process) {
  const std::scoped_lock lock(mutex_);
  const auto place = process ? free_.end() : free_.begin();
  free_.insert(place, std::move(process));
  freed_.notify_one();
}

JobResult ProcessPool::run(const CompileJob& job) {
  struct Loan {
    ProcessPool& pool;
    std::unique_ptr<Process> process;
    ~Loan() { pool.give_back(std::move(process)); }
  } loan{*this, take()};

  for (bool retried = false;; retried = true) {
    std::unique_ptr<Process> process =
        loan.process ? std::move(loan.process) : std::make_unique<Process>(command_);
    const Instant deadline = deadline_after(timeout_seconds_);
    if (std::optional<JobResult> result = process->run(job, deadline)) {
      if (result->status != JobStatus::GaveUp && process->jobs() < kJobsPerProcess)
        loan.process = std::move(process);
      return *std::move(result);
    }
    if (now() >= deadline)
      return {.log = fmt::format("the compiler did not finish in {:g} s", timeout_seconds_)};
    // An older process may have died of something else, so only a fresh one's crash is laid to the job.
    if (process->jobs() == 1 && (retried || !process->was_told_to_end()))
      return {.log = process->describe_crash()};
  }
}

void serve_compiles(Channel& channel) {
  if (!kIsSanitized) limit_resource(RLIMIT_DATA, kMemoryLimitBytes);
  limit_resource(RLIMIT_CORE, 0);
  std::optional<Nvrtc> nvrtc;
  Path scratch;
  while (const std::optional<Message> request = channel.receive()) {
    try {
      if (!nvrtc) nvrtc.emplace(find_toolkit());
      scratch = request->back();
      channel.send(encode(nvrtc->compile(decode_job(*request), is_nearly_full(scratch) ? Path() : scratch)));
    } catch (const EnvironmentError& error) {
      channel.send({std::string(kBroken), error.what()});
    }
  }
  // The parent has died, or it would have ended this process and removed the folder itself.
  std::error_code ignored;
  if (!scratch.empty()) std::filesystem::remove_all(scratch, ignored);
}

}  // namespace stoker
