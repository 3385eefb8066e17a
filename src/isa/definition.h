// Finds the one definition of an instruction, which both engines run.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "isa/description.h"

namespace drywarp::isa {

// The lanes that must have arrived, or exited, before an instruction runs. The machine sees to it: a handler is called
// with every live lane that its active lanes name.
enum class Convergence : uint8_t {
  none,
  member_mask,  // those in each lane's last source
  whole_warp,
};

// Compiled code leaves out an instruction that has this handler.
void do_nothing(const Operation& operation, Warp& warp, Mask active);

struct Definition {
  Handler run = nullptr;
  // The machine refuses an instruction whose operands are not these, and encodes immediates by them. A decimal
  // floating-point literal is an f32 in a word and an f64 in a double word.
  std::vector<ptx::Storage> results;
  std::vector<ptx::Storage> sources;
  uint64_t options = 0;
  Convergence convergence = Convergence::none;
  Description description;              // every family gives one, unless its opcodes have no effects
  Handler body = nullptr;               // where `run` only decides when, or between which fences, this one runs
  std::shared_ptr<const void> details;  // what `options` has no room for; see details_of
  Handler deferred = nullptr;           // may take the place of `run`; see DeferredAtomics
};

template <class Details>
const Details& details_of(const Operation& operation) {
  return *static_cast<const Details*>(operation.definition->details.get());
}

// An instruction that a layer above has made brings its own definition.
struct OwnDefinition : ptx::Attachment {
  Definition definition;
};

// Nothing where the instruction, or any one of its modifiers, is not supported.
std::optional<Definition> define(const ptx::Instruction& instruction);

// Unit::undescribed where the instruction is malformed or not supported.
Description describe(const ptx::Instruction& instruction);

}  // namespace drywarp::isa
