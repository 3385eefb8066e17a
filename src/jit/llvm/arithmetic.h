// The instructions without side effects that are common enough to inline. Tests hold each against its definition.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

struct Computed {
  Values results;
  llvm::Value* doubtful = nullptr;  // if not null, flags where only the definition gives the right bits
};

// The sources are all scalars or all vectors, of i1, i32 or i64, and so are the results.
// Nothing where the instruction is left to its definition.
std::optional<Computed> compute_integer(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources);
std::optional<Computed> compute_floating(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources);
std::optional<Computed> compute_approximation(WarpBuilder& ir, const ptx::Instruction& instruction,
                                              const Values& sources);
std::optional<Computed> compute_half(WarpBuilder& ir, const ptx::Instruction& instruction, const Values& sources);

inline bool has_modifiers(const ptx::Instruction& instruction, std::initializer_list<ptx::Modifier> modifiers) {
  return std::ranges::equal(instruction.modifiers, modifiers);
}

}  // namespace drywarp::jit
