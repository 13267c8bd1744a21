#pragma once

#include <string>

namespace stoker {

// How many compute processes use the GPU of that UUID besides this one, which must be using it. 0 where
// NVIDIA's management library is missing or does not say, as in some containers.
int count_other_programs(const std::string& uuid);

}  // namespace stoker
