#pragma once

#include <string>

#include "graph/graph.h"

namespace stoker::lowering {

// One of the types in library/combine.cuh.
struct Accumulator {
  std::string type;
  DType term = DType::F32;
  DType result = DType::F32;
  int bytes = 4;
};

// `position` is the type of a term's place, for argmax and argmin.
Accumulator accumulator_for(Combine combine, DType term, DType position = DType::I32);

}  // namespace stoker::lowering
