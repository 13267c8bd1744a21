#pragma once

#include <map>
#include <string>
#include <vector>

#include "lower/stage.h"

namespace stoker::lowering {

// Where the intermediate arrays lie. Arrays that are never needed at the same time share a slot.
struct Workspace {
  struct Place {
    Array array;
    std::string offset;                      // a constant's name
    std::vector<std::string> earlier_bytes;  // formulas whose sum is the offset
  };

  std::map<std::string, Place> places;  // by the array's name
  std::string scratch_offset;           // after the slots; each stage may use what lies there
  std::string constants;                // the offsets' definitions
  std::string bytes;                    // a formula; empty if no stage needs any
};

Workspace lay_out_workspace(const Context& context, const std::vector<Stage>& stages);

}  // namespace stoker::lowering
