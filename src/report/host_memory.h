#pragma once

#include <cstdint>

namespace stoker {

// The sum of the peak resident memory of this process and of each child that is alive. Shared libraries count
// once for each, so it errs on the high side. 0 where /proc does not say.
int64_t family_memory_bytes();

}  // namespace stoker
