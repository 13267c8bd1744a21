#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {

void decode_instruction(Decoder& decoder) {
  // Approximations come before the exact forms of the same opcodes, and floats before integers.
  for (const auto decode :
       {decode_approximate, decode_float, decode_integer, decode_bits, decode_comparison, decode_conversion,
        decode_memory, decode_atomic, decode_warp_level, decode_barrier, decode_copy})
    if (decode(decoder)) return;
  decoder.unsupported();
}

}  // namespace stoker::emulator
