// Predicates that are quicker to make as masks than as vectors. Most kernels start by holding a thread's index against
// a bound, and the lanes below it are a count.
#include "jit/llvm/masks.h"

#include <llvm/IR/PatternMatch.h>

#include "jit/llvm/step_builder.h"

namespace drywarp::jit {
namespace {

using ptx::Modifier;

Results mask(llvm::Value* lanes) { return {{LaneShape::varying(), {lanes}}}; }

// From a multiple of 32, so it does not wrap around.
bool counts_up(const LaneShape& shape) {
  return !shape.is_extended() && shape.rows_with_stride(1) == 1 &&
         ((~shape.zeros | shape.constants[0]) & (isa::warp_size - 1)) == 0;
}

// The lanes below `count`, which may be anything.
llvm::Value* first_lanes(WarpBuilder& ir, llvm::Value* count) {
  llvm::Value* all = ir.getInt32(isa::all_lanes);
  llvm::Value* some = ir.CreateNot(ir.CreateShl(all, ir.CreateTrunc(count, ir.getInt32Ty())));
  llvm::Value* all_or_none = ir.CreateSelect(ir.CreateIsNeg(count), ir.getInt32(0), all);
  return ir.CreateSelect(ir.CreateICmpULT(count, WarpBuilder::number(count->getType(), isa::warp_size)), some,
                         all_or_none);
}

// The count from which `first_lanes` made a mask, or null.
llvm::Value* count_behind(llvm::Value* mask) {
  using namespace llvm::PatternMatch;
  llvm::Value* count = nullptr;
  const auto fits = m_SpecificICmp(llvm::CmpInst::ICMP_ULT, m_Value(count), m_SpecificInt(isa::warp_size));
  const auto some = m_Not(m_Shl(m_AllOnes(), m_Trunc(m_Deferred(count))));
  const auto is_negative = m_SpecificICmp(llvm::CmpInst::ICMP_SLT, m_Deferred(count), m_Zero());
  return match(mask, m_Select(fits, some, m_Select(is_negative, m_Zero(), m_AllOnes()))) ? count : nullptr;
}

// `budget` bounds the number of logical operations that are looked through.
llvm::Value* is_surely(WarpBuilder& ir, llvm::Value* mask, bool full, int& budget) {
  using namespace llvm::PatternMatch;
  if (llvm::Value* count = count_behind(mask)) {
    return full ? ir.CreateICmpSGE(count, WarpBuilder::number(count->getType(), isa::warp_size))
                : ir.CreateICmpSLE(count, WarpBuilder::number(count->getType(), 0));
  }
  llvm::Value* a = nullptr;
  llvm::Value* b = nullptr;
  if (--budget >= 0) {
    if (match(mask, m_Not(m_Value(a)))) return is_surely(ir, a, !full, budget);
    const bool is_union = match(mask, m_Or(m_Value(a), m_Value(b)));
    if (is_union || match(mask, m_And(m_Value(a), m_Value(b)))) {
      a = is_surely(ir, a, full, budget);
      b = is_surely(ir, b, full, budget);
      return is_union == full ? ir.CreateOr(a, b) : ir.CreateAnd(a, b);
    }
  }
  return ir.CreateICmpEQ(mask, ir.getInt32(full ? isa::all_lanes : 0));
}

}  // namespace

llvm::Value* is_surely(WarpBuilder& ir, llvm::Value* mask, bool full) {
  int budget = 24;
  return is_surely(ir, mask, full, budget);
}

std::optional<Results> lower_comparison(StepBuilder& step) {
  const ptx::Instruction& instruction = step.instruction();
  if (instruction.results.size() != 1 || instruction.modifiers.size() != 1 || !is_integer(instruction.type()) ||
      size_of(instruction.type()) < 4)
    return std::nullopt;
  const bool is_swapped = step.source(0).shape.is_uniform();
  const Value& index = step.source(is_swapped ? 1 : 0);
  const Value& bound = step.source(is_swapped ? 0 : 1);
  if (step.result_shape().is_uniform() || !bound.shape.is_uniform() || !counts_up(index.shape)) return std::nullopt;

  WarpBuilder& ir = step.ir();
  llvm::Type* wide = ir.getIntNTy(2 * info(instruction.type()).bits);
  const auto widened = [&](const Value& value) {
    return ir.CreateIntCast(value.base(), wide, is_signed(instruction.type()));
  };
  llvm::Value* room = ir.CreateSub(widened(bound), widened(index));
  llvm::Value* less = first_lanes(ir, room);
  llvm::Value* at_most = first_lanes(ir, ir.CreateAdd(room, WarpBuilder::number(wide, 1)));
  if (is_swapped) less = ir.CreateNot(std::exchange(at_most, ir.CreateNot(less)));

  switch (instruction.modifiers[0]) {
    case Modifier::eq: return mask(ir.CreateXor(less, at_most));
    case Modifier::ne: return mask(ir.CreateNot(ir.CreateXor(less, at_most)));
    case Modifier::lt: return mask(less);
    case Modifier::le: return mask(at_most);
    case Modifier::gt: return mask(ir.CreateNot(at_most));
    case Modifier::ge: return mask(ir.CreateNot(less));
    default: return std::nullopt;
  }
}

std::optional<Results> lower_predicate_logic(StepBuilder& step) {
  if (step.instruction().type() != ptx::Type::pred || step.result_shape().is_linear()) return std::nullopt;
  WarpBuilder& ir = step.ir();
  const auto source = [&](size_t index) { return step.registers().mask_of(step.source(index)); };
  switch (step.instruction().opcode) {
    case ptx::Opcode::and_: return mask(ir.CreateAnd(source(0), source(1)));
    case ptx::Opcode::or_: return mask(ir.CreateOr(source(0), source(1)));
    case ptx::Opcode::xor_: return mask(ir.CreateXor(source(0), source(1)));
    case ptx::Opcode::not_: return mask(ir.CreateNot(source(0)));
    default: return mask(source(0));
  }
}

}  // namespace drywarp::jit
