#pragma once

// A kernel file's code, made ready to stand in a namespace. NVRTC and the tuned file both get it this way,
// so that what ships is what was checked.

#include <optional>
#include <string>
#include <vector>

#include "kernel/kernel_file.h"
#include "kernel/tokens.h"

namespace stoker {

struct Include {
  std::string header;  // "cooperative_groups.h"
  int line = 0;        // in the kernel file
};

struct DeviceCode {
  std::vector<Include> includes;  // each once: the code's own, then those that stand in for its `std::`
  std::string preamble;           // opens the namespace's contents: type aliases and constants
  std::string body;               // the code without its includes and `extern "C"`, line for line
  std::string epilogue;           // undefines the code's macros
};

// Code that no compiler is given. To a check it is a compile error.
class RefusedCode : public UserError {
 public:
  explicit RefusedCode(const UserError& error) : UserError(error) {}
};

// Throws RefusedCode if the code asks which compiler builds it, or includes a file by its path.
DeviceCode prepare_device_code(const KernelFile& file, const Constants& constants);

// Compilers disagree on whether a backslash with spaces after it continues the line. Here it does.
std::string with_clean_splices(std::string_view code);

// Whether NVRTC lacks this header, and the prelude stands in for it.
bool is_host_header(const std::string& header);

// Whether one block could be waiting for another through global memory. It errs towards yes.
bool may_wait_for_other_blocks(const KernelFile& file);

// 90 for "sm_90a". Throws UserError.
int capability_of(const std::string& arch);

// The header named by the `#include` that starts at that token, if one does. Takes no comments.
std::optional<std::string> included_header(const std::vector<Token>& tokens, size_t start);

// A C++ expression of that value, an `int` where it fits.
std::string integer_literal(int64_t value);

}  // namespace stoker
