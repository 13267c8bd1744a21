#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stoker {

struct Reading {
  std::optional<std::string> kernel;  // meant as a kernel file; it may not parse
  std::string idea;                   // the reply's own summary, cut short; may be empty
  std::string problem;                // why there is no kernel
  bool is_edit = false;
  bool unfinished = false;  // the reply ends in the middle of its thinking or its code
};

// The kernel file that a model's reply ends on, past its thinking and its drafts. Edits apply to `shown`, or
// to a whole file that comes before them in the reply.
Reading read_reply(std::string_view reply, const std::string& shown);

}  // namespace stoker
