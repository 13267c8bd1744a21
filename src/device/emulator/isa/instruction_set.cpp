#include "device/emulator/isa/instruction_set.h"

namespace stoker::emulator {

void decode_instruction(Decoder& decoder) {
  // Where families share an opcode, the more particular comes first.
  for (const auto decode :
       {decode_approximate, decode_float, decode_integer, decode_bits, decode_video, decode_comparison,
        decode_conversion, decode_bulk_copy, decode_memory, decode_atomic, decode_warp_level, decode_barrier,
        decode_copy, decode_mbarrier, decode_matrix, decode_wgmma})
    if (decode(decoder)) return;
  decoder.unsupported();
}

}  // namespace stoker::emulator
