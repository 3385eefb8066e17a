// The probes that take the place of instructions which use memory.
#pragma once

#include "check/probes/shadow_registers.h"

namespace drywarp::check {

// For ld, ldu, st, atom and red.
ptx::Instruction make_transfer_probe(const ptx::Instruction& instruction, SiteId site, const Site& info,
                                     const ShadowRegisters& shadows);

// Asynchronous copies and stores, matrix loads and stores, and mbarriers. Their results have no taints.
bool is_bulk_access(const ptx::Instruction& instruction);
ptx::Instruction make_bulk_probe(const ptx::Instruction& instruction, SiteId site);

}  // namespace drywarp::check
