#pragma once

// Specs for tests. Link stoker_test_judge.

#include <vector>

#include "spec/trace.h"

namespace stoker {

// Traces a spec given as text, to which `import numpy as np` is added.
Graph trace_text(std::string_view python, const Constants& dims = {});

Graph trace_file(const Path& path, const Constants& dims = {});

// The specs of tests/data/suite, each at small odd dims.
std::vector<SpecRequest> small_suite();

// Writes seeded random specs into the folder.
std::vector<SpecRequest> random_specs(int seed, int count, const Path& folder);

}  // namespace stoker
