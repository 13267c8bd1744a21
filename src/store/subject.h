#pragma once

#include <optional>
#include <string>

namespace stoker {

// What a run is about. Its results mean nothing for another subject.
struct RunSubject {
  std::string op;
  std::string dims;   // as messages show them: "M=64, N=128"
  std::string graph;  // the traced graph's JSON
  std::string spec;   // the spec's text, which may change as long as the graph does not
};

// Why a run that `began` with one subject cannot go on with the `present` one; nothing if it can.
std::optional<std::string> find_change(const RunSubject& began, const RunSubject& present);

}  // namespace stoker
