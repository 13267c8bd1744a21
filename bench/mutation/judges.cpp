#include "mutation/judges.h"

#include "device/emulator/emulator.h"

namespace stoker::mutation {
namespace {

// The right kernels take hundredths of a second for a call, and a check would give an endless loop 30.
constexpr double kTimeoutSeconds = 3;

constexpr int kUsualTrials = 5;
constexpr int64_t kSlackBytes = 1 << 16;

class ImpatientEmulator : public Device {
 public:
  explicit ImpatientEmulator(const EmulatorOptions& options)
      : inner_(make_emulator(usual_card("sm_90a"), options)) {}

  const DeviceInfo& info() const override { return inner_->info(); }
  int64_t free_bytes() override { return inner_->free_bytes(); }
  std::unique_ptr<Allocation> allocate(int64_t bytes) override { return inner_->allocate(bytes); }
  void write(Region to, const void* from) override { inner_->write(to, from); }
  void read(Region from, void* to) override { inner_->read(from, to); }
  void copy(Region from, uint64_t to) override { inner_->copy(from, to); }
  void fill(Region region, uint8_t byte) override { inner_->fill(region, byte); }
  std::variant<std::unique_ptr<Module>, Fault> load(const Binary& binary) override {
    return inner_->load(binary);
  }
  std::variant<double, Fault> time(const Call& call) override { return inner_->time(call); }
  bool usable() const override { return inner_->usable(); }

  std::optional<Fault> run(const Call& call) override {
    return inner_->run({call.module, call.launches, call.bindings, kTimeoutSeconds});
  }

 private:
  std::unique_ptr<Device> inner_;
};

Usual meaning_of(const Fault& fault) {
  const bool shows_on_a_gpu = fault.reason == Reason::Misaligned || fault.reason == Reason::Timeout ||
                              fault.reason == Reason::LaunchError;
  return shows_on_a_gpu ? Usual::Refuses : Usual::Stopped;
}

}  // namespace

Judges::Judges(const Graph& graph)
    : graph_(graph),
      strict_(std::make_unique<ImpatientEmulator>(EmulatorOptions{.threads = 1})),
      lax_(std::make_unique<ImpatientEmulator>(EmulatorOptions{.threads = 1, .detect_races = false})),
      machine_(make_host_machine(*strict_)),
      checker_(graph, *machine_) {}

Verdict Judges::check(const Program& program, uint64_t seed) {
  return checker_.check(program, Depth::Full, seed);
}

UsualResult Judges::check_as_usual(const Program& program) {
  const auto loaded = lax_->load(program.binary);
  if (const auto* fault = std::get_if<Fault>(&loaded)) return {meaning_of(*fault)};
  UsualResult result;
  for (int which = 0; which < kUsualTrials; ++which) {
    const Case& trial = checker_.standard_case(which);
    std::vector<std::unique_ptr<Allocation>> memory;
    Bindings bindings;
    const auto bind = [&](const std::string& name, int64_t bytes) {
      const Region region = memory.emplace_back(lax_->allocate(bytes + kSlackBytes))->region();
      lax_->fill(region, 0);
      bindings[name] = {.region = region, .writable = true, .defined = true};
      return region.address;
    };
    for (size_t k = 0; k < graph_.inputs.size(); ++k)
      lax_->copy(trial.inputs[k], bind(graph_.inputs[k].name, graph_.inputs[k].bytes()));
    for (const Tensor& output : graph_.outputs) bind(output.name, output.bytes());
    bind("workspace", program.launches.workspace_bytes);

    if (const std::optional<Fault> fault =
            lax_->run({*std::get<std::unique_ptr<Module>>(loaded), program.launches, bindings}))
      return {meaning_of(*fault)};
    if (!is_close(trial, bindings, result.squares)) result.usual = Usual::Refuses;
  }
  return result;
}

bool Judges::is_close(const Case& trial, const Bindings& bindings, double& squares) const {
  bool all_near = true;
  for (size_t k = 0; k < graph_.outputs.size(); ++k) {
    const Tensor& output = graph_.outputs[k];
    const rules::Source values{bindings.at(output.name).region.address, format_of(output.dtype)};
    const rules::Array<rules::SealedCell> expected{trial.outputs[k].cells.address};
    const double tolerance = output.dtype == DType::F32 ? 1e-4 : 1e-2;
    for (int64_t i = 0; i < output.count(); ++i) {
      const double got = rules::decode(rules::load_bits(values, i), values.format);
      const double want = rules::unsealed(expected[i], trial.key).v;
      if (rules::bits_of(got) == rules::bits_of(want)) continue;
      const bool is_near = is_float(output.dtype) && std::isfinite(want) &&
                           std::abs(got - want) <= tolerance * (1 + std::abs(want));
      all_near = all_near && is_near;
      squares += (got - want) * (got - want);
    }
  }
  return all_near;
}

}  // namespace stoker::mutation
