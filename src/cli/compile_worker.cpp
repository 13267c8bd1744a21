#include "cli/commands.h"
#include "compile/compilers.h"

namespace stoker {
namespace {

class CompileWorkerCommand : public Subcommand {
 public:
  Usage usage() override { return {.name = "compile-worker"}; }

  ExitCode run() override {
    Channel channel = Channel::take_standard_streams();
    serve_compiles(channel);
    return ExitCode::Done;
  }
};

}  // namespace

std::unique_ptr<Subcommand> make_compile_worker_command() { return std::make_unique<CompileWorkerCommand>(); }

}  // namespace stoker
