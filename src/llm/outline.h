#pragma once

// The top-level structure of a kernel file's code.

#include <string>
#include <string_view>

namespace stoker {

// The file with the longer bodies of its helpers left out. Its plan and its __global__ functions stay whole.
std::string outline_of(std::string_view kernel);

// The file with its host functions blanked: `main`, and those that launch kernels or call the runtime or
// PyTorch. Lines keep their numbers.
std::string without_host_code(std::string kernel);

}  // namespace stoker
