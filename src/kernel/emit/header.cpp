#include <fmt/format.h>

#include "base/embedded.h"
#include "base/text.h"
#include "kernel/device_code.h"
#include "kernel/emit/emit.h"
#include "kernel/export.h"
#include "kernel/host_code.h"

namespace stoker {

EmbeddedFiles emitted_texts();

namespace {

// C has no names for the narrow floats.
std::string_view c_type(DType dtype) {
  return is_float(dtype) && dtype_bytes(dtype) < 4 ? "void" : cuda_type(dtype);
}

// The names are comments, so that none can meet a macro of the program that includes the header.
std::string parameters(const Graph& graph, std::string_view (*type_name)(DType)) {
  std::string text;
  for (const Tensor& input : graph.inputs)
    text += fmt::format("    const {}* /* {} */,\n", type_name(input.dtype), input.name);
  for (const Tensor& output : graph.outputs)
    text += fmt::format("    {}* /* {} */,\n", type_name(output.dtype), output.name);
  return text + "    void* /* workspace */, cudaStream_t /* stream */";
}

}  // namespace

std::string list_tensors(const std::vector<Tensor>& tensors, std::string_view margin) {
  std::string text;
  for (const Tensor& tensor : tensors) {
    text += fmt::format("{}{}: {}[{}]", margin, tensor.name, dtype_name(tensor.dtype),
                        fmt::join(values_of(tensor.shape), ", "));
    if (tensor.domain) text += fmt::format(" in {}..{}", tensor.domain->low, tensor.domain->high);
    text += tensor.masked ? " or -inf\n" : "\n";
  }
  return text;
}

std::string write_header(const TunedOp& op) {
  const std::string& name = op.tuning.name;
  std::string dims;
  for (const Dim& dim : op.graph.dims)
    dims += fmt::format("#define {}_DIM_{} {}\n", name, dim.name, integer_literal(dim.value));
  return fmt::format(
      fmt::runtime(embedded_text(emitted_texts(), "header.txt")), fmt::arg("mark", kEmittedMark),
      fmt::arg("name", name), fmt::arg("options", join(nvcc_options(op.tuning.arch), " ")),
      fmt::arg("dims", dims),
      fmt::arg("tensors", list_tensors(op.graph.inputs, " *   ") + list_tensors(op.graph.outputs, " *   ")),
      fmt::arg("cpp_parameters", parameters(op.graph, host_type)),
      fmt::arg("c_parameters", parameters(op.graph, c_type)));
}

}  // namespace stoker
