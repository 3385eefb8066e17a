// A card has one single-precision NaN, and the host many. Putting that right after every operation would double the
// cost of arithmetic, so code does it only where the bits of a result can be seen.
#pragma once

#include <vector>

#include "ptx/ir/module.h"

namespace drywarp::jit {

// Whether the instruction is single-precision arithmetic that treats NaNs in the usual way. Any NaN that it reads
// is as good as another, and any that it gives stands for the card's.
bool is_plain_single_arithmetic(const ptx::Instruction& instruction);

// Whether the instruction may be given the host's NaNs. `raw` is the result of the next function.
bool accepts_raw_nans(const ptx::Instruction& instruction, const std::vector<bool>& raw);

// The registers in which every NaN stands for the card's.
std::vector<bool> find_raw_nan_registers(const ptx::Body& body);

}  // namespace drywarp::jit
