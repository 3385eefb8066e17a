#include "jit/llvm/sweep_loop.h"

namespace drywarp::jit {

SweepLoop::SweepLoop(WarpBuilder& builder) : turn_start_(builder.add_block("turn_start")) {
  WarpBuilder& ir = builder;
  llvm::BasicBlock* start = ir.GetInsertBlock();
  llvm::BasicBlock* turn_end = ir.add_block("turn_end");
  llvm::BasicBlock* leave = ir.add_block("leave");
  ir.CreateBr(turn_start_);
  ir.SetInsertPoint(turn_start_);
  llvm::PHINode* context = ir.CreatePHI(ir.getPtrTy(), 2, "context");
  context->addIncoming(ir.function().getArg(0), start);
  ir.set_context(context);

  ir.SetInsertPoint(turn_end);
  side_exit_ = ir.CreatePHI(ir.getInt32Ty(), 2, "stop");
  const auto leave_unless = [&](llvm::Value* condition) {
    llvm::BasicBlock* next = ir.add_block("");
    ir.CreateCondBr(condition, next, leave);
    ir.SetInsertPoint(next);
  };
  llvm::Value* sweep = ir.function().getArg(2);
  leave_unless(ir.CreateIsNotNull(sweep));
  llvm::Value* next = ir.CreateLoad(ir.getPtrTy(), ir.context_member(offsetof(machine::WarpContext, next)));
  leave_unless(ir.CreateIsNotNull(next));
  llvm::Value* running = ir.offset(sweep, offsetof(machine::Sweep, warp));
  llvm::Value* earlier_side_exit = ir.offset(sweep, offsetof(machine::Sweep, earlier_side_exit));
  llvm::Value* warp = ir.CreateLoad(ir.getInt32Ty(), running);
  llvm::BasicBlock* agreed = ir.add_block("agreed");
  ir.leave_if(ir.CreateICmpEQ(ir.CreateLoad(ir.getInt32Ty(), earlier_side_exit), side_exit_), agreed);
  leave_unless(ir.CreateIsNull(warp));
  ir.CreateStore(side_exit_, earlier_side_exit);
  ir.CreateBr(agreed);
  ir.SetInsertPoint(agreed);
  // Volatile, since a fault is blamed on it.
  ir.CreateStore(ir.CreateAdd(warp, ir.getInt32(1)), running, true);
  context->addIncoming(next, ir.GetInsertBlock());
  ir.CreateBr(turn_start_);

  ir.SetInsertPoint(leave);
  ir.clear_upper_halves();
  ir.CreateRet(side_exit_);
}

void SweepLoop::end_turn(llvm::BasicBlock* from, uint32_t side_exit) {
  llvm::IRBuilder<> ir(from);
  side_exit_->addIncoming(ir.getInt32(side_exit), from);
  ir.CreateBr(side_exit_->getParent());
}

}  // namespace drywarp::jit
