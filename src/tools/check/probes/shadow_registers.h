// Gives a taint register to each register that can hold an unwritten value, and writes the PTX that keeps it.
#pragma once

#include <set>

#include "check/probes/probe.h"
#include "ptx/analysis/liveness.h"

namespace drywarp::check {

// Whether its results take their taints from other lanes, by a TaintTrial.
bool moves_matrix_values(const ptx::Instruction& instruction, const isa::Description& description);

class ShadowRegisters {
 public:
  // What it writes goes to `out`. No register has a shadow unless the options want a kind that needs one.
  ShadowRegisters(ptx::Code& code, Sites& sites, std::vector<ptx::Instruction>& out, const Options& options,
                  const std::set<uint32_t>& overflows);

  // The immediate 0, or a sink, where there is none.
  ptx::Operand of_source(const ptx::Operand& source) const;
  ptx::Operand of_result(const ptx::Operand& result) const;

  // Taints the registers that the function may read before it writes them.
  void begin_function();
  void begin_block(ptx::BasicBlockId block, const ptx::Instruction& first);
  // A branch whose arms only compute is a choice between values, and taints them. Any other guard must be written.
  void check_guard(const ptx::Instruction& instruction, ptx::BasicBlockId block);
  // Reports the lanes in which `source` is tainted when they come to `user`, and `guard` holds.
  void require_written(const ptx::Operand& source, const ptx::Instruction& user, ptx::BasicBlockId block, Use use,
                       ptx::Guard guard = {});
  // Writes an instruction that takes nothing from memory or from other lanes, with the code for its results' taints.
  void add(ptx::Instruction instruction);
  // Writes only that code.
  void propagate(const ptx::Instruction& instruction);

 private:
  // Where the arms of such branches meet.
  struct Join {
    ptx::Operand condition;  // the taint of those that a lane has taken
    std::set<ptx::Register> results;
  };

  void add_detour(ptx::BasicBlockId branch, const ptx::Liveness& liveness, std::vector<ptx::Register>& tainted);
  void add_where_tainted(const ptx::Operand& taint, ptx::Instruction probe);
  void assign(const ptx::Instruction& beside, const ptx::Operand& result, const ptx::Operand& taint);
  ptx::Operand emit(const ptx::Instruction& beside, ptx::Opcode opcode, std::vector<ptx::Operand> sources);
  ptx::Operand greater(const ptx::Instruction& beside, const ptx::Operand& a, const ptx::Operand& b);
  ptx::Operand computed_from(const ptx::Instruction& beside, std::span<const ptx::Operand> sources);
  ptx::Operand taint_of_results(const ptx::Instruction& instruction);

  ptx::Code& code_;
  Sites& sites_;
  std::vector<ptx::Instruction>& out_;
  std::vector<ptx::Register> unset_;
  std::vector<std::optional<ptx::Register>> shadows_;
  std::map<ptx::BasicBlockId, Join> joins_;
  std::map<ptx::BasicBlockId, ptx::BasicBlockId> join_of_branch_;
};

}  // namespace drywarp::check
