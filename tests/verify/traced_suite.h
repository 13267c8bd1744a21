#pragma once

#include "support/specs.h"

namespace stoker {

inline std::vector<Spec> trace_all(const std::vector<SpecRequest>& requests) {
  std::vector<Spec> specs;
  specs.reserve(requests.size());
  for (const SpecRequest& request : requests) specs.push_back(trace_spec(request));
  return specs;
}

// Traced once, since each trace starts a Python.
inline const std::vector<Spec>& traced_suite() {
  static const std::vector<Spec> specs = trace_all(small_suite());
  return specs;
}

}  // namespace stoker
