// Finds the uses of a wgmma's registers that may lack a wait after it, or a fence before it.
#pragma once

#include <map>
#include <set>

#include "ptx/ir/control_flow.h"

namespace drywarp::check {

// For each such instruction, the wgmmas from which some path leads to it without a wait that covers them. All are named
// by their indices.
using EarlyUses = std::map<uint32_t, std::set<uint32_t>>;
EarlyUses find_early_accumulator_uses(const ptx::Code& code);

bool is_product_fence(const ptx::Instruction& instruction);
// The wgmmas to which some path without a wgmma.fence leads from another instruction that uses their registers.
std::set<uint32_t> find_unfenced_products(const ptx::Code& code);

}  // namespace drywarp::check
