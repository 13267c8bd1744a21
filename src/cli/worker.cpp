#include <unistd.h>

#include "cli/commands.h"
#include "cli/shared_options.h"
#include "device/cuda/cuda_device.h"
#include "device/cuda/neighbours.h"
#include "worker/relay.h"
#include "worker/serve.h"

namespace stoker {
namespace {

class WorkerCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "worker",
            .summary = "Lend a GPU to a `stoker optimize` elsewhere, which starts this with --worker",
            .options = {shared_.device_option()},
            .examples = {"stoker optimize mla.py --worker 'ssh gpubox stoker worker --device cuda:1'"},
            // It may start in the folder of the search that it serves, whose devices are not its own.
            .reads_config = false};
  }

  ExitCode run() override {
    const DeviceRequest request = parse_device_request(shared_.device, "");
    if (request.indices.size() > 1)
      throw UserError("--device: a worker holds one GPU; give --worker once for each");
    if (isatty(STDIN_FILENO) != 0)
      throw UserError("a worker speaks to `stoker optimize --worker`, not to a terminal; leave out ssh's -t");
    relay(request);
  }

 private:
  SharedOptions shared_;
};

class GpuWorkerCommand : public Subcommand {
 public:
  Usage usage() override {
    return {.name = "gpu-worker", .options = {text_option("--replay", "FILE", replay_, "")}};
  }

  ExitCode run() override {
    serve_device(
        {.code_kind = CodeKind::Cubin,
         .make_device =
             [](const protocol::Hello& hello) { return make_cuda_device(hello.index, hello.arch); },
         .name_card = [](const protocol::Hello& hello) { return cuda_device_uuid(hello.index, hello.arch); },
         .count_other_programs = count_other_programs,
         .replay_command = {executable_path().string(), "gpu-worker", "--replay"},
         .replay = replay_});
  }

 private:
  std::string replay_;
};

}  // namespace

std::unique_ptr<Subcommand> make_worker_command() { return std::make_unique<WorkerCommand>(); }
std::unique_ptr<Subcommand> make_gpu_worker_command() { return std::make_unique<GpuWorkerCommand>(); }

}  // namespace stoker
