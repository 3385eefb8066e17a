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
  stop_ = ir.CreatePHI(ir.getInt32Ty(), 2, "stop");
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
  llvm::Value* earlier_stop = ir.offset(sweep, offsetof(machine::Sweep, earlier_stop));
  llvm::Value* warp = ir.CreateLoad(ir.getInt32Ty(), running);
  llvm::BasicBlock* agreed = ir.add_block("agreed");
  ir.leave_if(ir.CreateICmpEQ(ir.CreateLoad(ir.getInt32Ty(), earlier_stop), stop_), agreed);
  leave_unless(ir.CreateIsNull(warp));
  ir.CreateStore(stop_, earlier_stop);
  ir.CreateBr(agreed);
  ir.SetInsertPoint(agreed);
  // Volatile, since a fault is blamed on it.
  ir.CreateStore(ir.CreateAdd(warp, ir.getInt32(1)), running, true);
  context->addIncoming(next, ir.GetInsertBlock());
  ir.CreateBr(turn_start_);

  ir.SetInsertPoint(leave);
  ir.clear_upper_halves();
  ir.CreateRet(stop_);
}

void SweepLoop::end_turn(llvm::BasicBlock* from, uint32_t stop) {
  llvm::IRBuilder<> ir(from);
  stop_->addIncoming(ir.getInt32(stop), from);
  ir.CreateBr(stop_->getParent());
}

}  // namespace drywarp::jit
