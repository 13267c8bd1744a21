#include "cli/commands.h"
#include "device/cuda/cuda_device.h"
#include "worker/serve.h"

namespace stoker {
namespace {

class WorkerCommand : public Subcommand {
 public:
  Usage usage() override { return {.name = "worker"}; }

  ExitCode run() override {
    serve_device(CodeKind::Cubin,
                 [](const protocol::Hello& hello) { return make_cuda_device(hello.index, hello.arch); });
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_worker_command() { return std::make_unique<WorkerCommand>(); }

}  // namespace stoker
