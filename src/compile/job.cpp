#include "compile/job.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/embedded.h"
#include "base/text.h"
#include "compile/compiler_log.h"
#include "kernel/device_code.h"

namespace stoker {

EmbeddedFiles compile_texts();

namespace {

constexpr std::string_view kNamespace = "stoker_kernel";

void require_cuda_header(const Include& include, const Toolkit& toolkit, const KernelFile& file) {
  const auto holds_it = [&](const Path& folder) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(folder / include.header, ignored);
  };
  if (std::ranges::none_of(toolkit.headers, holds_it))
    throw error_at(file.origin, include.line,
                   fmt::format("'{}' is not one of CUDA's headers, and a kernel file can include no others",
                               include.header));
}

// These open the source with nothing between them, so that NVRTC can precompile them.
std::string include_lines(const DeviceCode& code, const Toolkit& toolkit, const KernelFile& file) {
  std::string text = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n";
  for (const Include& include : code.includes) {
    if (is_host_header(include.header)) continue;
    require_cuda_header(include, toolkit, file);
    text += fmt::format("#include <{}>\n", include.header);
  }
  return text;
}

// Blank lines put each line where it was in the file. Unlike `#line`, they may fall inside a comment.
std::string at_file_lines(const std::string& body, const KernelFile& file) {
  std::string text = fmt::format("#line 1 \"{}\"\n", kSourceName);
  int code_line = 1;
  int next_line = 1;
  for (const std::string& line : split(body, '\n')) {
    for (const int wanted = file.file_line(code_line++); next_line < wanted; ++next_line) text += '\n';
    text += line + '\n';
    ++next_line;
  }
  return text;
}

// A template's arguments are looked up outside the namespace, so the source ends by opening it.
std::string source_of(const CompileRequest& request, const Toolkit& toolkit) {
  const DeviceCode code = prepare_device_code(request.file, request.constants);
  return fmt::format(
      "{includes}{prelude}namespace {name} {{\n#line 1 \"<constants>\"\n{preamble}{body}\n"
      "}}\nusing namespace {name};\n",
      fmt::arg("includes", include_lines(code, toolkit, request.file)),
      fmt::arg("prelude", embedded_text(compile_texts(), "prelude.cuh")), fmt::arg("name", kNamespace),
      fmt::arg("preamble", code.preamble),
      fmt::arg("body", at_file_lines(code.body, request.file) + "\n" + code.epilogue));
}

// NVRTC writes the source's name there as a path under its working folder.
std::string with_file_name(std::string ptx, const std::string& origin) {
  std::string name = printable(origin);
  std::ranges::replace_if(
      name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '?');
  for (size_t at = ptx.find("\t.file\t"); at != std::string::npos; at = ptx.find("\t.file\t", at + 1)) {
    const size_t start = ptx.find('"', at) + 1;
    const size_t length = ptx.find('"', start) - start;
    if (std::string_view(ptx).substr(start, length).ends_with(kSourceName)) ptx.replace(start, length, name);
  }
  return ptx;
}

std::vector<std::string> lines_of(const std::string& text) {
  return text.empty() ? std::vector<std::string>() : split(text, '\n');
}

}  // namespace

CompileJob make_job(const CompileRequest& request, const Toolkit& toolkit) {
  // Diagnostic 61 is overflow in a constant.
  CompileJob job{.source = source_of(request, toolkit),
                 .options = {"--std=c++17", "--gpu-architecture=" + request.arch, "--diag-error=61",
                             "--ptxas-options=-v"},
                 .kind = request.kind};
  if (request.kind == CodeKind::Ptx) job.options.emplace_back("--generate-line-info");
  for (const std::string& name : kernel_names(request.file.plan))
    job.kernels.push_back(fmt::format("{}::{}", kNamespace, name));
  return job;
}

Compiled read_result(const JobResult& result, const CompileRequest& request) {
  Compiled compiled{
      .log = readable_log(replace_all(result.log, fmt::format("{}::", kNamespace), ""), request.file),
      .gave_up = result.status == JobStatus::GaveUp};
  if (result.status != JobStatus::Compiled) return compiled;

  Binary binary{.kind = request.kind,
                .image = request.kind == CodeKind::Ptx ? with_file_name(result.image, request.file.origin)
                                                       : result.image,
                .keeps_state = result.keeps_state};
  const std::vector<std::string> names = kernel_names(request.file.plan);
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<KernelResources> resources = reported_resources(result.log, result.symbols.at(i));
    if (!resources)
      return {.log = error_at(request.file.origin, launch_line(request.file.plan, names[i]),
                              fmt::format("error: '{}' is not a __global__ function", names[i]))
                         .what()};
    binary.symbols[names[i]] = result.symbols[i];
    compiled.resources[names[i]] = *resources;
    if (request.kind == CodeKind::Ptx)
      binary.image += fmt::format("\n{}{} {}\n", kRegistersNote, result.symbols[i], resources->registers);
  }
  compiled.binary = std::move(binary);
  return compiled;
}

Message encode(const CompileJob& job) {
  return {job.source, join(job.options, "\n"), join(job.kernels, "\n"),
          job.kind == CodeKind::Ptx ? "ptx" : "cubin"};
}

CompileJob decode_job(const Message& message) {
  return {message.at(0), lines_of(message.at(1)), lines_of(message.at(2)),
          message.at(3) == "ptx" ? CodeKind::Ptx : CodeKind::Cubin};
}

Message encode(const JobResult& result) {
  return {std::to_string(static_cast<int>(result.status)), result.log, result.image,
          join(result.symbols, "\n"), result.keeps_state ? "state" : ""};
}

std::optional<JobResult> decode_result(const Message& message) {
  const std::optional<int64_t> status = message.size() == 5 ? parse_integer(message[0]) : std::nullopt;
  if (!status || *status < 0 || *status > static_cast<int>(JobStatus::GaveUp)) return std::nullopt;
  return JobResult{static_cast<JobStatus>(*status), message[1], message[2], lines_of(message[3]),
                   !message[4].empty()};
}

}  // namespace stoker
