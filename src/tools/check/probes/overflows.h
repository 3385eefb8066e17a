// Finds the arithmetic that makes a NaN or an infinity from finite operands.
#pragma once

#include <set>

#include "check/probes/probe.h"

namespace drywarp::check {

// The indices of the instructions that may.
std::set<uint32_t> find_overflows(const ptx::Body& body);

// The probe that takes the place of such an instruction, once `taint` is that of its sources.
ptx::Instruction make_overflow_probe(const ptx::Instruction& instruction, SiteId site, const ptx::Operand& taint);

}  // namespace drywarp::check
