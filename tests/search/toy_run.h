#pragma once

// A search on a make-believe device, whose kernels behave as the test says.

#include <gtest/gtest.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "search/search.h"

namespace stoker {

// A kernel file with those knobs, each from 0 to its count - 1 and written as 0. Its one launch is `name`.
std::string toy_text(const std::string& name, const Constants& knobs = {},
                     const std::string& condition = "1");
KernelFile toy_file(const std::string& name, const Constants& knobs = {}, const std::string& condition = "1");

// What is left of a toy kernel in its binary: a knob named UNUSED leaves no trace. A kernel named
// "broken" does not compile.
struct ToyKernel {
  std::string name;
  Constants knobs;

  auto operator<=>(const ToyKernel& other) const = default;
  double operator[](const std::string& knob) const { return static_cast<double>(knobs.at(knob)); }
};

enum class Stage : uint8_t { Screen, QuickTiming, FullCheck, CarefulTiming, Audit };

class ToyRun : public testing::Test,
               public Listener,
               private Compiler,
               private Judge,
               private Cards,
               private Auditor {
 protected:
  // Each call goes on from the journal of the one before.
  void run(std::vector<KernelFile> starts, const SearchBudget& budget = {},
           std::optional<ModelSetup> model = {});

  // The same, with the calls on the search left to `drive`.
  void run(std::vector<KernelFile> starts, const SearchBudget& budget, std::optional<ModelSetup> model,
           const std::function<void(Search&)>& drive);

  // With one model, and one request at a time.
  ModelSetup model_setup(Model* client, BriefingOptions options = {.spec_source = "def toy(): ..."}) const;

  ToyKernel winner() const { return published.back(); }
  int count(const ToyKernel& kernel, Stage stage) const;
  bool noted(const std::string& part) const;
  Journal open_journal() const { return {folder_.path(), {}}; }

  std::function<double(const ToyKernel&)> time_us = [](const ToyKernel&) { return 100; };
  std::function<std::optional<Reason>(const ToyKernel&, Stage)> fault = [](const ToyKernel&, Stage) {
    return std::nullopt;
  };
  std::function<std::vector<StepProfile>(const ToyKernel&)> profile_of = [](const ToyKernel&) {
    return std::vector<StepProfile>();
  };
  double quick_noise = 0;  // the relative deviation of a quick timing; a careful one has a fifth of it
  bool audits = false;
  uint64_t seed = 1;
  DeviceInfo card = usual_card("sm_90a");
  std::stop_source stop;

  // Each with the factor on its times. They take the work in turn.
  std::vector<std::pair<std::string, double>> cards{{"first", 1}};
  std::function<bool(const ToyKernel&)> takes_workers_down = [](const ToyKernel&) { return false; };

  std::vector<std::pair<ToyKernel, Stage>> calls;
  std::vector<ToyKernel> published;  // each change of the best kernel
  std::optional<Winner> on_disk;
  SearchStatus status;
  std::vector<std::string> notes;

 private:
  void publish(const Winner& winner) override;
  void withdraw() override { on_disk.reset(); }
  void update(const SearchStatus& latest) override;
  void note(const std::string& text) override { notes.push_back(text); }

  Compiled compile(const CompileRequest& request) override;
  int parallelism() const override { return 4; }

  class ToyEvaluator;

  Verdict judge(const KernelFile& file, const Program& program, Depth depth, uint64_t check_seed) override;

  const DeviceInfo& device() const override { return card; }
  int size() const override { return static_cast<int>(cards.size()); }
  int present() const override { return size(); }
  void use(const std::function<void(const Card&)>& work, const std::stop_token& stop_token) override;

  void start(const KernelFile& file, uint64_t audit_seed) override;
  std::optional<Audit> await(double /*seconds*/) override { return std::exchange(audit_, std::nullopt); }

  Verdict visit(const ToyKernel& kernel, Stage stage);

  TemporaryDirectory folder_;
  std::optional<Audit> audit_;
  Random noise_{7};
  size_t uses_ = 0;
  std::mutex mutex_;  // cards work on threads of their own
};

}  // namespace stoker
