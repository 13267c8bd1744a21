#pragma once

#include "graph/graph.h"

namespace stoker {

// The least that any kernel for a graph must do.
struct Work {
  double bytes = 0;              // each input element that is needed read once, each output written once
  double matrix_operations = 0;  // in contractions; a multiply-add is two
  double other_operations = 0;
  DType matrix_type = DType::F32;  // the narrowest type in which contraction operands may be held
  bool tf32 = false;               // tensor cores may take f32 operands
};

Work count_work(const Graph& graph);

}  // namespace stoker
