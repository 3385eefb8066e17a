// What the card's assembler is likely to make of PTX. A card counts and runs machine code, which we do not read.
#pragma once

#include <optional>
#include <vector>

#include "isa/description.h"
#include "profile/card.h"
#include "profile/count/register_facts.h"
#include "profile/counters.h"

namespace drywarp::profile {

// Of a thread's registers, those that hold addresses, counters and the like.
inline constexpr uint32_t reserved_registers = 8;

struct MachineCost {
  float instructions = 1;
  Pipe pipe = Pipe::any;
  float in_pipe = 1;  // of the instructions; for the tensor cores, in tensor steps
  float flops = 0;    // for each lane
  std::optional<Counter> operation;
};

MachineCost machine_cost(const ptx::Instruction& instruction, const FunctionFacts& facts);

// ld.global.nc shares the proxy, but not the unit.
inline bool is_texture(const isa::Access& access) {
  return access.ordering.proxy == isa::Proxy::texture && access.footprint != nullptr;
}

// The uniform branches that an instruction has where the assembler does not optimize.
unsigned branches_within(const ptx::Instruction& instruction);

// For each block that becomes predicated instructions, the block whose branch they replace.
std::vector<std::optional<ptx::BasicBlockId>> find_predicated_blocks(const ptx::Code& code, const FunctionFacts& facts);

// The bytes that a load, store or atomic moves for each lane.
unsigned access_width(const ptx::Instruction& instruction);

// Neighbouring accesses to shared memory become one wide one where its alignment can be proved. For each instruction:
// the width of the access that it stands for, 0 if another has taken it in, or nothing if it stays as it is.
std::vector<std::optional<unsigned>> join_shared_accesses(const ptx::Code& code, const FunctionFacts& facts);

struct Piece {
  unsigned offset = 0;
  unsigned width = 0;
};

// A vector load of which no more than half is used becomes narrower ones. Any other load or store stays whole.
std::vector<Piece> pieces_of(const ptx::Instruction& access, const FunctionFacts& facts);

// Whether an atomic's lanes are combined in registers first, so that only one of them goes to memory.
bool is_aggregated(const ptx::Instruction& atomic, const FunctionFacts& facts);

}  // namespace drywarp::profile
