// The operands of the video instructions, with their selectors, as in `vadd.s32.u32.s32 d.h0, a.b1, b, c`.
#pragma once

#include "ptx/syntax/operands.h"

namespace drywarp::ptx {

inline bool is_video(Opcode opcode) { return opcode >= Opcode::vabsdiff && opcode <= Opcode::vsub4; }

// A source's selector becomes a prmt ahead of the instruction. The destination's, and the signs in vmad, become
// modifiers.
void parse_video_operands(Lexer& lexer, OperandParser& parser, Instruction& video);

}  // namespace drywarp::ptx
