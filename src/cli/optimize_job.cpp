#include "cli/optimize_job.h"

#include <fmt/core.h>

#include <random>

#include "cli/optimize_paths.h"
#include "cli/recorded_demands.h"
#include "kernel/export.h"
#include "learn/foresight.h"
#include "lower/lower.h"
#include "report/run_summary.h"
#include "search/rota.h"

namespace stoker {
namespace {

std::vector<KernelFile> read_kernels(const OptimizeOptions& options) {
  const bool takes_variants = !options.dynamic.ranges.empty();
  std::vector<KernelFile> files;
  for (const std::string& path : options.from) {
    const std::string text = read_text_file(path);
    std::optional<DynamicFile> dynamic = parse_dynamic_file(text, path);
    if (!dynamic)
      files.push_back(parse_kernel_file(text, path));
    else if (!takes_variants)
      throw error_at(path, 0, "it has run-time dims, so --from takes it only with --dynamic");
    else
      for (Variant& variant : dynamic->variants) files.push_back(std::move(variant.file));
  }
  return files;
}

std::shared_ptr<const learn::Weights> read_weights(const OptimizeOptions& options) {
  if (options.weights.empty() || options.no_weights) return nullptr;
  return std::make_shared<const learn::Weights>(
      learn::parse_weights(read_text_file(options.weights), options.weights));
}

Spec trace_job(const OptimizeOptions& options, bool allow_untraced) {
  SpecRequest request = parse_spec_argument(options.specs.front());
  request.dims = options.shared.dims;
  options.shared.add_demands(request);
  request.inputs_must_fit = options.dynamic.ranges.empty();
  request.allow_untraced = allow_untraced;
  return trace_spec(request);
}

Tuning tuning_of(const JobPlan& plan, const DeviceInfo& device) {
  const SpecRequest& request = plan.spec.request;
  Tuning tuning{.name = plan.name,
                .spec = spec_reference(request.path, request.function, plan.output),
                .set = request.dims,
                .arch = device.arch,
                .sm_count = device.sm_count,
                .device = device.name};
  record_demands(tuning, plan.spec, plan.output);
  return tuning;
}

}  // namespace

RunSubject subject_of(const Spec& spec) {
  return {.op = spec.graph.name,
          .dims = describe_constants(spec.graph.dim_values()),
          .graph = spec.graph_json,
          .spec = spec.source};
}

JobPlan::JobPlan(OptimizeOptions given)
    : options(std::move(given)),
      models(options.models),
      starts(read_kernels(options)),
      earlier_runs(find_runs(options.warm_start)),
      weights(read_weights(options)),
      spec(trace_job(options, !models.names().empty() || !starts.empty())),
      name(options.name.empty() ? spec.graph.name : options.name) {
  check_export_name(name);
  if (options.megakernel == Megakernel::Only && !options.dynamic.ranges.empty())
    throw UserError("--megakernel only cannot go with --dynamic: a megakernel has no run-time dims");
  if (options.megakernel == Megakernel::Only && spec.graph.untraced)
    throw UserError("--megakernel only needs a spec that can be traced: " + spec.graph.untraced->cause);
  output = choose_output(options, name, spec.request.path, starts);
  require_room_to_emit(options.emitted, output);
}

JobPlan::JobPlan(const JobPlan& whole, OptimizeOptions given, Spec traced, std::vector<KernelFile> kernels,
                 VariantTask work, std::function<void(KernelFile)> receiver)
    : options(std::move(given)),
      models(options.models),
      starts(std::move(kernels)),
      earlier_runs(whole.earlier_runs),
      weights(whole.weights),
      spec(std::move(traced)),
      name(whole.name),
      output(whole.output),
      task(std::move(work)),
      deliver(std::move(receiver)) {}

// A batch must find its run again.
Path run_folder(const JobPlan& plan) {
  const OptimizeOptions& options = plan.options;
  if (!options.run.empty()) return options.run;
  if (!options.models.batch.empty()) return Path(options.models.batch) / "run";
  return new_run_folder(options.is_output_named ? plan.name : plan.output.stem().string(), plan.output);
}

OptimizeJob::OptimizeJob(std::unique_ptr<const JobPlan> plan, const Workshop& workshop, RunMonitor& monitor)
    : plan_(std::move(plan)),
      monitor_(monitor),
      run_(run_folder(*plan_)),
      journal_(run_, subject_of(plan_->spec)),
      cards_(plan_->spec, plan_->task ? &*plan_->task : nullptr, workshop.workers, workshop.compiler),
      floor_us_(floor_us(count_work(plan_->spec.graph), cards_.device())),
      auditor_(plan_->spec, cards_.device()),
      setup_(make_setup(workshop.compiler)),
      search_(setup_, make_budget(workshop.deadline), workshop.stop) {
  const DeviceInfo& device = cards_.device();
  journal_.begin_command({.device = fmt::format("{} ({})", device.name, device.arch),
                          .measured = !device.emulated,
                          .floor_us = floor_us_,
                          .output = plan_->output.string()});
  introduce();
}

double OptimizeJob::need() const { return need_of(search_.best_us(), floor_us_); }

void OptimizeJob::conclude(Instant deadline) {
  search_.conclude(deadline);
  journal_.end_command(ending_name(monitor_.refresh()));
}

SearchSetup OptimizeJob::make_setup(Compiler& compiler) {
  const Graph& graph = plan_->spec.graph;
  const DeviceInfo& device = cards_.device();
  std::vector<KernelFile> starts = plan_->starts;
  if (!graph.untraced && !plan_->task)
    std::ranges::move(lower(graph, device, plan_->options.megakernel), std::back_inserter(starts));
  const std::optional<uint64_t>& seed = plan_->options.shared.seed;
  Foresight foresight = make_foresight(starts);
  return {.graph = graph,
          .compiler = compiler,
          .cards = cards_,
          .journal = journal_,
          .listener = monitor_,
          .starts = std::move(starts),
          .model = plan_->models.setup(plan_->spec.source, graph, device),
          .auditor = !device.emulated && find_emulator() ? &auditor_ : nullptr,
          .seed = seed ? *seed : std::random_device()(),
          .warm_start = make_warm_start(),
          .strategy = plan_->options.strategy,
          .foresight = std::move(foresight)};
}

Foresight OptimizeJob::make_foresight(const std::vector<KernelFile>& starts) const {
  const Graph& graph = plan_->spec.graph;
  if (graph.untraced || plan_->options.no_weights) return {};
  const DeviceInfo& device = cards_.device();
  const bool may_rank = device.emulated && plan_->models.names().empty() && !plan_->task;
  std::shared_ptr<const learn::Weights> weights = plan_->weights;
  if (!weights && may_rank) weights = learn::built_in_weights(device.arch);
  const bool ranks = weights && may_rank && learn::beats_estimate(*weights, graph, device, starts);
  // As a mere prior the built-in weights save no measurements, so that use must be asked for.
  if (!ranks && !plan_->weights) return {};
  Foresight foresight = learn::foresight_of(weights, graph, device);
  if (ranks) foresight.ranked_by = weights->digest;
  return foresight;
}

WarmStart OptimizeJob::make_warm_start() const {
  if (plan_->earlier_runs.empty()) return {};
  std::vector<Path> others = plan_->earlier_runs;
  std::erase(others, std::filesystem::canonical(run_));
  return read_warm_start(others, subject_of(plan_->spec), device_key(cards_.device()));
}

SearchBudget OptimizeJob::make_budget(Instant deadline) const {
  const OptimizeOptions& options = plan_->options;
  SearchBudget budget{.deadline = deadline};
  if (options.candidates) budget.candidates = *options.candidates;
  if (options.stop_within) budget.good_enough_us = (1 + *options.stop_within) * floor_us_;
  if (options.stall_seconds) budget.stall_seconds = *options.stall_seconds;
  return budget;
}

void OptimizeJob::introduce() {
  const Graph& graph = plan_->spec.graph;
  const RunState state{.op = graph.name,
                       .dims = graph.dim_values(),
                       .traced = !graph.untraced,
                       .device = cards_.device(),
                       .floor_us = floor_us_,
                       .output = plan_->output.string(),
                       .run = run_.string(),
                       .model = plan_->models.names(),
                       .batch = plan_->options.models.batch,
                       .seed = setup_.seed};
  for (const std::string& warning : plan_->spec.warnings) monitor_.note("warning: " + warning);
  if (graph.untraced) monitor_.note(describe_untraced(graph));
  monitor_.note(fmt::format("{}{} {} {} ({}); the floor is {:.2f} us", state.op,
                            state.dims.empty() ? "" : " (" + describe_constants(state.dims) + ")",
                            state.device.emulated ? "on the emulator, for" : "on", state.device.name,
                            state.device.arch, state.floor_us));
  if (state.model.empty() && !plan_->task)
    monitor_.note("no model (see --llm): searching over lowerings and knobs");
  if (!plan_->options.warm_start.empty()) introduce_warm_start();
  if (setup_.foresight.prior_for) introduce_weights();
  monitor_.start(state,
                 {.graph = graph, .tuning = tuning_of(*plan_, state.device), .deliver = plan_->deliver});
}

void OptimizeJob::introduce_weights() {
  if (plan_->weights && plan_->weights->arch != cards_.device().arch)
    monitor_.note(fmt::format("warning: --weights were trained on {}, and may guide poorly on {}",
                              plan_->weights->device, cards_.device().arch));
  if (!setup_.foresight.ranked_by.empty())
    monitor_.note(
        "the estimates are the learned model's (see --weights), which ranks such ops better than the "
        "emulator");
}

void OptimizeJob::introduce_warm_start() {
  const WarmStart& warm_start = setup_.warm_start;
  if (const std::vector<std::string>& problems = warm_start.problems; !problems.empty())
    monitor_.note(fmt::format("warning: --warm-start leaves out {}{}", problems.front(),
                              problems.size() > 1 ? fmt::format(" (and {} more)", problems.size() - 1) : ""));
  monitor_.note(warm_start.runs.empty()
                    ? "--warm-start: no earlier run of a similar spec was found"
                    : "--warm-start: the most similar run is " + warm_start.runs.front().folder.string());
}

}  // namespace stoker
