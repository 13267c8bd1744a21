#pragma once

#include <vector>

#include "spec/trace.h"

namespace stoker {

// One row-major array for each tensor. Integers and bools are held as doubles too, so are exact up to 2^53.
using FlatTensors = std::vector<std::vector<double>>;

// Runs the spec's function on real NumPy, with float inputs in float64. Float results are not rounded to
// their declared type. Meant for small dims: the numbers travel as text. Throws as trace_spec does.
FlatTensors numpy_answers(const Spec& spec, const FlatTensors& inputs);

}  // namespace stoker
