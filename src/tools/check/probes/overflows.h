// Finds the arithmetic that makes a NaN or an infinity from finite operands.
#pragma once

#include "check/probes/probe.h"

namespace drywarp::check {

bool may_overflow(const ptx::Instruction& instruction);

// The probe that takes the place of such an instruction, once `taint` is that of its sources.
ptx::Instruction make_overflow_probe(const ptx::Instruction& instruction, SiteId site, const ptx::Operand& taint);

}  // namespace drywarp::check
