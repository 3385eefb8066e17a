// One instruction on its way into LLVM: its operands, its lanes, and the way back to its definition.
#pragma once

#include <map>

#include "jit/llvm/registers.h"

namespace drywarp::jit {

using Results = llvm::SmallVector<Value, 2>;

// What the earlier accesses of a group have left for the later ones, by the group's first step. See
// jit/plan/access_groups.h.
using GroupValues = std::map<uint32_t, Values>;

// Inline code takes the common case, and the instruction's definition every other: a lowering states what it needs with
// `require` before it does anything that can be seen.
class StepBuilder {
 public:
  // Given `retry`, the uncommon cases go there and not to the definition, which leaves the common one undisturbed.
  StepBuilder(WarpBuilder& builder, Registers& registers, const Plan& plan, uint32_t step, llvm::Value* lanes,
              llvm::BasicBlock* retry, GroupValues& groups);

  // Emits the instruction, and writes its results. `block` is the one that holds it.
  void emit(BasicBlockId block);

  WarpBuilder& ir() const { return ir_; }
  Registers& registers() const { return registers_; }
  const Plan& plan() const { return plan_; }
  const ptx::Instruction& instruction() const { return instruction_; }
  uint32_t step() const { return step_; }
  llvm::Value* lanes() const { return lanes_; }
  const LaneShape& result_shape() const { return shape_; }
  const Value& source(size_t index) const { return sources_[index]; }

  GroupValues& groups() const { return groups_; }

  void require(llvm::Value* condition);
  // Joins the current block with a side branch, whose code and results `other` makes.
  Results merge(Results usual, llvm::BasicBlock* other_start, llvm::function_ref<Results()> other);

 private:
  enum class Odds : uint8_t { usual, rare };

  std::optional<Results> lower();
  std::optional<Results> compute();
  Results call_definition(Odds odds);

  WarpBuilder& ir_;
  Registers& registers_;
  const Plan& plan_;
  uint32_t step_;
  const ptx::Instruction& instruction_;
  isa::Definition definition_;
  LaneShape shape_;
  llvm::Value* lanes_;
  llvm::BasicBlock* retry_;
  GroupValues& groups_;
  llvm::SmallVector<Value, 4> sources_;
  llvm::BasicBlock* fallback_ = nullptr;
};

// Results beyond the instruction's own go to its group, and are zero where the definition has run.
// Each gives nothing, and has then emitted nothing that matters, where the definition is to do all the work.
std::optional<Results> lower_access(StepBuilder& step);
std::optional<Results> lower_comparison(StepBuilder& step);
std::optional<Results> lower_division(StepBuilder& step);
std::optional<Results> lower_predicate_logic(StepBuilder& step);
std::optional<Results> lower_probe(StepBuilder& step);
std::optional<Results> lower_special(StepBuilder& step);
std::optional<Results> lower_shuffle(StepBuilder& step);
std::optional<Results> lower_reduction(StepBuilder& step);
std::optional<Results> lower_vote(StepBuilder& step);

// Whether it is a probe with a guard that its subject lacks, which an observer adds to single out a rare case.
bool is_rare_probe(const ptx::Instruction& instruction);

}  // namespace drywarp::jit
