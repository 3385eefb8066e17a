// Finds the one definition of an instruction, which both engines run.
#pragma once

#include <optional>
#include <vector>

#include "isa/operation.h"

namespace drywarp::isa {

// The lanes that must have arrived, or exited, before an instruction runs. The machine sees to it: a handler is called
// with every live lane that its active lanes name.
enum class Convergence : uint8_t {
  none,
  member_mask,  // those in each lane's last source
  whole_warp,
};

struct Definition {
  Handler run = nullptr;
  // The machine refuses an instruction whose operands are not these, and encodes immediates by them. A decimal
  // floating-point literal is an f32 in a word and an f64 in a double word.
  std::vector<ptx::Storage> results;
  std::vector<ptx::Storage> sources;
  uint64_t options = 0;
  Convergence convergence = Convergence::none;
};

// Nothing where the instruction, or any one of its modifiers, is not supported. Control instructions have no
// definition: the machine carries them out.
std::optional<Definition> define(const ptx::Instruction& instruction);

}  // namespace drywarp::isa
