#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "spec/python.h"

namespace stoker {

// Runs the function of an untraced spec in a child Python, which is started when it is first needed.
class FunctionProcess {
 public:
  // Throws as require_size_for_numpy does. The graph must outlive it.
  explicit FunctionProcess(const Graph& graph);

  // Why the function has no result on some inputs: it raised an exception, or did not end. Starts
  // "file:line: ".
  struct Refusal {
    std::string cause;
  };

  // Each input is an array of float64, or of int64 for integers and bools. Each output is an array of pairs:
  // such a value, and the variance of the error allowed in it. The time taken on standard inputs sets the
  // deadline for the others.
  std::variant<Message, Refusal> run(Message inputs, uint64_t seed, bool is_standard);

 private:
  const Graph& graph_;
  Untraced function_;
  int64_t seconds_;
  std::unique_ptr<TracerFolder> folder_;
  std::unique_ptr<ChildProcess> process_;
};

// Throws UserError if the tensors are too large for NumPy to be their reference.
void require_size_for_numpy(const Graph& graph);

}  // namespace stoker
