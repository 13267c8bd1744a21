#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stoker {

struct ProposedKernel {
  std::string text;  // meant as a kernel file; it may not parse
  std::string idea;  // the reply's first line of prose, cut short; may be empty
};

// The kernel file that a model's reply ends on, past its thinking and its drafts. Nothing if it holds none,
// or if the last one is unfinished.
std::optional<ProposedKernel> find_kernel(std::string_view reply);

}  // namespace stoker
