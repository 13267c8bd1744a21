// Apart from serve.cpp, so that a worker with another evaluator does not link the checker.

#include "compile/compilers.h"
#include "worker/local_evaluator.h"
#include "worker/serve.h"

namespace stoker {

void serve_device(Backend backend) {
  // Made at the first graph, so that a missing NVRTC is reported like any other error.
  std::unique_ptr<Compiler> compiler;
  backend.make_evaluator = [&compiler](const Graph& graph, Device& device) {
    if (!compiler) compiler = make_in_process_compiler();
    return make_local_evaluator(graph, device, *compiler);
  };
  serve(backend);
}

}  // namespace stoker
