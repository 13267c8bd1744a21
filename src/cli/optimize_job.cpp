#include "cli/optimize_job.h"

#include <fmt/core.h>

#include <future>
#include <random>

#include "base/text.h"
#include "cli/audit_worker.h"
#include "cli/device_judge.h"
#include "cli/optimize_paths.h"
#include "compile/compilers.h"
#include "kernel/export.h"
#include "lower/lower.h"
#include "report/run_summary.h"
#include "search/search.h"
#include "spec/trace.h"
#include "worker/worker.h"

namespace stoker {
namespace {

std::vector<KernelFile> read_kernels(const std::vector<std::string>& paths) {
  std::vector<KernelFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back(parse_kernel_file(read_text_file(path), path));
  return files;
}

Tuning tuning_of(const OptimizeOptions& options, const Spec& spec, const DeviceInfo& device,
                 const Path& output) {
  return {.name = options.name.empty() ? spec.graph.name : options.name,
          .spec = spec_reference(spec.request.path, spec.request.function, output),
          .set = spec.request.dims,
          .arch = device.arch,
          .sm_count = device.sm_count,
          .device = device.name,
          .allows_tf32 = spec.graph.allows_tf32};
}

// A batch must find its run again.
Path run_folder(const OptimizeOptions& options, const std::string& name, const Path& output) {
  if (!options.run.empty()) return options.run;
  return options.models.batch.empty() ? new_run_folder(name, output) : Path(options.models.batch) / "run";
}

void introduce(const RunState& state, Listener& listener) {
  listener.note(fmt::format("{}{} {} {} ({}); the floor is {:.2f} us", state.op,
                            state.dims.empty() ? "" : " (" + describe_constants(state.dims) + ")",
                            state.device.emulated ? "on the emulator, for" : "on", state.device.name,
                            state.device.arch, state.floor_us));
  if (state.model.empty()) listener.note("no model (see --llm): searching over lowerings and knobs");
}

}  // namespace

void run_optimize_job(const OptimizeOptions& options, Instant deadline, RunMonitor& monitor,
                      const std::stop_token& stop) {
  const Models models(options.models);
  std::vector<KernelFile> starts = read_kernels(options.from);
  const DeviceRequest device_request = parse_device_request(options.shared.device, options.shared.arch);
  if (device_request.indices.size() > 1) throw UserError("--device: optimize uses one GPU; name only one");

  // A GPU takes about as long to start as Python does.
  auto workers = std::async(std::launch::async, start_workers, device_request);
  SpecRequest spec_request = parse_spec_argument(options.spec);
  spec_request.dims = options.shared.dims;
  spec_request.allow_tf32 = options.shared.allow_tf32;
  spec_request.allow_untraced = !models.names().empty() || !starts.empty();
  const Spec spec = trace_spec(spec_request);
  const Graph& graph = spec.graph;
  for (const std::string& warning : spec.warnings) monitor.note("warning: " + warning);
  if (graph.untraced) monitor.note(describe_untraced(graph));

  const std::string name = options.name.empty() ? graph.name : options.name;
  check_export_name(name);
  const Path output = choose_output(options.output, name, spec.request.path, starts);
  require_room_to_emit(options.emitted, output);
  const Worker worker = workers.get().front();
  const std::unique_ptr<Evaluator> evaluator = worker.evaluator(spec.graph_json);
  const DeviceInfo& device = evaluator->device();
  const std::unique_ptr<Compiler> compiler = make_compiler_pool();
  if (!graph.untraced)
    for (KernelFile& file : lower(graph, device)) starts.push_back(std::move(file));

  const Path run = run_folder(options, name, output);
  Journal journal(run, {.op = graph.name,
                        .dims = describe_constants(graph.dim_values()),
                        .graph = spec.graph_json,
                        .spec = spec.source});

  const RunState state{.op = graph.name,
                       .dims = graph.dim_values(),
                       .traced = !graph.untraced,
                       .device = device,
                       .floor_us = floor_us(count_work(graph), device),
                       .output = output.string(),
                       .run = run.string(),
                       .model = models.names(),
                       .batch = options.models.batch,
                       .seed = options.shared.seed ? *options.shared.seed : std::random_device()()};
  journal.begin_command({.device = fmt::format("{} ({})", device.name, device.arch),
                         .measured = !device.emulated,
                         .floor_us = state.floor_us,
                         .output = state.output});
  introduce(state, monitor);
  monitor.start(state, {.graph = graph, .tuning = tuning_of(options, spec, device, output)});

  DeviceJudge judge(spec, worker, *evaluator, *compiler);
  ProcessAuditor auditor(spec, device);
  const SearchSetup setup{.graph = graph,
                          .compiler = *compiler,
                          .judge = judge,
                          .evaluator = *evaluator,
                          .journal = journal,
                          .listener = monitor,
                          .starts = std::move(starts),
                          .model = models.setup(spec.source, graph, device),
                          .auditor = !device.emulated && find_emulator() ? &auditor : nullptr,
                          .seed = state.seed};
  search(setup, {.deadline = deadline, .candidates = options.candidates.value_or(INT64_MAX)}, stop);
  journal.end_command(ending_name(monitor.refresh()));
}

}  // namespace stoker
