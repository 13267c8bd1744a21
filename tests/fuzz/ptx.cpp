#include "device/emulator/kernel_fault.h"
#include "device/emulator/ptx/syntax.h"
#include "fuzz/targets.h"

namespace stoker {

bool fuzz_ptx(std::string_view bytes) {
  try {
    ptx::parse(bytes);
    return true;
  } catch (const emulator::KernelFault&) {
    return false;
  }
}

}  // namespace stoker
