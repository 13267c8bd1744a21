#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <functional>

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/shared_options.h"
#include "compile/compilers.h"
#include "compile/nvrtc_library.h"
#include "device/cuda/cuda_device.h"
#include "spec/trace.h"
#include "worker/build_program.h"
#include "worker/nvcc_build.h"
#include "worker/worker.h"

namespace stoker {

EmbeddedFiles doctor_files();

namespace {

constexpr double kProbeSeconds = 30;

struct Finding {
  std::string part;
  std::string purpose;
  bool ok = false;
  std::string detail;  // what was found, or the cause and the cure
};

// Tries each part on a small kernel, since being installed is not yet working.
class Doctor {
 public:
  std::vector<Finding> examine() {
    return {probe("python", "tracing specs", &Doctor::trace),
            probe("nvrtc", "compiling kernels", &Doctor::compile),
            probe("gpu", "measured times", &Doctor::try_gpu),
            probe("emulator", "checking with no GPU", &Doctor::try_emulator),
            probe("nvcc", "check --nvcc", &Doctor::try_nvcc),
            probe("cache", "keeping compiles and runs", &Doctor::try_cache)};
  }

  bool can_check() const { return checked_; }

 private:
  Finding probe(std::string part, std::string purpose, std::string (Doctor::*attempt)()) {
    try {
      return {part, purpose, true, (this->*attempt)()};
    } catch (const std::runtime_error& error) {
      return {std::move(part), std::move(purpose), false, error.what()};
    }
  }

  std::string trace() {
    const TemporaryDirectory folder;
    write_file_atomically(folder.path() / "spec.py", embedded_text(doctor_files(), "spec.py"));
    spec_ = trace_spec({.path = folder.path() / "spec.py"});
    return "traces a spec with NumPy";
  }

  std::string compile() {
    const Toolkit toolkit = find_toolkit();
    const std::string version = Nvrtc(toolkit).version();
    std::unique_ptr<Compiler> compiler =
        make_compiler_pool({.timeout_seconds = kProbeSeconds, .cache = {Path()}});
    const Compiled compiled = compiler->compile({kernel_, {{"N", 1}}});
    if (!compiled.binary)
      throw EnvironmentError(
          fmt::format("{} does not compile a small kernel; run `stoker setup`, or set STOKER_CUDA_ROOT to a "
                      "whole CUDA 13\n{}",
                      toolkit.library.string(), compiled.log));
    compiler_ = std::move(compiler);
    return fmt::format("{}, {}", version, toolkit.library.string());
  }

  std::string try_gpu() {
    const CudaSystem system = find_cuda_devices();
    std::vector<std::string> cards;
    cards.reserve(system.devices.size());
    for (const DeviceInfo& device : system.devices)
      cards.push_back(fmt::format("cuda:{} is {} ({}, {} SMs, {})", cards.size(), device.name, device.arch,
                                  device.sm_count, format_bytes(static_cast<double>(device.memory_bytes))));
    return fmt::format("{}; the driver serves CUDA {}{}", join(cards, "; "), system.driver_version,
                       try_device(DeviceKind::Cuda));
  }

  std::string try_emulator() {
    const std::string outcome = try_device(DeviceKind::Cpu);
    return find_emulator().value_or(Path()).string() + outcome;
  }

  std::string try_device(DeviceKind kind) {
    const Worker worker = start_workers({.kind = kind}).front();
    if (!spec_ || !compiler_) return "; it starts, but no kernel was tried";
    const std::variant<Program, Verdict> built =
        build_program(kernel_, spec_->graph, worker.device(), *compiler_);
    const auto* program = std::get_if<Program>(&built);
    const Verdict verdict = program != nullptr
                                ? worker.evaluator(spec_->graph_json)->check(*program, Depth::Full, 1)
                                : std::get<Verdict>(built);
    if (!verdict.passed())
      throw EnvironmentError("a small right kernel does not pass on it: " + verdict.detail);
    checked_ = true;
    return "; a small kernel passes";
  }

  std::string try_nvcc() {
    const std::optional<Path> nvcc = find_nvcc();
    if (!nvcc) throw EnvironmentError("not found; install the CUDA Toolkit, or put its bin folder on PATH");
    const Finished run = run_process({{nvcc->string(), "--version"}}, "", deadline_after(kProbeSeconds));
    const size_t release = run.output.find("release ");
    if (!run.exit.ok() || release == std::string::npos)
      throw EnvironmentError(
          fmt::format("`{} --version` does not work; install the CUDA Toolkit again", nvcc->string()));
    return fmt::format("{}, {}", split(run.output.substr(release), ',')[0], nvcc->string());
  }

  std::string try_cache() {
    const Path probe_file = cache_directory() / "doctor";
    try {
      write_file_atomically(probe_file, "");
    } catch (const EnvironmentError& error) {
      throw EnvironmentError(
          fmt::format("{}; set STOKER_CACHE to a folder that can be written", error.what()));
    }
    std::filesystem::remove(probe_file);
    return cache_directory().string();
  }

  KernelFile kernel_ = parse_kernel_file(embedded_text(doctor_files(), "kernel.cu"), "kernel.cu");
  std::optional<Spec> spec_;
  std::unique_ptr<Compiler> compiler_;
  bool checked_ = false;
};

std::string findings_text(const std::vector<Finding>& findings, bool ready) {
  std::string text;
  for (const Finding& finding : findings) {
    const std::string detail =
        finding.ok ? finding.detail : fmt::format("{} (needed for {})", finding.detail, finding.purpose);
    text += fmt::format("{:<9}{:<9}{}\n", finding.part, finding.ok ? "ok" : "missing",
                        replace_all(detail, "\n", "\n" + std::string(18, ' ')));
  }
  return printable(text) +
         (ready ? "stoker is ready.\n" : "stoker needs python, nvrtc, and a gpu or the emulator.\n");
}

std::string findings_json(const std::vector<Finding>& findings, bool ready) {
  Json json{{"ready", ready}};
  for (const Finding& finding : findings)
    json["parts"][finding.part] = {{"ok", finding.ok}, {"detail", finding.detail}};
  return dump_json(json, 2) + "\n";
}

class DoctorCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "doctor",
            .summary = "Say what stoker finds on this machine, what is missing, and the cure",
            .options = {shared_.json_option()},
            .examples = {"stoker doctor", "stoker doctor --json"}};
  }

  ExitCode run() override {
    Doctor doctor;
    const std::vector<Finding> findings = doctor.examine();
    const bool ready = doctor.can_check();
    std::fputs((shared_.json ? findings_json(findings, ready) : findings_text(findings, ready)).c_str(),
               stdout);
    return ready ? ExitCode::Done : ExitCode::CouldNotTell;
  }

 private:
  SharedOptions shared_;
};

}  // namespace

std::unique_ptr<Subcommand> make_doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace stoker
