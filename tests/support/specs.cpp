#include "support/specs.h"

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "spec/python.h"

namespace stoker {

Graph trace_text(std::string_view python, const Constants& dims) {
  const TemporaryDirectory folder;
  const Path path = folder.path() / "spec.py";
  write_file_atomically(path, "import numpy as np\n" + std::string(python) + "\n");
  return trace_file(path, dims);
}

Graph trace_file(const Path& path, const Constants& dims) {
  return trace_spec({.path = path, .dims = dims}).graph;
}

std::vector<SpecRequest> small_suite() {
  const std::map<std::string, Constants> dims{
      {"add_layernorm", {{"M", 5}, {"N", 67}}},
      {"attention", {{"B", 1}, {"H", 3}, {"S", 19}, {"D", 9}}},
      {"bias_grad", {{"M", 75}, {"N", 13}}},
      {"conv2d", {{"B", 2}, {"H", 5}, {"W", 7}, {"C", 3}, {"F", 5}}},
      {"cross_entropy", {{"M", 7}, {"V", 131}}},
      {"cumsum", {{"M", 3}, {"N", 201}}},
      {"gemv", {{"N", 11}, {"K", 77}}},
      {"gemv_int4", {{"N", 7}, {"K", 30}, {"G", 10}}},
      {"gqa_decode", {{"B", 3}, {"H", 10}, {"G", 2}, {"S", 13}, {"D", 7}}},
      {"groupnorm_silu", {{"B", 2}, {"C", 9}, {"H", 5}, {"W", 7}, {"G", 3}}},
      {"linear_gelu", {{"M", 9}, {"N", 13}, {"K", 35}}},
      {"matmul", {{"M", 37}, {"N", 69}, {"K", 21}}},
      {"matmul_f32", {{"M", 7}, {"N", 11}, {"K", 53}}},
      {"mla_decode", {{"B", 2}, {"H", 5}, {"S", 17}, {"C", 9}, {"R", 3}}},
      {"norm_gated_mlp", {{"B", 3}, {"K", 45}, {"N", 11}}},
      {"rmsnorm", {{"M", 5}, {"N", 67}}},
      {"rope", {{"B", 2}, {"S", 5}, {"H", 3}, {"D", 14}}},
      {"softmax", {{"M", 3}, {"N", 259}}},
      {"swiglu", {{"M", 7}, {"N", 37}}},
      {"transpose", {{"M", 13}, {"N", 35}}}};
  std::vector<SpecRequest> requests;
  requests.reserve(dims.size());
  for (const auto& [name, values] : dims)
    requests.push_back({.path = "tests/data/suite/" + name + ".py", .dims = values});
  return requests;
}

std::vector<SpecRequest> random_specs(int seed, int count, const Path& folder) {
  const Finished finished = run_process({{python_program(), "tests/python/random_spec.py",
                                          std::to_string(seed), std::to_string(count), folder.string()}},
                                        "", deadline_after(600));
  if (!finished.exit.ok()) throw EnvironmentError("random_spec.py failed: " + finished.error_output);
  std::vector<SpecRequest> requests;
  for (const std::string& line : split(trim(finished.output), '\n')) requests.push_back({.path = line});
  return requests;
}

}  // namespace stoker
