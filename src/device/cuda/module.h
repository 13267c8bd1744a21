#pragma once

#include <list>
#include <memory>

#include "device/cuda/code.h"

namespace stoker::cuda {

// Loaded code, with the CUDA graphs of its latest calls. Every call runs as a graph, so what is timed is
// what was checked, and no launch can block the host behind an earlier step that hangs.
class GraphModule final : public Module {
 public:
  GraphModule(const Context& context, std::unique_ptr<Code> code);

  // The call's graph, ready to launch and valid until the next use of this module. A graph may refer to
  // allocations and not only to their addresses, so `frees` counts those freed so far.
  std::variant<CUgraphExec, Fault> graph_of(const Call& call, int64_t frees);

 private:
  struct Entry {
    std::vector<Operation> operations;
    Owned<CUgraphExec> graph;
  };

  std::optional<Fault> instantiate(Entry& entry);
  std::optional<Fault> enqueue(const std::vector<Operation>& operations);

  const Context& context_;
  std::unique_ptr<Code> code_;
  std::list<Entry> entries_;
  int64_t frees_ = 0;
};

}  // namespace stoker::cuda
