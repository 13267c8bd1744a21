#pragma once

#include "device/emulator/ptx/lexer.h"
#include "device/emulator/ptx/syntax.h"

namespace stoker::ptx {

// For scopes and for operands. Compilers nest three or four deep.
inline constexpr int kMaxNesting = 100;

Operand parse_operand(Lexer& lexer);

// A literal between 0 and `limit`.
int64_t parse_count(Lexer& lexer, int64_t limit);

}  // namespace stoker::ptx
