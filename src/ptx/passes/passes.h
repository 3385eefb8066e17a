// The rewrites between the parser and the engines, in the order in which they run. Each has a file of its own.
#pragma once

#include <functional>
#include <optional>

#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

// The address of a variable in its own state space, or of a function.
struct SymbolAddress {
  Space space = Space::global;
  std::optional<Special> base;  // for those that only a launch knows
  uint64_t offset = 0;
};

// Makes each sleep of a microsecond or more take its time.
void time_sleeps(Body& body);

// Makes each griddepcontrol.wait a loop that tests whether the primary launch has ended.
void await_primary(Body& body);
inline bool is_grid_wait(const Instruction& instruction) {
  return instruction.opcode == Opcode::griddepcontrol && instruction.has(Modifier::wait);
}

// Turns the `.param` variables that inlining has left without a call into registers.
void promote_parameters(Code& code, const Function& function);

// Leaves unused bytes around each variable in local memory. For a checker, and not in an ordinary run.
void spread_local_variables(Code& code, const Function& function, uint32_t least_gap);

// Replaces each symbol, except in calls, by an immediate or a register. The parameters of calls and of device functions
// become local memory, which leaves Space::param to the kernel's own.
void resolve_symbols(Code& code, bool is_kernel, const std::function<SymbolAddress(const Operand&)>& address_of);

// Adds the conversions that PTX leaves implicit: between 64-bit registers and the narrower types of ld, st and cvt,
// between an address's register and the width of its state space, and in arithmetic of mixed precision.
void match_widths(Code& code);

// On a card the address of a shared variable has its block's rank in the top byte, and kernels for pairs of blocks
// reach the other one by clearing a bit of it. Only they get such addresses here. This clears the byte for each access
// to the block's own memory, after match_widths.
void mask_shared_addresses(Code& code);

// Puts the immediate in the place of each register that only ever holds it, and removes what is then unused.
void propagate_constants(Code& code);

// Does to .approx instructions what the card's assembler does. A division becomes a product with a reciprocal, and so
// may be fused with a sum. With `folds`, a function of a literal becomes a literal.
void expand_approximations(Code& code, bool folds);

// Rounds a product and a sum once where the card's assembler does.
void fuse_multiply_add(Code& code);

// Bounds the length of a basic block, and with it the size of the pieces in which a function is compiled.
void split_long_blocks(Code& code);

// Removes each `mov` whose register holds that value already. Compilers leave one in each arm of a branch, and a write
// by only some lanes would hide that the value is the same in all.
void drop_repeated_copies(Code& code);

// Makes an atom whose result nothing reads write it to `_`, which lets its definition do less.
void drop_unread_results(Code& code);

// Starts each register that may be read before it is written at zero, so that both engines agree on it.
void zero_unwritten_registers(Code& code);

// For a body whose control flow is not built yet.
inline void append_branch(Body& body, const Instruction& origin, Guard guard, uint32_t label) {
  body.instructions.push_back(origin.companion(Opcode::bra, {}, {}, {}));
  body.instructions.back().guard = guard;
  body.instructions.back().targets = {label};
}

// Calls `rewrite(instruction, out)` for each instruction, which appends what takes its place to `out`.
template <class Rewrite>
void rewrite_instructions(Code& code, Rewrite rewrite) {
  std::vector<Instruction> out;
  out.reserve(code.body.instructions.size());
  for (BasicBlock& block : code.blocks) {
    const auto first = uint32_t(out.size());
    for (uint32_t at = block.first; at < block.end; ++at) rewrite(std::move(code.body.instructions[at]), out);
    block.first = first;
    block.end = uint32_t(out.size());
  }
  code.body.instructions = std::move(out);
}

}  // namespace drywarp::ptx
