// The probes that take the place of instructions which use memory.
#pragma once

#include "check/probes/shadow_registers.h"

namespace drywarp::check {

// For an instruction whose description has a transfer.
ptx::Instruction make_transfer_probe(const ptx::Instruction& instruction, const isa::Access& transfer, SiteId site,
                                     const Site& info, const ShadowRegisters& shadows);

// For all others, and for matrix instructions. It keeps the taints of their data, but not of addresses and sizes.
ptx::Instruction make_footprint_probe(const ptx::Instruction& instruction, SiteId site, const ShadowRegisters& shadows);
bool is_data_source(const ptx::Instruction& instruction, const isa::Definition& definition, size_t index);

// Of all lanes, from one of an operation's sources.
void find_generic_addresses(const isa::Operation& subject, const isa::Warp& warp, size_t source, ptx::Space space,
                            isa::Lanes<uint64_t>& addresses);

}  // namespace drywarp::check
