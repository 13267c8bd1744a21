#pragma once

// A simulated kernel's constants say how it behaves, in the compiler and on the device.
// bench/overnight/rig.py writes them.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

#include "base/random.h"

namespace stoker::simulated {

// 0 if the code declares no such constant.
inline int64_t constant(const std::string& code, const std::string& name) {
  const std::string declaration = "constexpr int " + name + " = ";
  const size_t at = code.find(declaration);
  return at == std::string::npos ? 0 : std::strtoll(code.c_str() + at + declaration.size(), nullptr, 10);
}

// Whether the code is among the one in N that have this fault, N being the constant of that name.
inline bool has_fault(const std::string& code, const std::string& name) {
  const auto one_in = static_cast<uint64_t>(constant(code, name));
  const std::hash<std::string> hash;
  return one_in > 0 && constant(code, "A") > 0 && scramble(hash(code) ^ hash(name)) % one_in == 0;
}

}  // namespace stoker::simulated
