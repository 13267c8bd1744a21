// The reference against real NumPy, on every input family.

#include <fmt/core.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/process.h"
#include "base/text.h"
#include "played_device.h"
#include "spec/python.h"
#include "traced_suite.h"
#include "verify/cases.h"

namespace stoker {
namespace {

using rules::Cell;

enum class Rounding : uint8_t { Wide, AlsoNarrow };

struct Answers {
  std::string label;
  Path file;
  std::vector<int> widths{64, 32};
  std::vector<rules::Format> formats;
  std::vector<std::vector<Cell>> outputs;
};

std::string inputs_as_words(const Graph& graph, const Case& trial) {
  std::vector<double> words;
  for (size_t k = 0; k < graph.inputs.size(); ++k)
    for (int64_t i = 0; i < graph.inputs[k].count(); ++i)
      words.push_back(rules::load({trial.inputs[k].address, format_of(graph.inputs[k].dtype)}, i).v);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(double)};
}

Answers answers_of(const Graph& graph, const Case& trial) {
  Answers answers;
  for (size_t k = 0; k < graph.outputs.size(); ++k) {
    answers.formats.push_back(format_of(graph.outputs[k].dtype));
    std::vector<Cell>& cells = answers.outputs.emplace_back();
    for (int64_t i = 0; i < graph.outputs[k].count(); ++i)
      cells.push_back(
          rules::unsealed(rules::Array<rules::SealedCell>{trial.outputs[k].cells.address}[i], trial.key));
  }
  return answers;
}

std::string job_for(const SpecRequest& request, const Graph& graph, const std::vector<std::string>& files,
                    int digits) {
  std::vector<std::string> dims;
  std::vector<std::string> inputs;
  std::vector<bool> real_outputs;
  for (const auto& [name, value] : request.dims) dims.push_back(fmt::format(R"("{}": {})", name, value));
  for (const Tensor& input : graph.inputs)
    inputs.push_back(fmt::format(R"({{"dtype": "{}", "shape": [{}]}})", dtype_name(input.dtype),
                                 fmt::join(values_of(input.shape), ",")));
  for (const Tensor& output : graph.outputs) real_outputs.push_back(is_float(output.dtype));
  return fmt::format(
      R"({{"spec": "{}", "function": "{}", "dims": {{{}}}, "inputs": [{}], "real_outputs": [{}], "digits": {}, "trials": ["{}"]}})",
      request.path.string(), graph.name, join(dims, ","), join(inputs, ","), fmt::join(real_outputs, ","),
      digits, join(files, R"(",")"));
}

// In double precision NumPy must give the reference's value, but for a rounding that falls on a jump.
bool agrees(double got, Cell want, const rules::Format& format) {
  if (!rules::is_real(format) || !std::isfinite(want.v)) return rules::squared_score(got, want, format) == 0;
  const bool may_jump = want.e > 1e-3;
  return std::abs(got - want.v) <=
         1e-13 * std::abs(want.v) + (may_jump || format.bytes == 8 ? 8 : 1e-4) * std::sqrt(want.e);
}

// In fewer bits it is an honest kernel, which the budget must let pass.
void expect_agreement(const Answers& answers, int bits) {
  const std::string words = try_read_file(fmt::format("{}.{}", answers.file.string(), bits)).value_or("");
  size_t offset = 0;
  for (size_t k = 0; k < answers.outputs.size(); ++k) {
    const rules::Format& format = answers.formats[k];
    if (bits == 32 && format.bytes == 8 && rules::is_real(format)) return;
    ASSERT_LE(offset + answers.outputs[k].size() * sizeof(double), words.size()) << answers.label;
    rules::Tally seen;
    for (size_t i = 0; i < answers.outputs[k].size(); ++i, offset += sizeof(double)) {
      const Cell want = answers.outputs[k][i];
      if (rules::is_open(want)) continue;
      double got = 0;
      std::memcpy(&got, words.data() + offset, sizeof got);
      if (!rules::is_real(format)) got = rules::from_bits(rules::wrapped(rules::bits_of(got), format));
      const double stored =
          rules::is_real(format) ? rules::decode(rules::encode_float(got, format), format) : got;
      rules::count_score(seen, rules::squared_score(stored, want, format), 0);
      ASSERT_TRUE(seen.wrong == 0 && (bits < 64 || agrees(got, want, format))) << fmt::format(
          "{}, float{}, element {} of output {}: NumPy has {}, the reference {} +- {}", answers.label, bits,
          i, k, rules::number_of({got, 0}, format), rules::number_of(want, format), std::sqrt(want.e));
    }
    EXPECT_FALSE(rules::is_too_noisy(seen)) << answers.label << ": " << rules::root_mean_square(seen);
  }
}

// Gives how many of the specs have every output proven sharp.
size_t compare_with_numpy(const std::vector<Spec>& specs, Rounding rounding) {
  const TemporaryDirectory folder;
  std::vector<std::string> jobs;
  std::vector<Answers> all;
  size_t sharp_specs = 0;
  for (const Spec& spec : specs) {
    const SpecRequest& request = spec.request;
    const Graph& graph = spec.graph;
    PlayedDevice device;
    const std::unique_ptr<Machine> machine = make_host_machine(device);
    const Families families(graph);
    Cases cases(graph, families, *machine);
    const rules::Format first = format_of(graph.outputs[0].dtype);
    const int digits = rounding == Rounding::AlsoNarrow && first.bytes == 2 ? first.mantissa + 1 : 0;
    std::vector<std::string> files;
    std::vector<bool> sharp(graph.outputs.size());
    for (size_t family = 0; family < families.count(); ++family) {
      const Case& trial = cases.get({family, 1}, Cases::Keep::Briefly);
      if (trial.stray) continue;
      Answers& answers = all.emplace_back(answers_of(graph, trial));
      answers.label = fmt::format("{} on '{}'", request.path.string(), families[family].name);
      if (digits != 0) answers.widths.push_back(16);
      answers.file = files.emplace_back(folder.path() / std::to_string(all.size()));
      write_file_atomically(answers.file, inputs_as_words(graph, trial));
      for (size_t k = 0; k < sharp.size(); ++k) sharp[k] = sharp[k] || trial.outputs[k].sharp;
    }
    jobs.push_back(job_for(request, graph, files, digits));
    sharp_specs += std::ranges::count(sharp, false) == 0 ? 1 : 0;
  }
  const Finished finished = run_process({{python_program(), "tests/verify/numpy_answers.py"}},
                                        "[" + join(jobs, ",") + "]", deadline_after(600));
  EXPECT_TRUE(finished.exit.ok()) << finished.error_output;
  for (const Answers& answers : all)
    for (const int bits : answers.widths)
      if (finished.exit.ok()) expect_agreement(answers, bits);
  return sharp_specs;
}

TEST(Reference, AgreesWithNumPyOnTheSuite) {
  EXPECT_EQ(compare_with_numpy(traced_suite(), Rounding::AlsoNarrow), traced_suite().size());
}

TEST(Reference, AgreesWithNumPyOnRandomGraphs) {
  const TemporaryDirectory folder;
  constexpr int kCount = 12;
  // A few are degenerate, as x - x is, and no error in them would show.
  EXPECT_GE(compare_with_numpy(trace_all(random_specs(1, kCount, folder.path())), Rounding::Wide),
            kCount / 2);
}

}  // namespace
}  // namespace stoker
