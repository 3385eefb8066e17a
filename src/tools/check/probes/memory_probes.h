// The probes that take the place of instructions which use memory.
#pragma once

#include "check/probes/shadow_registers.h"

namespace drywarp::check {

// For an instruction whose description has a transfer.
ptx::Instruction make_transfer_probe(const ptx::Instruction& instruction, const isa::Access& transfer, SiteId site,
                                     const Site& info, const ShadowRegisters& shadows);

// For all others. Their results have no taints.
ptx::Instruction make_footprint_probe(const ptx::Instruction& instruction, SiteId site);

}  // namespace drywarp::check
