#pragma once

#include "device/emulator/order/knowledge.h"

namespace stoker::emulator {

// The state of an mbarrier, which is kept beside the eight bytes that stand for it.
struct Mbarrier {
  Actor actor = 0;      // in whose name its copies write
  uint32_t copies = 0;  // that actor's clock
  int64_t expected = 0;
  int64_t pending = 0;
  int64_t pending_bytes = 0;
  uint64_t phase = 0;
  Pool pool;
  Knowledge completed;  // all that earlier phases brought

  void advance_if_complete() {
    if (pending != 0 || pending_bytes != 0) return;
    ++phase;
    pending = expected;
    completed = pool.total();
  }
};

}  // namespace stoker::emulator
