#include "toy_run.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "worker/errors.h"

namespace stoker {
namespace {

constexpr double kCarefulGain = 5;

ToyKernel kernel_of(const KernelFile& file) {
  ToyKernel kernel{.name = kernel_names(file.plan).front()};
  for (const Knob& knob : file.plan.knobs)
    if (knob.name != "UNUSED") kernel.knobs[knob.name] = knob.value;
  return kernel;
}

ToyKernel kernel_of(const Program& program) {
  const std::vector<std::string> words = split(program.binary.image, ' ');
  ToyKernel kernel{.name = words.front()};
  for (size_t i = 1; i + 1 < words.size(); i += 2) kernel.knobs[words[i]] = std::stoll(words[i + 1]);
  return kernel;
}

}  // namespace

std::string toy_text(const std::string& name, const Constants& knobs, const std::string& condition) {
  std::vector<std::string> entries;
  for (const auto& [knob, count] : knobs) {
    std::vector<int> choices(count);
    std::iota(choices.begin(), choices.end(), 0);
    entries.push_back(
        fmt::format(R"("{}": {{"value": 0, "choices": [{}]}})", knob, fmt::join(choices, ", ")));
  }
  return fmt::format(R"(/* stoker
{{"format": 1, "knobs": {{{1}}}, "requires": ["{2}"],
 "launches": [{{"kernel": "{0}", "grid": [1], "block": [32], "args": []}}]}}
*/
__global__ void {0}() {{}}
)",
                     name, join(entries, ", "), condition);
}

KernelFile toy_file(const std::string& name, const Constants& knobs, const std::string& condition) {
  return parse_kernel_file(toy_text(name, knobs, condition), name);
}

void ToyRun::run(std::vector<KernelFile> starts, const SearchBudget& budget,
                 std::optional<ModelSetup> model) {
  run(std::move(starts), budget, std::move(model), [&](Search& search) {
    search.explore();
    search.conclude(budget.deadline);
  });
}

void ToyRun::run(std::vector<KernelFile> starts, const SearchBudget& budget, std::optional<ModelSetup> model,
                 const std::function<void(Search&)>& drive) {
  const Graph graph{.name = "toy"};
  Journal journal = open_journal();
  const SearchSetup setup{.graph = graph,
                          .compiler = *this,
                          .cards = *this,
                          .journal = journal,
                          .listener = *this,
                          .starts = std::move(starts),
                          .model = std::move(model),
                          .auditor = audits ? static_cast<Auditor*>(this) : nullptr,
                          .seed = seed};
  Search search(setup, budget, stop.get_token());
  drive(search);
}

ModelSetup ToyRun::model_setup(Model* client, BriefingOptions options) const {
  return {.models = {{.name = "tiny", .client = client}},
          .briefing = Briefing({}, std::move(options), {.name = "toy"}, card)};
}

void ToyRun::start(const KernelFile& file, uint64_t /*audit_seed*/) {
  const std::scoped_lock lock(mutex_);
  audit_ = Audit{.verdict = visit(kernel_of(file), Stage::Audit)};
}

int ToyRun::count(const ToyKernel& kernel, Stage stage) const {
  return static_cast<int>(std::ranges::count(calls, std::pair(kernel, stage)));
}

bool ToyRun::noted(const std::string& part) const {
  return join(notes, "\n").find(part) != std::string::npos;
}

void ToyRun::publish(const Winner& winner) {
  const std::scoped_lock lock(mutex_);
  const ToyKernel kernel = kernel_of(winner.file);
  EXPECT_GT(count(kernel, Stage::FullCheck), 0) << kernel.name << " is published unchecked";
  EXPECT_GT(count(kernel, Stage::CarefulTiming), 0) << kernel.name << " is published on a quick timing";
  if (published.empty() || published.back() != kernel) published.push_back(kernel);
  on_disk = winner;
}

void ToyRun::update(const SearchStatus& latest) {
  const std::scoped_lock lock(mutex_);
  status = latest;
}

Compiled ToyRun::compile(const CompileRequest& request) {
  const ToyKernel kernel = kernel_of(request.file);
  if (kernel.name == "broken") return {.log = request.file.origin + ":5: error: expected a ';'"};
  Binary binary{.image = kernel.name};
  for (const auto& [knob, value] : kernel.knobs) binary.image += fmt::format(" {} {}", knob, value);
  return {.binary = binary};
}

Verdict ToyRun::judge(const KernelFile& /*file*/, const Program& program, Depth depth,
                      uint64_t /*check_seed*/) {
  if (takes_workers_down(kernel_of(program))) throw WorkerLost("the toy's worker ended");
  return visit(kernel_of(program), depth == Depth::Full ? Stage::FullCheck : Stage::Screen);
}

class ToyRun::ToyEvaluator : public Evaluator {
 public:
  ToyEvaluator(ToyRun& run, double factor) : run_(run), factor_(factor) {}

  const DeviceInfo& device() const override { return run_.card; }
  Verdict check(const Program& /*program*/, Depth /*depth*/, uint64_t /*seed*/) override { return {}; }

  std::vector<Timing> time(const std::vector<const Program*>& programs,
                           const TimingOptions& options) override {
    const bool careful = options.effort == Effort::Careful;
    Random& noise = run_.noise_;
    std::vector<Timing> timings;
    for (const Program* program : programs) {
      const ToyKernel kernel = kernel_of(*program);
      const double deviation = run_.time_us(kernel) * run_.quick_noise / (careful ? kCarefulGain : 1);
      const double bell = 2 * (noise.uniform() + noise.uniform() + noise.uniform()) - 3;  // of variance 1
      timings.push_back({.verdict = run_.visit(kernel, careful ? Stage::CarefulTiming : Stage::QuickTiming),
                         .median_us = factor_ * run_.time_us(kernel) + deviation * bell,
                         .uncertainty_us = deviation});
    }
    return timings;
  }

  std::vector<StepProfile> profile(const Program& program, bool /*with_counters*/) override {
    return run_.profile_of(kernel_of(program));
  }

 private:
  ToyRun& run_;
  double factor_;
};

void ToyRun::use(const std::function<void(const Card&)>& work, const std::stop_token& /*stop_token*/) {
  const std::scoped_lock lock(mutex_);
  const auto& [name, factor] = cards[uses_++ % cards.size()];
  ToyEvaluator evaluator(*this, factor);
  work({.name = name, .judge = *this, .evaluator = evaluator});
}

Verdict ToyRun::visit(const ToyKernel& kernel, Stage stage) {
  calls.emplace_back(kernel, stage);
  const std::optional<Reason> reason = fault(kernel, stage);
  if (!reason) return {.outcome = Outcome::Pass};
  return {reason == Reason::Unsupported ? Outcome::Unknown : Outcome::Fail, reason, "the toy's fault"};
}

}  // namespace stoker
