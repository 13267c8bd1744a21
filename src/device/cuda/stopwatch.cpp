#include "device/cuda/stopwatch.h"

#include <algorithm>
#include <atomic>

#include "base/embedded.h"
#include "device/cuda/operation.h"

namespace stoker {
EmbeddedFiles cuda_device_files();
}  // namespace stoker

namespace stoker::cuda {
namespace {

// As flush.ptx is written.
constexpr unsigned kFlushThreads = 256;
constexpr size_t kFlushBytesPerBlock = 16384;

// L2 does not evict in strict order, so it takes several times its size to empty it.
size_t flush_bytes(int64_t l2_bytes) {
  const size_t bytes = std::max(int64_t{256} << 20, 4 * l2_bytes);
  return bytes / kFlushBytesPerBlock * kFlushBytesPerBlock;
}

// An idle GPU lowers its clocks, and takes some milliseconds of work to raise them.
constexpr double kStaysWarmSeconds = 1;
constexpr double kWarmUpSeconds = 0.025;

}  // namespace

Stopwatch::Stopwatch(Context& context, int64_t l2_bytes)
    : context_(context),
      driver_(context.driver()),
      buffer_bytes_(flush_bytes(l2_bytes)),
      buffer_(context, driver_.cuMemFree),
      module_(context, driver_.cuModuleUnload),
      gate_(context, driver_.cuMemFreeHost),
      start_(context, driver_.cuEventDestroy),
      stop_(context, driver_.cuEventDestroy) {
  const auto require = [&](CUresult result) { driver_.require(result, "set up timing on the GPU"); };
  require(driver_.cuMemAlloc(buffer_.out(), buffer_bytes_));
  require(driver_.cuMemsetD8Async(buffer_.get(), 0, buffer_bytes_, context.stream()));
  const std::string ptx(embedded_text(cuda_device_files(), "flush.ptx"));
  require(driver_.cuModuleLoadData(module_.out(), ptx.c_str()));
  require(driver_.cuModuleGetFunction(&flush_, module_.get(), "flush_cache"));
  require(driver_.cuMemHostAlloc(gate_.out(), sizeof ticket_, CU_MEMHOSTALLOC_DEVICEMAP));
  require(driver_.cuMemHostGetDevicePointer(&gate_on_device_, gate_.get(), 0));
  require(driver_.cuEventCreate(start_.out(), CU_EVENT_DEFAULT));
  require(driver_.cuEventCreate(stop_.out(), CU_EVENT_DEFAULT));
  open_gate();
}

std::variant<double, Fault> Stopwatch::time(CUgraphExec graph, double timeout_seconds) {
  if (now() > warm_until_) warm_clock();
  // Lines that a kernel marked evict_last can outlive a flush. This fails only on GPUs that keep none.
  driver_.cuCtxResetPersistingL2Cache();

  // The flush holds the GPU until all is queued, so no wait for the host falls between the events.
  ++ticket_;
  enqueue_flush();
  driver_.require(driver_.cuEventRecord(start_.get(), context_.stream()), "record an event");
  CUresult queued = driver_.cuGraphLaunch(graph, context_.stream());
  if (queued == CUDA_SUCCESS) queued = driver_.cuEventRecord(stop_.get(), context_.stream());
  open_gate();
  if (auto fault = context_.finish(timeout_seconds)) return *fault;
  if (auto fault = context_.refusal(queued, "the plan's launch")) return *fault;

  float milliseconds = 0;
  driver_.require(driver_.cuEventElapsedTime(&milliseconds, start_.get(), stop_.get()),
                  "read the GPU's timer");
  warm_until_ = deadline_after(kStaysWarmSeconds);
  return 1e3 * milliseconds;
}

void Stopwatch::warm_clock() {
  for (const Instant end = deadline_after(kWarmUpSeconds); now() < end;) {
    enqueue_flush();
    driver_.require(driver_.cuStreamSynchronize(context_.stream()), "warm the GPU up");
  }
}

void Stopwatch::enqueue_flush() {
  const Launch launch{.grid = {static_cast<unsigned>(buffer_bytes_ / kFlushBytesPerBlock), 1, 1},
                      .block = {kFlushThreads, 1, 1},
                      .parameters = {parameter_bytes(buffer_.get()), parameter_bytes(gate_on_device_),
                                     parameter_bytes(ticket_)}};
  driver_.require(enqueue_launch(context_, flush_, launch), "empty the GPU's cache");
}

void Stopwatch::open_gate() { std::atomic_ref(*static_cast<uint32_t*>(gate_.get())).store(ticket_); }

}  // namespace stoker::cuda
