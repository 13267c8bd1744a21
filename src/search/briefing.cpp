#include "search/briefing.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace stoker {
namespace {

constexpr size_t kRememberedDesigns = 20;

std::string microseconds(double time_us) { return fmt::format("{:.1f}", time_us); }

std::string describe(const std::vector<Tensor>& tensors) {
  std::vector<std::string> parts;
  for (const Tensor& tensor : tensors) {
    std::string part = fmt::format("`{}`, {}[{}]", tensor.name, dtype_name(tensor.dtype),
                                   fmt::join(values_of(tensor.shape), ", "));
    if (tensor.domain) part += fmt::format(" in [{}, {})", tensor.domain->low, tensor.domain->high);
    if (tensor.masked) part += " or -inf";
    parts.push_back(std::move(part));
  }
  return join(parts, "; ");
}

}  // namespace

Briefing::Briefing(Prompts prompts, const std::string& spec_source, const Graph& graph,
                   const DeviceInfo& device)
    : prompts_(std::move(prompts)), measured_(!device.emulated) {
  const Work work = count_work(graph);
  floor_us_ = microseconds(floor_us(work, device));
  system_ = prompts_.fill("system.md", {{"spec", std::string(trim(spec_source))},
                                        {"op", graph.name},
                                        {"dims", describe_constants(graph.dim_values())},
                                        {"inputs", describe(graph.inputs)},
                                        {"outputs", describe(graph.outputs)},
                                        {"device", device.name},
                                        {"arch", device.arch},
                                        {"sm_count", std::to_string(device.sm_count)},
                                        {"threads_per_sm", std::to_string(device.threads_per_sm)},
                                        {"shared_bytes", std::to_string(device.shared_bytes_per_block)},
                                        {"l2", format_bytes(static_cast<double>(device.l2_bytes))},
                                        {"bandwidth", format_bytes(device.bytes_per_second)},
                                        {"bytes", format_bytes(work.bytes)},
                                        {"matrix_operations", fmt::format("{:.3g}", work.matrix_operations)},
                                        {"floor_us", floor_us_}});
}

Prompt Briefing::rewrite(const Candidate& current, const Catalog& catalog, size_t turn,
                         const std::string& afterword) const {
  const std::vector<std::string> directions = prompts_.paragraphs("directions.md");
  const std::string timing =
      prompts_.fill(measured_ ? "timing_measured.md" : "timing_estimated.md",
                    {{"time_us", microseconds(current.time_us)}, {"floor_us", floor_us_}});
  std::string request = prompts_.fill("rewrite.md", {{"timing", timing},
                                                     {"kernel", format_kernel_file(current.file())},
                                                     {"history", history(catalog)},
                                                     {"direction", directions[turn % directions.size()]}});
  if (!afterword.empty()) request += "\n\n" + prompts_.fill(afterword);
  return {.system = system_, .user = std::move(request)};
}

Prompt Briefing::repair(const Refusal& refusal) const {
  return {.system = system_,
          .user = prompts_.fill("repair.md", {{"kernel", refusal.kernel},
                                              {"reason", refusal.failure.reason},
                                              {"detail", refusal.failure.detail}})};
}

std::string Briefing::history(const Catalog& catalog) const {
  std::vector<std::string> lines;
  const std::deque<Design>& designs = catalog.designs();
  for (size_t i = designs.size() - std::min(designs.size(), kRememberedDesigns); i < designs.size(); ++i) {
    const Design& design = designs[i];
    const std::string& idea = design.idea.empty() ? design.file.origin : design.idea;
    if (design.best != nullptr) {
      lines.push_back(prompts_.fill("history_passed.md",
                                    {{"idea", idea}, {"time_us", microseconds(design.best->time_us)}}));
    } else if (const Candidate* opening = design.opening(); opening != nullptr && !opening->is_pending()) {
      lines.push_back(prompts_.fill("history_failed.md", {{"idea", idea}, {"reason", opening->failure}}));
    }
  }
  return join(lines, "\n");
}

}  // namespace stoker
