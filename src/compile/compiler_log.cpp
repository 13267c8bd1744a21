#include "compile/compiler_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "compile/nvrtc_library.h"

namespace stoker {
namespace {

// A cascade of errors can run to megabytes, and only the first few help.
constexpr size_t kMaxLogBytes = size_t{16} << 10;

// NVRTC looks up the plan's kernels in a file of this name.
constexpr std::string_view kNameLookups = "__nv_name_map(";

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// The number that stands just before `unit`, as in "Used 32 registers"; 0 if there is none.
int64_t number_before(std::string_view text, std::string_view unit) {
  const size_t end = text.find(unit);
  if (end == std::string_view::npos) return 0;
  const size_t start = text.substr(0, end).find_last_not_of("0123456789") + 1;
  return parse_integer(text.substr(start, end - start)).value_or(0);
}

// The assembler's remarks on speed have a code, as in "ptxas info    : (C7510) ...", and are kept.
bool is_noise(std::string_view line) {
  return (line.starts_with("ptxas info") && !holds(line, "(C")) || holds(line, " bytes stack frame, ") ||
         line.starts_with("Remark: ") || holds(line, " detected in the compilation of ") ||
         trim(line).empty();
}

// Each says that one header or another could not be precompiled or reused, which is no fault of the kernel's.
bool concerns_precompiled_headers(const std::string& diagnostic) {
  return holds(diagnostic, "warning #20283-D: PCH") ||
         (diagnostic.starts_with("Warning #") && holds(diagnostic, "precompiled header"));
}

// A diagnostic is a line at the margin, and the indented lines under it.
std::vector<std::string> diagnostics_in(const std::string& log) {
  std::vector<std::string> diagnostics;
  for (const std::string& line : split(log, '\n')) {
    if (is_noise(line)) continue;
    if (diagnostics.empty() || (line[0] != ' ' && line[0] != '\t'))
      diagnostics.push_back(line);
    else
      diagnostics.back() += "\n" + line;
  }
  std::erase_if(diagnostics, concerns_precompiled_headers);
  return diagnostics;
}

// Turns a failed lookup into a fault of the plan's step.
std::string explain_lookup(const std::string& diagnostic, const KernelFile& file) {
  constexpr std::string_view kPragma = "nv_mangled_name ";
  const std::vector<std::string> lines = split(diagnostic, '\n');
  if (lines.size() < 2 || !holds(lines[1], kPragma)) return diagnostic;
  if (holds(lines[0], "Error in parsing name expression")) return "";
  const std::string kernel(trim(lines[1].substr(lines[1].find(kPragma) + kPragma.size())));
  const std::string cause = holds(lines[0], "has no member") ? "the code does not define it"
                                                             : lines[0].substr(lines[0].find("error") + 7);
  return error_at(file.origin, launch_line(file.plan, kernel),
                  fmt::format("error: the plan launches '{}', but {}", kernel, cause))
      .what();
}

std::string with_place(const std::string& diagnostic, const KernelFile& file) {
  if (diagnostic.starts_with(kNameLookups) && holds(diagnostic, ": error: "))
    return explain_lookup(diagnostic, file);
  const size_t open = std::string_view(kSourceName).size();
  const size_t close = diagnostic.find(')');
  if (!diagnostic.starts_with(fmt::format("{}(", kSourceName)) || close == std::string::npos)
    return replace_all(diagnostic, kSourceName, file.origin);
  return fmt::format("{}:{}{}", file.origin, diagnostic.substr(open + 1, close - open - 1),
                     replace_all(diagnostic.substr(close + 1), kSourceName, file.origin));
}

}  // namespace

std::string readable_log(const std::string& log, const KernelFile& file) {
  std::vector<std::string> diagnostics = diagnostics_in(log);
  std::ranges::stable_partition(diagnostics,
                                [](const std::string& text) { return !holds(text, ": warning"); });
  std::string text;
  for (const std::string& diagnostic : diagnostics) {
    if (text.size() > kMaxLogBytes) return text + "(more diagnostics are left out)";
    if (const std::string placed = with_place(diagnostic, file); !placed.empty())
      text += placed.substr(0, kMaxLogBytes) + "\n";
  }
  return std::string(trim(text));
}

std::optional<KernelResources> reported_resources(const std::string& log, const std::string& symbol) {
  const size_t start = log.find(fmt::format("Compiling entry function '{}'", symbol));
  if (start == std::string::npos) return std::nullopt;
  const size_t end = log.find('\n', log.find(" registers", start));
  const std::string_view report = std::string_view(log).substr(start, end - start);
  return KernelResources{.registers = static_cast<int>(number_before(report, " registers")),
                         .spill_bytes = static_cast<int>(number_before(report, " bytes spill stores")),
                         .static_shared_bytes = number_before(report, " bytes smem")};
}

int launch_line(const Plan& plan, const std::string& kernel) {
  for (const Step<Formula>& step : plan.steps) {
    const auto* launch = std::get_if<KernelStep<Formula>>(&step);
    if (launch != nullptr && launch->kernel == kernel) return launch->line;
  }
  return 0;
}

}  // namespace stoker
