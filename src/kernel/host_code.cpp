#include "kernel/host_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "kernel/device_code.h"
#include "kernel/word_lists.h"

namespace stoker {
namespace {

constexpr size_t kColumns = 110;

// `head`, the items and `tail`, with line ends between items where they are needed.
std::string wrapped(const std::string& head, const std::vector<std::string>& items, const std::string& tail) {
  const std::string margin(head.find_first_not_of(' ') + 4, ' ');
  std::string text = head;
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string item = items[i] + (i + 1 < items.size() ? "," : tail);
    const size_t column = text.size() - (text.rfind('\n') + 1);
    if (column + 1 + item.size() > kColumns)
      text += "\n" + margin;
    else if (i > 0)
      text += ' ';
    text += item;
  }
  return text + (items.empty() ? tail : "") + "\n";
}

std::string braced(const std::vector<int64_t>& numbers) {
  return fmt::format("{{{}}}", fmt::join(numbers, ", "));
}

std::string size_name(int64_t bytes) { return bytes == 0 ? "NONE" : fmt::format("{}B", bytes); }

// The words of the plan's template arguments, which a parameter must not hide.
std::set<std::string> template_words(const Plan& plan) {
  std::set<std::string> words;
  for (const std::string& kernel : kernel_names(plan))
    for (const Token& token : tokenize(kernel.substr(std::min(kernel.find('<'), kernel.size()))))
      words.insert(token.text);
  return words;
}

class HostWriter {
 public:
  HostWriter(const KernelFile& file, const Graph& graph, const Tuning& tuning)
      : tuning_(tuning),
        launches_(resolve_plan(file, graph, constants_of(file, graph, tuning.sm_count))),
        may_wait_(may_wait_for_other_blocks(file)),
        taken_(template_words(file.plan)) {
    if (!taken_.empty()) checks_ += fmt::format("  using namespace {};\n", device_namespace(tuning));
    for (const Tensor& input : graph.inputs) add_parameter(input, "const ");
    for (const Tensor& output : graph.outputs) add_parameter(output, "");
    parameters_.insert(parameters_.end(), {"void* workspace", "cudaStream_t stream"});
    add_checks();
    for (const Step<int64_t>& step : launches_.steps)
      std::visit([this](const auto& kind) { add(kind); }, step);
  }

  std::string text() const {
    std::string helpers(embedded_text(kernel_texts(), "host_launch.cuh"));
    if (checks_residency_) helpers.append("\n").append(embedded_text(kernel_texts(), "host_residency.cuh"));
    if (tensor_maps_ > 0) helpers.append("\n").append(embedded_text(kernel_texts(), "host_tensor_map.cuh"));
    return fmt::format(
        "namespace {name}_host {{\n\n{helpers}\n}}  // namespace {name}_host\n\n"
        "extern \"C\" size_t {name}_workspace_bytes() {{ return {bytes}; }}\n\n"
        "{signature}  namespace host = {name}_host;\n{checks}\n{steps}  return error;\n}}\n",
        fmt::arg("name", tuning_.name), fmt::arg("helpers", helpers),
        fmt::arg("bytes", launches_.workspace_bytes),
        fmt::arg("signature", wrapped(fmt::format("extern \"C\" cudaError_t {}_launch(", tuning_.name),
                                      parameters_, ") {")),
        fmt::arg("checks", checks_), fmt::arg("steps", steps_));
  }

 private:
  void add_parameter(const Tensor& tensor, std::string_view qualifier) {
    std::string name = is_identifier(tensor.name) ? tensor.name : "tensor";
    if (is_listed("reserved_words", name) || is_listed("library_macros", name) || name.starts_with('_'))
      name = "tensor" + std::to_string(parameters_.size());
    while (!taken_.insert(name).second) name += '_';
    parameters_.push_back(fmt::format("{}{}* {}", qualifier, host_type(tensor.dtype), name));
    pointers_[tensor.name] = name;
    if (tensor.bytes() > 0) needed_pointers_.push_back(name);
  }

  void add_checks() {
    checks_ += wrapped("  cudaError_t error = host::check_pointers(16, {", needed_pointers_, "});");
    if (launches_.workspace_bytes > 0)
      checks_ += "  if (!error) error = host::check_pointers(256, {workspace});\n";
    else
      checks_ += "  (void)workspace;\n";
    checks_ += fmt::format("  if (!error) error = host::check_capability({}, {});\n",
                           capability_of(tuning_.arch), highest_capability(tuning_.arch));
  }

  void add(const ZeroStep<int64_t>& step) {
    if (step.bytes == 0) return;
    steps_ += fmt::format("  if (!error) error = cudaMemsetAsync({}, 0, {}, stream);\n",
                          pointers_.at(step.name), step.bytes.value_or(0));
    follows_kernel_ = false;
  }

