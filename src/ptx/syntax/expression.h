// Constant expressions, such as the `4*8` or `(1 << 5) | 1` of inline assembly.
#pragma once

#include "ptx/syntax/lexer.h"

namespace drywarp::ptx {

bool at_constant(const Lexer& lexer);

// A floating-point literal with its sign, or an integer expression with C's arithmetic and bitwise operators.
Operand parse_constant(Lexer& lexer);

// What follows a name in `name+8` or `name-2*4`; 0 if nothing does.
int64_t parse_offset(Lexer& lexer);

}  // namespace drywarp::ptx
