// Gives a taint register to each register that can hold an unwritten value, and writes the PTX that keeps it.
#pragma once

#include "check/probes/probe.h"

namespace drywarp::check {

class ShadowRegisters {
 public:
  // What it writes goes to `out`. If not `enabled`, no register has a shadow.
  ShadowRegisters(ptx::Code& code, Sites& sites, std::vector<ptx::Instruction>& out, bool enabled);

  // The immediate 0, or a sink, where there is none.
  ptx::Operand of_source(const ptx::Operand& source) const;
  ptx::Operand of_result(const ptx::Operand& result) const;

  // Taints the registers that the function may read before it writes them.
  void begin_function();
  // Reports the lanes in which `source` is tainted when they come to `user`, whatever its guard.
  void require_written(const ptx::Operand& source, const ptx::Instruction& user, ptx::BasicBlockId block, Use use);
  // Writes an instruction that takes nothing from memory or from other lanes, with the code for its results' taints.
  void add(ptx::Instruction instruction);
  // Writes only that code.
  void propagate(const ptx::Instruction& instruction);

 private:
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
};

}  // namespace drywarp::check
