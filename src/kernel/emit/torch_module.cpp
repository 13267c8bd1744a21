#include <fmt/core.h>

#include "base/embedded.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "kernel/device_code.h"
#include "kernel/emit/emit.h"
#include "kernel/host_code.h"

namespace stoker {

EmbeddedFiles emitted_texts();

namespace {

constexpr size_t kBytesInLine = 78;  // a multiple of 3, so that only the last line is padded
constexpr size_t kHashDigits = 8;

std::string base64_lines(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view three = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t k = 0; k < 3; ++k) bits = bits << 8 | (k < three.size() ? static_cast<uint8_t>(three[k]) : 0);
    if (at % kBytesInLine == 0) text += '\n';
    for (size_t k = 0; k < 4; ++k) text += k <= three.size() ? kDigits[bits >> (18 - 6 * k) & 63] : '=';
  }
  return text + '\n';
}

// Whatever its strings hold, it cannot end the literal.
std::string python_value(const std::string& json) {
  return fmt::format("json.loads(r'''{}''')", replace_all(json, "'", "\\u0027"));
}

// Each item of a list is one line.
std::string with_short_lines(const Json& object) {
  std::vector<std::string> fields;
  for (const auto& [key, value] : object.items()) {
    std::vector<std::string> items;
    if (value.is_array())
      for (const Json& item : value) items.push_back("    " + dump_json(item));
    fields.push_back(fmt::format("  \"{}\": {}", key,
                                 items.empty() ? dump_json(value) : "[\n" + join(items, ",\n") + "\n  ]"));
  }
  return "{\n" + join(fields, ",\n") + "\n}";
}

Json describe(const std::vector<Tensor>& tensors) {
  Json list = Json::array();
  for (const Tensor& tensor : tensors)
    list.push_back(
        {{"name", tensor.name}, {"dtype", dtype_name(tensor.dtype)}, {"shape", values_of(tensor.shape)}});
  return list;
}

Json describe(const PointerArgument& pointer) { return {{"pointer", pointer.name}}; }

Json describe(const IntegerArgument<int64_t>& integer) {
  return {{"integer", integer.value}, {"bytes", integer.bytes}};
}

Json describe(const TensorMap<int64_t>& map) {
  return {{"tensor_map", map.of},   {"type", tensor_map_type(map.dtype)},
          {"offset", map.offset},   {"dims", map.dims},
          {"strides", map.strides}, {"box", map.box},
          {"swizzle", map.swizzle}, {"l2_promotion", map.l2_promotion}};
}

Json describe_steps(const Executable& executable) {
  Json steps = Json::array();
  for (const Step<int64_t>& step : executable.launches.steps) {
    if (const auto* zero = std::get_if<ZeroStep<int64_t>>(&step)) {
      if (zero->bytes != 0) steps.push_back({{"zero", zero->name}, {"bytes", zero->bytes.value_or(0)}});
      continue;
    }
    const auto& launch = std::get<KernelStep<int64_t>>(step);
    Json arguments = Json::array();
    for (const Argument<int64_t>& argument : launch.args)
      arguments.push_back(std::visit([](const auto& kind) { return describe(kind); }, argument));
    const bool follows_kernel = !steps.empty() && steps.back().contains("kernel");
    steps.push_back({{"kernel", executable.symbols.at(launch.kernel)},
                     {"grid", launch.grid},
                     {"block", launch.block},
                     {"shared", launch.shared.value_or(0)},
                     {"cluster", launch.cluster},
                     {"cooperative", launch.cooperative},
                     {"overlap", launch.overlap && follows_kernel},
                     {"args", arguments}});
  }
  return steps;
}

Json describe_plan(const TunedOp& op, const Executable& executable) {
  Json plan{{"name", op.tuning.name},
            {"arch", op.tuning.arch},
            {"lowest_capability", capability_of(op.tuning.arch)},
            {"highest_capability", highest_capability(op.tuning.arch)},
            {"sm_count", op.tuning.sm_count},
            {"blocks_may_wait", may_wait_for_other_blocks(op.file)},
            {"inputs", describe(op.graph.inputs)},
            {"outputs", describe(op.graph.outputs)},
            {"workspace", executable.launches.workspace_bytes},
            {"steps", describe_steps(executable)}};
  plan["hash"] = content_hash(dump_json(plan) + executable.cubin).substr(0, kHashDigits);
  return plan;
}

}  // namespace

std::string write_torch_module(const TunedOp& op, const Executable& executable,
                               const std::string& model_json) {
  const auto part = [](std::string_view name) { return std::string(embedded_text(emitted_texts(), name)); };
  const std::string& name = op.tuning.name;
  std::string text =
      fmt::format("# {}.\n#\n# {}_op takes these CUDA tensors:\n{}# and gives:\n{}\n{}\n\n{}\n\n",
                  kEmittedMark, name, list_tensors(op.graph.inputs, "#   "),
                  list_tensors(op.graph.outputs, "#   "), part("launcher.py"), part("custom_op.py"));
  if (!model_json.empty()) text += part("model_new.py") + "\n\n";
  text += fmt::format(
      "import base64\nimport json\n\n_PLAN = {}\n_CUBIN = base64.b64decode('''{}''')\n\n"
      "{}_op = _define(_PLAN, lambda device: _Launcher(_PLAN, _CUBIN, device))\n",
      python_value(with_short_lines(describe_plan(op, executable))), base64_lines(executable.cubin), name);
  if (!model_json.empty())
    text += fmt::format("ModelNew = _model_class({}_op, {})\n", name, python_value(model_json));
  return text;
}

}  // namespace stoker
