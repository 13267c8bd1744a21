#include <fmt/core.h>

#include <cstdio>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/emitted_files.h"
#include "cli/file_checker.h"

namespace stoker {
namespace {

// A slip such as `--junit *.cu` must not cost a kernel.
void refuse_to_overwrite_source(const Path& report) {
  std::error_code ignored;
  if (std::filesystem::is_directory(report, ignored))
    throw UserError(fmt::format("--junit: {} is a folder; name a file such as report.xml", report.string()));
  if (report.extension() == ".cu" || report.extension() == ".py")
    throw UserError(
        fmt::format("--junit: {} is named like a source; name a file such as report.xml", report.string()));
}

class CheckCommand : public Subcommand {
 public:
  Usage usage() override {
    SharedOptions& shared = options_.shared;
    const Option max_slowdown =
        percentage_option("--max-slowdown", options_.max_slowdown,
                          "Fail a tuned file that has become this much slower, such as 5%");
    return {
        .name = "check",
        .summary = "Check kernel files against their specs, on a GPU or the emulator",
        .options = shared.with_demand_options(
            {list_option("kernels", "KERNEL.cu|DIR", paths_, "Kernel files, or folders to search for them"),
             text_option("--spec", "SPEC", options_.spec, "file.py or file.py:function (a tuned file's own)"),
             max_slowdown, text_option("--junit", "FILE", junit_, "Also write the results as JUnit XML"),
             flag("--nvcc", options_.nvcc, "Check nvcc's build of a tuned file, through NAME_launch"),
             flag("--strict", options_.strict,
                  "Take no pass at reduced dims, or with its speed not compared"),
             emit_option(emitted_), shared.set_option(),
             options_.dynamic.dynamic_option("Check a kernel that is not tuned yet over this range of a dim"),
             shared.allow_option(), shared.device_option(), shared.arch_option(), shared.seed_option(),
             shared.json_option()}),
        .examples = {"stoker check kernels/ --max-slowdown 5% --junit stoker.xml",
                     "stoker check rmsnorm.cu --emit torch --emit header",
                     "stoker check my_softmax.cu --spec softmax.py --set M=5 --set N=4099"}};
  }

  ExitCode run() override {
    if (!junit_.empty()) refuse_to_overwrite_source(junit_);
    options_.dynamic.require_sense({});
    const bool json = options_.shared.json;
    const std::vector<std::string> files = find_kernel_files(paths_);
    for (const std::string& file : files) require_room_to_emit(emitted_, file);
    std::vector<CheckResult> results;
    FileChecker(options_).check_all(files, [&](const CheckResult& result) {
      print_result(result, json);
      results.push_back(result);
    });
    if (json)
      std::fputs(check_json(results).c_str(), stdout);
    else if (results.size() > 1)
      fmt::print("{}\n", check_tally(results));
    if (!junit_.empty()) write_file_atomically(junit_, check_junit(results));
    std::vector<Path> passed;
    for (const CheckResult& result : results)
      if (result.verdict.passed()) passed.emplace_back(result.kernel);
    const ExitCode emitting = emit_beside_each(passed, options_.spec, emitted_);
    return emitting == ExitCode::Done ? exit_code_of(results) : emitting;
  }

 private:
  std::vector<std::string> paths_;
  std::string junit_;
  EmittedKinds emitted_;
  CheckOptions options_;
};

}  // namespace

std::unique_ptr<Subcommand> make_check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace stoker
