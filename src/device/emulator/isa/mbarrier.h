#pragma once

#include "device/emulator/code/decoder.h"
#include "device/emulator/machine/accessor.h"

namespace stoker::emulator {

// The mbarrier at a generic address. Faults if none has been initialized there.
Mbarrier& find_mbarrier(Warp& warp, const Op& op, int lane, uint64_t address);

// Work that reports to an mbarrier: its writes are made in this manner, and then it completes its bytes.
Manner begin_transaction(Mbarrier& barrier);
void complete_transaction(Warp& warp, Mbarrier& barrier, int64_t bytes);

// cp.async.mbarrier.arrive
Behavior arrive_after_copies(Decoder& decoder);

}  // namespace stoker::emulator
