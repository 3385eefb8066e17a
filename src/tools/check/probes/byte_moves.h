// Taints through the instructions with which compilers pack and unpack structs, byte by byte.
#pragma once

#include "check/probes/probe.h"

namespace drywarp::check {

bool moves_bytes(const ptx::Instruction& instruction);

// The probe that goes before such an instruction. The extras are the taints of its sources and of its results.
ptx::Instruction make_byte_move(const ptx::Instruction& instruction, const ptx::Body& body, const Extras& sources,
                                const Extras& results);

}  // namespace drywarp::check
