#include "jit/baseline/step_emitter.h"

#include "support/error.h"

namespace drywarp::jit::baseline {
namespace {

// For the hotness counter, which is to tell what optimized code would save. That calls most definitions with effects
// too, but not those of accesses and shuffles, which go lane by lane.
uint32_t price_of_call(const ptx::Instruction& instruction) {
  using enum ptx::Opcode;
  return std::ranges::count(std::array{ld, ldu, st, shfl}, instruction.opcode) != 0 ? 3 : 1;
}

}  // namespace

void load_guarded_lanes(Assembler& a, Operands& operands, const Reg32& target, const ptx::Guard& guard) {
  operands.load_mask(target, ptx::Operand::of(guard.predicate));
  guard.negated ? a.andn(target, target, lanes) : a.and_(target, lanes);
}

StepEmitter::StepEmitter(Assembler& assembler, Operands& operands, const Plan& plan, BasicBlockId block, uint32_t step)
    : a_(assembler),
      operands_(operands),
      plan_(plan),
      block_(block),
      step_(step),
      instruction_(plan.routine().code().body.instructions[step]),
      definition_(*isa::define(instruction_)) {}

void StepEmitter::emit() {
  if (instruction_.guard) {
    load_guarded_lanes(a_, operands_, guarded_lanes, instruction_.guard);
    a_.jz(*(end_ = &a_.add_label()));
  }
  if (!lower()) call_definition();
  if (end_ != nullptr) a_.L(*end_);
  if (instruction_.guard) operands_.forget_broadcasts();
  for (const ptx::Operand& result : instruction_.results) operands_.note_write(result);
}

const Reg32* StepEmitter::mask_for(const ptx::Operand& result) const {
  return instruction_.guard || plan_.divergence().must_keep_idle_lanes(block_, result.index) ? &active() : nullptr;
}

Label& StepEmitter::by_definition() {
  if (by_definition_ != nullptr) return *by_definition_;
  if (end_ == nullptr) end_ = &a_.add_label();
  by_definition_ = &a_.aside([rare = *this]() mutable {
    rare.operands_.forget_broadcasts();
    rare.call_definition();
    rare.a_.jmp(*rare.end_);
  });
  return *by_definition_;
}

void StepEmitter::require_all_lanes() {
  if (has_all_lanes()) return;
  a_.cmp(active(), isa::all_lanes);
  a_.jne(by_definition());
}

bool StepEmitter::lower() {
  using ptx::Opcode;
  const auto has_quads = [](const std::vector<ptx::Storage>& storages) {
    return std::ranges::count(storages, ptx::Storage::quad_word) != 0;
  };
  if (instruction_.attachment || has_quads(definition_.sources) || has_quads(definition_.results) ||
      !std::ranges::all_of(instruction_.results, &ptx::Operand::is_register))
    return false;
  if (definition_.description.load_or_store() != nullptr) return lower_access(*this);
  if (definition_.run == isa::do_nothing) return true;
  switch (instruction_.opcode) {
    case Opcode::special: return lower_special(*this);
    case Opcode::shfl: return lower_shuffle(*this);
    case Opcode::activemask:
    case Opcode::vote: return lower_vote(*this);
    default:
      if (instruction_.effect() != ptx::Effect::none || instruction_.results.empty()) return false;
      return instruction_.type() == ptx::Type::pred ? lower_predicate_logic(*this) : lower_arithmetic(*this);
  }
}

void StepEmitter::call_definition() {
  for (const ptx::Operand& source : instruction_.sources) operands_.broadcast(source);
  // The sources of a linear result are known in all lanes, and the first of a row may be idle.
  const auto is_linear = [&](const ptx::Operand& result) {
    return result.is_register() && operands_.shape(result).is_linear();
  };
  const bool is_of_rows =
      instruction_.effect() == ptx::Effect::none && std::ranges::all_of(instruction_.results, is_linear);
  if (is_of_rows) a_.mov(guarded_lanes, LaneShape::first_lanes);
  const Reg32& computed = is_of_rows ? guarded_lanes : active();
  a_.mov(edx, computed);
  a_.mov(dword[context + offsetof(machine::WarpContext, latest_access)], step_);
  a_.sub(dword[hotness], price_of_call(instruction_));
  a_.mov(rdi, reinterpret_cast<uintptr_t>(&plan_.routine().steps()[step_].operation));
  a_.lea(rsi, ptr[context + offsetof(machine::WarpContext, warp)]);
  a_.vzeroupper();
  a_.call(ptr[rdi + offsetof(isa::Operation, run)]);
  for (size_t i = 0; i < instruction_.results.size(); ++i) {
    const ptx::Operand& result = instruction_.results[i];
    if (is_linear(result)) spill(result, definition_.results[i], computed);
  }
}

// From the first computed lane of each row. A row that has none may take any value.
void StepEmitter::spill(const ptx::Operand& result, ptx::Storage storage, const Reg32& computed) {
  const LaneShape& shape = operands_.shape(result);
  if (shape.is_extended()) throw Error("the baseline compiler lacks a linear instruction, which is a bug in drywarp");
  if (storage == ptx::Storage::predicate) {
    a_.blsi(eax, computed);
    a_.and_(eax, ptr[operands_.slot(result)]);
    a_.neg(eax);
    a_.sbb(eax, eax);
    return operands_.store_mask(result, nullptr);
  }
  const Xbyak::Reg value = storage == ptx::Storage::word ? Xbyak::Reg(eax) : Xbyak::Reg(rax);
  for (unsigned row = 0; row < shape.rows; ++row) {
    a_.mov(eax, computed);
    if (row != 0) {
      a_.and_(eax, isa::all_lanes << row * shape.row_length());
      a_.bts(eax, isa::warp_size - 1);
    }
    a_.tzcnt(eax, eax);
    a_.mov(value, ptr[operands_.slot(result) + rax * int(value.getBit() / 8)]);
    a_.mov(ptr[operands_.spill_slot(result, row)], value);
  }
}

}  // namespace drywarp::jit::baseline
