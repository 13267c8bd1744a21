#include "cli/dims_model.h"

#include <algorithm>

#include "device/launch_limits.h"
#include "kernel/expression.h"

namespace stoker {
namespace {

// Beside one elementwise operation. The emulator runs a matrix instruction as one loop on the host.
constexpr double kProductWeight = 0.5;
constexpr double kMatrixProductWeight = 0.04;
constexpr double kThreadWeight = 2;
// A guess at the work on each input element of a spec that has no graph to count.
constexpr double kUntracedWeight = 20;

}  // namespace

DimsModel::DimsModel(const KernelFile& file, const Graph& graph, DeviceInfo device)
    : file_(file), graph_(graph), device_(std::move(device)) {
  const bool has_matrix_instructions = file.code.find("mma") != std::string::npos;
  for (const Tensor& output : graph.outputs) add_work(output.shape, 1);
  for (const Tensor& input : graph.inputs) add_work(input.shape, graph.untraced ? kUntracedWeight : 1);
  for (const Node& node : graph.nodes) {
    if (node.op == Op::Contract)
      add_work(contraction_loops(graph, node),
               has_matrix_instructions ? kMatrixProductWeight : kProductWeight);
    else if (node.op == Op::Reduce)
      add_work(graph.nodes[node.args[0]].shape, 1);
    else if (node.op != Op::View && node.op != Op::Input)
      add_work(node.shape, 1);
  }
}

void DimsModel::add_work(const Shape& extents, double weight) {
  weights_[element_count(extents).text()] += weight;
}

// The graph's tensors alone, which is all that a plan reads of it.
std::optional<Graph> DimsModel::signature_at(const Constants& constants) const {
  Graph signature{.inputs = graph_.inputs, .outputs = graph_.outputs};
  for (std::vector<Tensor>* tensors : {&signature.inputs, &signature.outputs}) {
    for (Tensor& tensor : *tensors) {
      for (Size& extent : tensor.shape) {
        extent = evaluate_expression(extent.text(), constants);
        if (extent.value() < 1) return std::nullopt;
      }
      for (Size& stride : tensor.strides) stride = evaluate_expression(stride.text(), constants);
    }
  }
  return signature;
}

std::optional<Forecast> DimsModel::at(Constants constants) const {
  try {
    for (const Dim& dim : graph_.dims)
      if (!dim.formula.empty()) constants[dim.name] = evaluate_expression(dim.formula, constants);
    const auto holds = [&](const std::string& condition) {
      return evaluate_expression(condition, constants) != 0;
    };
    if (!std::ranges::all_of(graph_.conditions, holds) || unmet_condition(file_, constants))
      return std::nullopt;
    const std::optional<Graph> signature = signature_at(constants);
    if (!signature) return std::nullopt;

    const Launches launches = resolve_plan(file_, *signature, constants);
    DeviceInfo device = device_;
    device.sm_count = static_cast<int>(constants.at("SM_COUNT"));
    if (find_launch_problem(launches, device, {})) return std::nullopt;

    Forecast forecast;
    for (const auto& [count, weight] : weights_)
      forecast.effort += weight * static_cast<double>(evaluate_expression(count, constants));
    for (const Step<int64_t>& step : launches.steps) {
      const auto* launch = std::get_if<KernelStep<int64_t>>(&step);
      if (launch == nullptr) continue;
      forecast.blocks = std::max(forecast.blocks, real_volume(launch->grid));
      forecast.effort += kThreadWeight * real_volume(launch->grid) * real_volume(launch->block);
    }
    forecast.constants = std::move(constants);
    return forecast;
  } catch (const ExpressionError&) {
    return std::nullopt;
  } catch (const UserError&) {
    return std::nullopt;
  }
}

}  // namespace stoker
