// Constant expressions, such as the `4*8` or `(1 << 5) | 1` of inline assembly.
#pragma once

#include "ptx/syntax/lexer.h"

namespace drywarp::ptx {

bool at_constant(const Lexer& lexer);

// An immediate: an integer, or a floating-point number.
Operand parse_constant(Lexer& lexer);

// A count of bytes, or of elements of `scale` bytes, in bytes.
int64_t parse_integer(Lexer& lexer, int64_t scale = 1);

// What follows a name in `name+8` or `name-2*4`; 0 if nothing does.
int64_t parse_offset(Lexer& lexer, int64_t scale = 1);

}  // namespace drywarp::ptx