  void add(const KernelStep<int64_t>& step) {
    const std::string name = fmt::format("launch_{}", ++kernels_);
    checks_ += wrapped(fmt::format("  const host::Launch {} = {{", name), launch_fields(step), "};");
    if (may_wait_ && !step.cooperative) {
      checks_ +=
          fmt::format("  if (!error) error = host::check_residency({}, {});\n", name, tuning_.sm_count);
      checks_residency_ = true;
    }
    std::vector<std::string> arguments{name, "stream"};
    for (const Argument<int64_t>& argument : step.args)
      arguments.push_back(std::visit([&](const auto& kind) { return this->expression(kind); }, argument));
    steps_ += wrapped("  if (!error) error = host::enqueue(", arguments, ");");
    follows_kernel_ = true;
  }

  // Those of host::Launch, without the trailing ones that have their default.
  std::vector<std::string> launch_fields(const KernelStep<int64_t>& step) const {
    std::vector<std::string> flags;
    if (step.cooperative) flags.emplace_back("host::kCooperative");
    if (step.overlap && follows_kernel_) flags.emplace_back("host::kOverlap");
    std::vector<std::string> fields{
        fmt::format("(const void*){}::{}", device_namespace(tuning_), step.kernel),
        braced(step.grid),
        braced(step.block),
        std::to_string(step.shared.value_or(0)),
        step.cluster.empty() ? "{0, 0, 0}" : braced(step.cluster),
        join(flags, " | ")};
    for (const std::string_view fallback : {"", "{0, 0, 0}", "0"}) {
      if (fields.back() != fallback) break;
      fields.pop_back();
    }
    return fields;
  }

  std::string expression(const PointerArgument& pointer) const { return pointers_.at(pointer.name); }

  static std::string expression(const IntegerArgument<int64_t>& integer) {
    return fmt::format("({}){}", integer.bytes == 4 ? "int" : "long long", integer_literal(integer.value));
  }

  std::string expression(const TensorMap<int64_t>& map) {
    std::string name = fmt::format("tensor_map_{}", ++tensor_maps_);
    const std::string promotion = (map.l2_promotion == 0 ? "" : "L2_") + size_name(map.l2_promotion);
    checks_ += fmt::format("  CUtensorMap {};\n", name);
    checks_ += wrapped(
        "  if (!error) error = host::encode(",
        {name, pointers_.at(map.of), std::to_string(map.offset),
         fmt::format("{{CU_TENSOR_MAP_DATA_TYPE_{}", tensor_map_type(map.dtype)),
         std::to_string(map.dims.size()), braced(map.dims), braced(map.strides), braced(map.box),
         "CU_TENSOR_MAP_SWIZZLE_" + size_name(map.swizzle), "CU_TENSOR_MAP_L2_PROMOTION_" + promotion},
        "});");
    return name;
  }

  const Tuning& tuning_;
  Launches launches_;
  bool may_wait_;
  std::set<std::string> taken_;

  std::map<std::string, std::string> pointers_{{"workspace", "workspace"}};  // by their names in the plan
  std::vector<std::string> parameters_;
  std::vector<std::string> needed_pointers_;
  std::string checks_;  // all that can fail without anything being enqueued
  std::string steps_;
  int kernels_ = 0;
  int tensor_maps_ = 0;
  bool follows_kernel_ = false;
  bool checks_residency_ = false;
};

}  // namespace

std::string_view host_type(DType dtype) {
  if (dtype == DType::F16) return "__half";
  return dtype == DType::BF16 ? "__nv_bfloat16" : cuda_type(dtype);
}

std::string_view tensor_map_type(DType dtype) {
  switch (dtype) {
    case DType::F32: return "FLOAT32";
    case DType::F16: return "FLOAT16";
    case DType::BF16: return "BFLOAT16";
    case DType::F64: return "FLOAT64";
    case DType::I16:
    case DType::U16: return "UINT16";
    case DType::I32: return "INT32";
    case DType::U32: return "UINT32";
    case DType::I64: return "INT64";
    case DType::U64: return "UINT64";
    default: return "UINT8";
  }
}

// Code for sm_80 also runs on sm_86 and sm_89; code for sm_90a runs on nothing else.
int highest_capability(const std::string& arch) {
  const int lowest = capability_of(arch);
  return arch.ends_with('a') ? lowest : lowest / 10 * 10 + 9;
}

std::string device_namespace(const Tuning& tuning) { return tuning.name + "_device"; }

std::string write_host_code(const KernelFile& file, const Graph& graph, const Tuning& tuning) {
  return HostWriter(file, graph, tuning).text();
}

}  // namespace stoker
