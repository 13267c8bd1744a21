#pragma once

// What the tests of scripted/main.cpp share.

#include <fmt/core.h>

#include <string>

#include "base/files.h"
#include "worker/evaluator.h"

namespace stoker {

inline Path scripted_worker() { return executable_path().parent_path() / "scripted_worker"; }

inline std::string graph_json(const std::string& name, int64_t elements = 4) {
  return fmt::format(
      R"({{"name": "{}", "dims": [], "inputs": [{{"name": "x", "dtype": "f32", "shape": [{}]}}],
          "outputs": [], "nodes": []}})",
      name, elements);
}

inline Program program(const std::string& word) { return {.binary = {.image = word}}; }

inline Verdict check(Evaluator& evaluator, const std::string& word) {
  return evaluator.check(program(word), Depth::Screen, 0);
}

}  // namespace stoker
