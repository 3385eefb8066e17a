// The instructions that report to a cluster's Tally.
#pragma once

#include "isa/description.h"
#include "ptx/ir/instruction.h"

namespace drywarp::profile {

struct Site;

// To go before the instruction that ends a segment.
ptx::Instruction probe_segment(const ptx::Instruction& terminator, uint32_t segment);

// To go before an instruction of which `lanes` use the address. A generic address takes three
// sites: global, shared and local.
ptx::Instruction probe_access(const ptx::Instruction& subject, const ptx::Operand& address, ptx::Space space,
                              uint32_t site, const Site& mapped, isa::Mask lanes);

// The same for an access with a footprint, which takes three sites too. Its pieces of `width` bytes make up requests of
// 32: in order, or for a fragment four from each of eight rows.
ptx::Instruction probe_footprint(const ptx::Instruction& subject, const isa::Access& access, uint32_t site,
                                 unsigned width, bool is_fragment);

// The same for a unit that moves shared memory without conflicts, and takes one site. With `is_fixed` it always moves
// as much.
ptx::Instruction probe_volume(const ptx::Instruction& subject, const isa::Access& access, uint32_t site, bool is_fixed);

// To go before an instruction that signals an mbarrier, or after one that tests it.
ptx::Instruction probe_mbarrier(const ptx::Instruction& subject, const isa::Access& access, uint32_t step);

// To go before an arrival at a barrier that does not wait.
ptx::Instruction probe_arrival(const ptx::Instruction& subject, uint32_t step);

}  // namespace drywarp::profile
