// The lanes' values pass between the two copies of the loop through the interpreter's slots.
#include "jit/llvm/scalar_loop.h"

#include <set>

#include "jit/llvm/step_builder.h"

namespace drywarp::jit {
namespace {

// For a lane at a time, so that a loop without end still comes to the latch, where it gives way.
constexpr uint32_t max_rounds = 64;

struct LoopRegisters {
  std::set<Register> read;     // before they are written
  std::set<Register> changed;  // and needed in the next round, or after the loop
};

LoopRegisters find_loop_registers(const machine::Routine& routine, const ScalarLoop& loop) {
  const ptx::Code& code = routine.code();
  std::set<BasicBlockId> ends{loop.blocks.first};
  for (BasicBlockId block = loop.blocks.first; block < loop.latch(); ++block) {
    for (const BasicBlockId target : code.terminator(block).targets) {
      if (!loop.blocks.contains(target)) ends.insert(target);
    }
  }
  LoopRegisters registers;
  for (uint32_t at = code.blocks[loop.blocks.first].first; at < code.blocks[loop.latch()].first; ++at) {
    code.body.instructions[at].for_each_use([&](Register reg) {
      if (routine.liveness().is_live_into(loop.blocks.first, reg)) registers.read.insert(reg);
    });
    code.body.instructions[at].for_each_definition([&](Register reg) {
      if (std::ranges::any_of(ends, [&](BasicBlockId end) { return routine.liveness().is_live_into(end, reg); }))
        registers.changed.insert(reg);
    });
  }
  return registers;
}

}  // namespace

std::map<std::optional<BasicBlockId>, llvm::Value*> build_scalar_loop(WarpBuilder& ir, Registers& warp,
                                                                      const Plan& plan, const ScalarLoop& loop,
                                                                      llvm::Value* lanes) {
  const machine::Routine& routine = plan.routine();
  const ptx::Code& code = routine.code();
  const BasicBlockId header = loop.blocks.first;
  llvm::Type* word = ir.getInt32Ty();
  auto [passed, changed] = find_loop_registers(routine, loop);
  passed.insert(changed.begin(), changed.end());
  for (const Register reg : passed) {
    if (!plan.divergence().shape(reg).is_scalar()) warp.store_to_slot(reg);
  }

  llvm::BasicBlock* lane_start = ir.add_block("lane_start");
  llvm::BasicBlock* lane_end = ir.add_block("lane_end");
  llvm::BranchInst* first_start = ir.CreateBr(lane_start);
  ir.SetInsertPoint(lane_start);
  llvm::PHINode* left = ir.CreatePHI(word, 2);
  left->addIncoming(lanes, first_start->getParent());
  llvm::Value* lane = ir.CreateAnd(left, ir.CreateNeg(left));
  Registers registers(warp, loop.blocks, ir.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, ir.getTrue()));
  registers.restore(routine.liveness().into(header));
  llvm::AllocaInst* rounds = ir.add_variable(word, "rounds");
  ir.CreateStore(ir.getInt32(max_rounds), rounds);
  std::map<BasicBlockId, llvm::BasicBlock*> bodies;
  for (BasicBlockId block = header; block < loop.blocks.end; ++block)
    bodies[block] = ir.add_block("scalar" + llvm::Twine(block));
  ir.CreateBr(bodies[header]);

  std::map<std::optional<BasicBlockId>, llvm::Value*> arrivals;
  const auto way_out = [&](std::optional<BasicBlockId> target) {
    llvm::Value*& arrived = arrivals[target];
    if (arrived == nullptr) {
      arrived = ir.add_variable(word, "arrived");
      llvm::IRBuilder<>(first_start).CreateStore(ir.getInt32(0), arrived);
    }
    const llvm::IRBuilderBase::InsertPointGuard guard(ir);
    llvm::BasicBlock* way = ir.add_block("");
    ir.SetInsertPoint(way);
    if (target) registers.save(routine.liveness().into(*target));
    ir.CreateStore(ir.CreateOr(ir.CreateLoad(word, arrived), lane), arrived);
    ir.CreateBr(lane_end);
    return way;
  };
  for (BasicBlockId block = header; block < loop.latch(); ++block) {
    ir.SetInsertPoint(bodies[block]);
    registers.begin_block(BlockSet().set());
    GroupValues groups;
    const uint32_t last = code.blocks[block].end - 1;
    for (uint32_t at = code.blocks[block].first; at < last; ++at)
      StepBuilder(ir, registers, plan, at, lane, nullptr, groups).emit(block);
    const ptx::Instruction& branch = code.terminator(block);
    llvm::SmallVector<llvm::BasicBlock*, 2> ways;
    if (routine.terminator(block).action == isa::Action::exit) ways.push_back(way_out(std::nullopt));
    for (const BasicBlockId target : branch.targets)
      ways.push_back(loop.blocks.contains(target) ? bodies[target] : way_out(target));
    if (branch.guard) {
      ir.CreateCondBr(registers.read(branch.guard).base(), ways[0], ways[1]);
    } else {
      ir.CreateBr(ways[0]);
    }
  }
  ir.SetInsertPoint(bodies[loop.latch()]);
  registers.begin_block(BlockSet().set());
  llvm::Value* rounds_left = ir.CreateSub(ir.CreateLoad(word, rounds), ir.getInt32(1));
  ir.CreateStore(rounds_left, rounds);
  ir.continue_if(ir.CreateIsNotNull(rounds_left), way_out(loop.latch()));
  ir.CreateBr(bodies[header]);

  ir.SetInsertPoint(lane_end);
  llvm::Value* rest = ir.CreateXor(left, lane);
  left->addIncoming(rest, lane_end);
  ir.leave_if(ir.CreateIsNotNull(rest), lane_start, WarpBuilder::Odds::even);
  for (auto& [target, arrived] : arrivals) arrived = ir.CreateLoad(word, arrived);
  llvm::Value* staying = arrivals[loop.latch()];
  for (const Register reg : changed) {
    const Value value =
        warp.load_from_slot(ptx::Operand::of(reg), routine.storage_of(reg), plan.divergence().shape(reg), staying);
    warp.write(reg, value, nullptr, false);
  }
  llvm::Value* budget = ir.context_member(offsetof(machine::WarpContext, budget));
  llvm::Value* price = ir.CreateSelect(ir.CreateIsNull(staying), ir.getInt32(0), ir.getInt32(max_rounds - 1));
  ir.CreateStore(ir.CreateSub(ir.CreateLoad(word, budget), price), budget);
  return arrivals;
}

void prefetch_lists(WarpBuilder& ir, Registers& warp, const ScalarLoop& loop, llvm::Value* lanes) {
  constexpr uint64_t lines = 16, ahead = 4096;
  llvm::Value* backing = ir.grid_value(ir.getPtrTy(), offsetof(isa::Grid, backing_offset));
  llvm::Value* last_lane =
      ir.CreateXor(ir.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, lanes, ir.getTrue()), isa::warp_size - 1);
  for (const Register cursor : loop.cursors) {
    llvm::Value* addresses = warp.read(ptx::Operand::of(cursor), ptx::Storage::double_word).parts[0];
    llvm::Value* first = ir.CreateExtractElement(addresses, ir.first_lane(lanes));
    llvm::Value* step =
        ir.CreateUDiv(ir.CreateSub(ir.CreateExtractElement(addresses, last_lane), first), ir.getInt64(lines));
    llvm::Value* place = ir.offset(ir.offset(backing, first), ahead);
    for (uint64_t line = 0; line < lines; ++line, place = ir.offset(place, step)) ir.prefetch(place, false);
  }
}

}  // namespace drywarp::jit
