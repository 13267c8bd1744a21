#include <cstdint>

#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  stoker::STOKER_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
