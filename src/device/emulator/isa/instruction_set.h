#pragma once

#include "device/emulator/code/decoder.h"

namespace stoker::emulator {

// Fills in the decoder's op, or throws KernelFault (unsupported).
void decode_instruction(Decoder& decoder);

// Each takes the instructions of its family, and returns false for any other opcode.
bool decode_integer(Decoder& decoder);
bool decode_bits(Decoder& decoder);
bool decode_video(Decoder& decoder);
bool decode_float(Decoder& decoder);
bool decode_approximate(Decoder& decoder);
bool decode_comparison(Decoder& decoder);
bool decode_conversion(Decoder& decoder);
bool decode_memory(Decoder& decoder);
bool decode_atomic(Decoder& decoder);
bool decode_warp_level(Decoder& decoder);
bool decode_barrier(Decoder& decoder);
bool decode_copy(Decoder& decoder);
bool decode_bulk_copy(Decoder& decoder);
bool decode_mbarrier(Decoder& decoder);
bool decode_matrix(Decoder& decoder);
bool decode_wgmma(Decoder& decoder);

}  // namespace stoker::emulator
