// Splits a flat index into a row and a column. One division of scalars does for the warp's consecutive numbers.
#include "jit/llvm/step_builder.h"

namespace drywarp::jit {

std::optional<Results> lower_division(StepBuilder& step) {
  const ptx::Instruction& instruction = step.instruction();
  const Value& dividend = step.source(0);
  // LLVM multiplies where the divisor is known.
  if (!is_integer(instruction.type()) || size_of(instruction.type()) < 4 || step.result_shape().is_linear() ||
      dividend.shape.is_extended() || dividend.shape.rows_with_stride(1) != 1 || !step.source(1).shape.is_uniform() ||
      !instruction.sources[1].is_register())
    return std::nullopt;

  WarpBuilder& ir = step.ir();
  llvm::Value* first = dividend.base();
  llvm::Value* divisor = step.source(1).base();
  llvm::Type* type = first->getType();
  const uint64_t greatest =
      llvm::cast<llvm::IntegerType>(type)->getBitMask() >> (is_signed(instruction.type()) ? 1 : 0);
  step.require(ir.CreateICmpULE(first, WarpBuilder::number(type, greatest - (isa::warp_size - 1))));
  step.require(
      ir.CreateICmpULT(ir.CreateSub(divisor, WarpBuilder::number(type, 1)), WarpBuilder::number(type, greatest)));
  llvm::Value* quotient = ir.CreateUDiv(first, divisor);
  llvm::Value* remainder = ir.CreateURem(first, divisor);

  // A long row ends at most once within the warp, as one of 32 would. That leaves numbers below 64 to divide, for which
  // a reciprocal of 16 bits is exact.
  constexpr uint32_t precision = 16;
  const auto capped = [&](llvm::Value* value) {
    return ir.CreateTrunc(
        ir.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value, WarpBuilder::number(type, isa::warp_size)),
        ir.getInt32Ty());
  };
  const auto broadcast = [&](llvm::Value* scalar) { return ir.CreateVectorSplat(isa::warp_size, scalar); };
  llvm::Value* length = capped(divisor);
  llvm::Value* start = ir.CreateSub(length, capped(ir.CreateSub(divisor, remainder)));
  llvm::Value* reciprocal = ir.CreateAdd(ir.CreateUDiv(ir.getInt32(1U << precision), length), ir.getInt32(1));
  llvm::Value* columns = ir.CreateAdd(broadcast(start), ir.table(ir.getInt32Ty(), std::identity{}));
  llvm::Value* rows_ended = ir.CreateZExt(ir.CreateLShr(ir.CreateMul(columns, broadcast(reciprocal)), precision),
                                          WarpBuilder::vector_of(type));

  llvm::Value* result = instruction.opcode == ptx::Opcode::div
                            ? ir.CreateAdd(broadcast(quotient), rows_ended)
                            : ir.CreateSub(ir.CreateAdd(broadcast(remainder), ir.table(type, std::identity{})),
                                           ir.CreateMul(rows_ended, broadcast(divisor)));
  return Results{step.registers().gather(result)};
}

}  // namespace drywarp::jit
