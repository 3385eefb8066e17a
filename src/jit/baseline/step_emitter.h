// Emits one instruction that is not control: inline where one of the lowerings below knows it, and else as a call of
// its definition.
#pragma once

#include "jit/baseline/operands.h"

namespace drywarp::jit::baseline {

class StepEmitter {
 public:
  StepEmitter(Assembler& assembler, Operands& operands, const Plan& plan, BasicBlockId block, uint32_t step);

  void emit();

  Assembler& assembler() const { return a_; }
  Operands& operands() const { return operands_; }
  const Plan& plan() const { return plan_; }
  uint32_t step() const { return step_; }
  const ptx::Instruction& instruction() const { return instruction_; }
  const isa::Definition& definition() const { return definition_; }
  const Reg32& active() const { return instruction_.guard ? guarded_lanes : lanes; }
  bool has_all_lanes() const { return !instruction_.guard && plan_.divergence().has_all_lanes(block_); }
  // The mask to write a result under, or null if its other lanes do not matter.
  const Reg32* mask_for(const ptx::Operand& result) const;

  // Where a lowering goes with a hard case, before it has written anything. The definition then does it all.
  Label& by_definition();
  void require_all_lanes();

 private:
  bool lower();
  void call_definition();
  void spill(const ptx::Operand& result, ptx::Storage storage, const Reg32& computed);

  Assembler& a_;
  Operands& operands_;
  const Plan& plan_;
  BasicBlockId block_;
  uint32_t step_;
  const ptx::Instruction& instruction_;
  isa::Definition definition_;
  Label* by_definition_ = nullptr;
  Label* end_ = nullptr;
};

// The lanes of the running block that pass a guard.
void load_guarded_lanes(Assembler& a, Operands& operands, const Reg32& target, const ptx::Guard& guard);

// Each is false for a form that it does not know, and has then emitted nothing that matters.
bool lower_access(StepEmitter& step);
bool lower_arithmetic(StepEmitter& step);
bool lower_predicate_logic(StepEmitter& step);
bool lower_shuffle(StepEmitter& step);
bool lower_special(StepEmitter& step);
bool lower_vote(StepEmitter& step);

}  // namespace drywarp::jit::baseline
