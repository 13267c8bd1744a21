#include "compile/compilers.h"

#include <mutex>

#include "base/error.h"
#include "compile/disk_cache.h"
#include "compile/job.h"
#include "compile/process_pool.h"

namespace stoker {
namespace {

// Raise it when the same job and toolkit come to give another result.
constexpr const char* kCacheFormat = "2";

class CachingCompiler : public Compiler {
 public:
  explicit CachingCompiler(const CacheOptions& options)
      : toolkit_(find_toolkit()),
        fingerprint_(toolkit_.fingerprint()),
        cache_(options.directory, options.max_bytes) {}

  Compiled compile(const CompileRequest& request) final {
    CompileJob job;
    try {
      job = make_job(request, toolkit_);
    } catch (const UserError& refusal) {
      return {.log = refusal.what()};
    }
    return read_result(result_of(job), request);
  }

 protected:
  virtual JobResult run(const CompileJob& job) = 0;

  const Toolkit& toolkit() const { return toolkit_; }

 private:
  // A rejection is not kept: a full disk or a lack of memory can look like one.
  JobResult result_of(const CompileJob& job) {
    Message key = encode(job);
    key.insert(key.end(), {kCacheFormat, fingerprint_});
    if (const std::optional<Message> entry = cache_.find(key))
      if (std::optional<JobResult> result = decode_result(*entry)) return *std::move(result);
    JobResult result = run(job);
    if (result.status == JobStatus::Compiled) cache_.store(key, encode(result));
    return result;
  }

  Toolkit toolkit_;
  std::string fingerprint_;
  DiskCache cache_;
};

class PooledCompiler : public CachingCompiler {
 public:
  explicit PooledCompiler(const PoolOptions& options) : CachingCompiler(options.cache), pool_(options) {}

  int parallelism() const override { return pool_.size(); }

 private:
  JobResult run(const CompileJob& job) override { return pool_.run(job); }

  ProcessPool pool_;
};

class InProcessCompiler : public CachingCompiler {
 public:
  using CachingCompiler::CachingCompiler;

  int parallelism() const override { return 1; }

 private:
  JobResult run(const CompileJob& job) override {
    const std::scoped_lock lock(mutex_);
    if (!nvrtc_) nvrtc_.emplace(toolkit());
    return nvrtc_->compile(job, {});
  }

  std::mutex mutex_;
  std::optional<Nvrtc> nvrtc_;
};

}  // namespace

std::unique_ptr<Compiler> make_compiler_pool(const PoolOptions& options) {
  return std::make_unique<PooledCompiler>(options);
}

std::unique_ptr<Compiler> make_in_process_compiler(const CacheOptions& cache) {
  return std::make_unique<InProcessCompiler>(cache);
}

}  // namespace stoker
