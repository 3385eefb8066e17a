// Each block has a mask of the lanes that wait for it. A block adds its lanes to its targets' masks, and control goes
// to the earliest block that may have any. Where no lanes can be waiting, that is a plain jump and the masks fold away.
// A warp whose lanes are all together passes straight from clone to clone (jit/plan/unmasked_clones.h), and all masks
// are then empty.
#include "jit/llvm/region_builder.h"

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "jit/llvm/masks.h"
#include "jit/llvm/scalar_loop.h"
#include "jit/llvm/step_builder.h"
#include "jit/llvm/sweep_loop.h"
#include "jit/plan/unmasked_clones.h"

namespace drywarp::jit {
namespace {

using machine::Action;
using machine::WarpContext;
using Route = Divergence::Route;
using Odds = WarpBuilder::Odds;

class RegionBuilder {
 public:
  RegionBuilder(llvm::Function& function, const Plan& plan, const Region& region, const std::vector<bool>& raw_nans,
                HostFeatures host)
      : ir_(function, host),
        sweep_(ir_),
        plan_(plan),
        divergence_(plan.divergence()),
        code_(plan.routine().code()),
        region_(region),
        registers_(ir_, plan, region, raw_nans) {}

  void build() {
    find_histories();
    for (BasicBlockId block = region_.first; block < region_.end; ++block) {
      if (has_unmasked_clone(plan_, block)) clones_[block] = ir_.add_block("clone" + llvm::Twine(block));
      bodies_.push_back(ir_.add_block("block" + llvm::Twine(block)));
    }
    for (BasicBlockId block = region_.first; block < region_.end; ++block) {
      if (clones_.contains(block)) build_clone(block);
      build_body(block);
    }
    std::vector<std::pair<BasicBlockId, llvm::BasicBlock*>> entries;
    for (auto entry = plan_.entries().lower_bound(region_.first); entry != plan_.entries().lower_bound(region_.end);
         ++entry) {
      entries.emplace_back(entry->first, build_entry(entry->first, entry->second));
    }
    // Building one of these may call for another, always of a later block.
    for (const auto& [block, start] : arrivals_) {
      ir_.SetInsertPoint(start);
      if (region_.contains(block)) {
        build_test(block);
      } else {
        registers_.begin_block(ran_before_[block]);
        side_exit(plan_.exit_to_jump(block), waiting_at(block));
      }
    }

    ir_.SetInsertPoint(sweep_.turn_start());
    // Or a variable that only some paths write would be kept from one warp to the next.
    for (llvm::Instruction& instruction : ir_.function().getEntryBlock()) {
      auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (variable != nullptr) ir_.CreateStore(llvm::UndefValue::get(variable->getAllocatedType()), variable);
    }
    for (const auto& [block, mask] : masks_) ir_.CreateStore(ir_.getInt32(0), mask);
    llvm::SwitchInst* choice =
        ir_.CreateSwitch(ir_.function().getArg(1), entries.empty() ? finished() : entries[0].second);
    for (const auto& [block, start] : llvm::drop_begin(entries, entries.empty() ? 0 : 1))
      choice->addCase(ir_.getInt32(block), start);
    if (!sweep_.has_turn_ends()) llvm::EliminateUnreachableBlocks(ir_.function());
  }

 private:
  void find_histories() {
    for (bool changed = true; changed;) {
      changed = false;
      for (BasicBlockId block = region_.first; block < region_.end; ++block) {
        const BlockSet after = BlockSet(ran_before_[block]).set(block - region_.first);
        for (const BasicBlockId next : plan_.successors(block)) {
          changed |= (after & ~ran_before_[next]).any();
          ran_before_[next] |= after;
        }
      }
    }
  }

  llvm::AllocaInst* mask_variable(BasicBlockId block) {
    llvm::AllocaInst*& variable = masks_[block];
    if (variable == nullptr) variable = ir_.add_variable(ir_.getInt32Ty(), "mask" + llvm::Twine(block));
    return variable;
  }
  llvm::Value* waiting_at(BasicBlockId block) { return ir_.CreateLoad(ir_.getInt32Ty(), mask_variable(block)); }

  // Only a block in the running one's waiting set can have lanes already.
  void send(BasicBlockId from, llvm::Value* lanes, BasicBlockId to) {
    ir_.CreateStore(divergence_.facts(from).waiting.contains(to) ? ir_.CreateOr(waiting_at(to), lanes) : lanes,
                    mask_variable(to));
  }

  llvm::BasicBlock* finished() {
    if (finished_ == nullptr) sweep_.end_turn(finished_ = ir_.add_block("finished"), Plan::finished);
    return finished_;
  }

  llvm::BasicBlock* destination(const Route& route) {
    if (!route.next) return finished();
    if (region_.contains(*route.next) && route.has_lanes) return bodies_[*route.next - region_.first];
    llvm::BasicBlock*& arrival = arrivals_[*route.next];
    if (arrival == nullptr) arrival = ir_.add_block("to" + llvm::Twine(*route.next));
    return arrival;
  }

  llvm::BasicBlock* build_entry(BasicBlockId block, const Boundary& boundary) {
    llvm::BasicBlock* start = ir_.add_block("enter" + llvm::Twine(block));
    ir_.SetInsertPoint(start);
    if (block == 0 && plan_.rewinds_warps()) {
      ir_.CreateStore(ir_.getInt32(isa::all_lanes), ir_.context_member(offsetof(WarpContext, warp.live)));
      ir_.CreateStore(ir_.getInt32(machine::loop_budget), ir_.context_member(offsetof(WarpContext, budget)));
    }
    ir_.CreateStore(ir_.CreateLoad(ir_.getInt32Ty(), ir_.context_member(offsetof(WarpContext, active))),
                    mask_variable(block));
    for (const BasicBlockId other : boundary.waiting)
      ir_.CreateStore(ir_.CreateLoad(ir_.getInt32Ty(), ir_.frame_member(plan_.spill_slot_of_mask(other))),
                      mask_variable(other));
    registers_.restore(boundary.live);
    ir_.CreateBr(destination({block, !divergence_.facts(block).may_be_empty && !clones_.contains(block)}));
    return start;
  }

  void build_test(BasicBlockId block) {
    llvm::BasicBlock* body = bodies_[block - region_.first];
    if (clones_.contains(block))
      ir_.leave_if(ir_.CreateICmpEQ(waiting_at(block), ir_.getInt32(isa::all_lanes)), clones_[block], Odds::even);
    if (divergence_.has_all_lanes(block)) {
      ir_.CreateBr(body);
    } else {
      ir_.CreateCondBr(ir_.CreateIsNotNull(waiting_at(block)), body, destination(divergence_.route_past(block)));
    }
  }

  void side_exit(uint32_t index, llvm::Value* lanes) {
    const Boundary& boundary = plan_.side_exits()[index].boundary;
    registers_.save(boundary.live);
    for (const BasicBlockId other : boundary.waiting)
      ir_.CreateStore(waiting_at(other), ir_.frame_member(plan_.spill_slot_of_mask(other)));
    ir_.CreateStore(lanes, ir_.context_member(offsetof(WarpContext, active)));
    if (machine::CompiledRoutine::SideExit::ends_turn(plan_.side_exits()[index].kind))
      return sweep_.end_turn(ir_.GetInsertBlock(), index);
    ir_.clear_upper_halves();
    ir_.CreateRet(ir_.getInt32(index));
  }

  void interpret_unless(llvm::Value* condition, uint32_t step, llvm::Value* lanes) {
    llvm::BasicBlock* otherwise = ir_.add_block("interpret");
    ir_.continue_if(condition, otherwise);
    const llvm::IRBuilderBase::InsertPointGuard guard(ir_);
    ir_.SetInsertPoint(otherwise);
    side_exit(*plan_.exit_to_interpret(step), lanes);
  }

  llvm::Value* guarded(const ptx::Instruction& instruction, llvm::Value* lanes) {
    return instruction.guard ? ir_.CreateAnd(registers_.mask_of(registers_.read(instruction.guard)), lanes) : lanes;
  }

  llvm::Value* named_lanes(const machine::Step& step, llvm::Value* active) {
    if (step.convergence == isa::Convergence::whole_warp) return ir_.getInt32(isa::all_lanes);
    const Value members = registers_.read(step.operation.instruction->sources.back(), ptx::Storage::word);
    if (members.shape.is_uniform()) return members.base();
    llvm::Value* masks = registers_.broadcast(members);
    return ir_.CreateOrReduce(ir_.blend(active, masks, llvm::Constant::getNullValue(masks->getType())));
  }

  void build_body(BasicBlockId block) {
    ir_.SetInsertPoint(bodies_[block - region_.first]);
    llvm::Value* lanes = divergence_.has_all_lanes(block) ? ir_.getInt32(isa::all_lanes) : waiting_at(block);
    if (const auto loop = find_scalar_loop(plan_, block)) run_few_lanes_alone(*loop, lanes);
    build_block(block, lanes, nullptr);
  }

  void run_few_lanes_alone(const ScalarLoop& loop, llvm::Value* lanes) {
    const BasicBlockId header = loop.blocks.first;
    llvm::BasicBlock* together = ir_.add_block("together");
    llvm::Value* count = ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, lanes);
    ir_.leave_if(ir_.CreateICmpUGT(count, ir_.getInt32(loop.max_lanes)), together, Odds::even);
    registers_.begin_block(ran_before_[header]);
    ir_.CreateStore(ir_.getInt32(0), mask_variable(header));
    for (const auto& [target, arrived] : build_scalar_loop(ir_, registers_, plan_, loop, lanes))
      target ? send(header, arrived, *target) : retire(arrived);
    ir_.CreateBr(destination({loop.latch(), false}));
    ir_.SetInsertPoint(together);
  }

  // For as long as it can, a clone leaves its hard cases to the block's other body, which starts over.
  void build_clone(BasicBlockId block) {
    llvm::BasicBlock* retry = ir_.add_block("retry" + llvm::Twine(block));
    ir_.SetInsertPoint(retry);
    ir_.CreateStore(ir_.getInt32(isa::all_lanes), mask_variable(block));
    ir_.CreateBr(bodies_[block - region_.first]);
    ir_.SetInsertPoint(clones_[block]);
    for (const BasicBlockId other : divergence_.facts(block).waiting)
      ir_.CreateStore(ir_.getInt32(0), mask_variable(other));
    build_block(block, ir_.getInt32(isa::all_lanes), retry);
  }

  // The block's code that has no masks, or null.
  llvm::BasicBlock* unmasked(BasicBlockId block) const {
    if (const auto clone = clones_.find(block); clone != clones_.end()) return clone->second;
    return region_.contains(block) && divergence_.has_all_lanes(block) ? bodies_[block - region_.first] : nullptr;
  }

  void build_block(BasicBlockId block, llvm::Value* lanes, llvm::BasicBlock* retry) {
    registers_.begin_block(ran_before_[block]);
    ir_.CreateStore(ir_.getInt32(0), mask_variable(block));
    if (plan_.leaves_out(block)) return side_exit(*plan_.exit_to_interpret(code_.blocks[block].first), lanes);
    const uint32_t last = code_.blocks[block].end - 1;
    GroupValues groups;
    for (uint32_t at = code_.blocks[block].first; at < last; ++at) {
      llvm::Value* active = guarded(code_.body.instructions[at], lanes);
      if (divergence_.assumes_no_sign(code_.body.instructions[at])) {
        const Value dividend = registers_.read(code_.body.instructions[at].sources[0], ptx::Storage::word);
        interpret_unless(ir_.CreateIsNotNeg(ir_.CreateOr(dividend.parts)), at, lanes);
      } else if (plan_.exit_to_interpret(at)) {
        llvm::Value* absent = ir_.CreateAnd(ir_.live_lanes(), ir_.CreateNot(lanes));
        interpret_unless(ir_.CreateIsNull(ir_.CreateAnd(named_lanes(plan_.routine().steps()[at], active), absent)), at,
                         lanes);
      }
      StepBuilder(ir_, registers_, plan_, at, active, retry, groups).emit(block);
      if (retry != nullptr && !can_be_repeated(plan_, block, code_.body.instructions[at])) retry = nullptr;
    }

    const machine::Step& step = plan_.routine().steps()[last];
    if (const auto barrier = plan_.exit_at_barrier(block)) {
      if (plan_.exit_to_interpret(last)) interpret_unless(ir_.CreateICmpEQ(lanes, ir_.live_lanes()), last, lanes);
      if (plan_.skips_barrier(block)) return pass_barrier(block, lanes);
      if (const ptx::Instruction& instruction = code_.terminator(block); !instruction.results.empty()) {
        const Value ballot = registers_.read(instruction.sources.back(), ptx::Storage::predicate);
        ir_.CreateStore(ir_.CreateAnd(registers_.mask_of(ballot), lanes),
                        ir_.context_member(offsetof(WarpContext, ballot)));
      }
      side_exit(*barrier, lanes);
    } else if (step.action == Action::repeat) {
      llvm::Value* budget = ir_.context_member(offsetof(WarpContext, budget));
      llvm::Value* left = ir_.CreateSub(ir_.CreateLoad(ir_.getInt32Ty(), budget), ir_.getInt32(step.round_price));
      interpret_unless(ir_.CreateICmpSGT(left, ir_.getInt32(0)), last, lanes);
      ir_.CreateStore(left, budget);
      ir_.CreateStore(ir_.getInt32(step.next[0]), ir_.context_member(offsetof(WarpContext, latest_access)));
      if (step.rounds_in_turn != 0) {
        llvm::BasicBlock* pause = ir_.add_block("pause");
        llvm::BasicBlock* go_on = ir_.add_block("");
        ir_.CreateCondBr(ir_.CreateIsNull(ir_.CreateAnd(left, step.rounds_in_turn - 1)), pause, go_on);
        ir_.SetInsertPoint(pause);
        side_exit(plan_.exit_to_pause(block), lanes);
        ir_.SetInsertPoint(go_on);
      }
      branch(block, lanes);
    } else if (plan_.exit_to_interpret(last)) {
      side_exit(*plan_.exit_to_interpret(last), lanes);
    } else {
      branch(block, lanes);
    }
  }

  // All live lanes are there, so no others wait.
  void pass_barrier(BasicBlockId block, llvm::Value* lanes) {
    const BasicBlockId next = code_.terminator(block).targets[0];
    for (const BasicBlockId other : divergence_.facts(block).waiting)
      ir_.CreateStore(ir_.getInt32(0), mask_variable(other));
    ir_.CreateStore(lanes, mask_variable(next));
    ir_.CreateBr(ir_.is_whole_warp(lanes) && unmasked(next) != nullptr ? unmasked(next) : destination({next, true}));
  }

  // An exit is a branch whose first way leads nowhere.
  void branch(BasicBlockId block, llvm::Value* lanes) {
    const ptx::Instruction& last = code_.terminator(block);
    const bool exits = plan_.routine().terminator(block).action == Action::exit;
    const bool may_enter_loop = last.targets.size() == 1 && last.targets[0] > block && !last.guard;
    if (may_enter_loop && plan_.allows(machine::Liberty::prefetches)) {
      if (const auto loop = find_scalar_loop(plan_, last.targets[0])) prefetch_lists(ir_, registers_, *loop, lanes);
    }
    const auto send_way = [&](size_t way, llvm::Value* some) {
      if (exits && way == 0) return retire(some);
      send(block, some, last.targets[exits ? 0 : way]);
    };
    const auto shortcut = [&](size_t way) {
      return ir_.is_whole_warp(lanes) && !(exits && way == 0) ? unmasked(last.targets[exits ? 0 : way]) : nullptr;
    };
    const auto go_way = [&](size_t way) {
      if (shortcut(way) != nullptr) return void(ir_.CreateBr(shortcut(way)));
      send_way(way, lanes);
      ir_.CreateBr(destination(exits && way == 0
                                   ? divergence_.route_past(block)
                                   : divergence_.route(block, {&last.targets[exits ? 0 : way], 1}, true)));
    };
    if (!last.guard) return go_way(0);
    if (divergence_.is_uniform(last.guard)) {
      const std::array ways{ir_.add_block(""), ir_.add_block("")};
      ir_.CreateCondBr(registers_.read(last.guard).base(), ways[0], ways[1]);
      for (const size_t way : {0, 1}) {
        ir_.SetInsertPoint(ways[way]);
        go_way(way);
      }
      return;
    }
    llvm::Value* taken = guarded(last, lanes);
    if (std::ranges::any_of(last.targets, [&](BasicBlockId target) { return clones_.contains(target); })) {
      if (shortcut(1) != nullptr)
        ir_.leave_if(is_surely(ir_, taken, false), shortcut(1), shortcut(0) != nullptr ? Odds::even : Odds::high);
      if (shortcut(0) != nullptr) ir_.leave_if(is_surely(ir_, taken, true), shortcut(0));
    }
    send_way(0, taken);
    send_way(1, ir_.CreateXor(lanes, taken));
    ir_.CreateBr(destination(divergence_.route(block, last.targets, false)));
  }

  void retire(llvm::Value* lanes) {
    ir_.CreateStore(ir_.CreateAnd(ir_.live_lanes(), ir_.CreateNot(lanes)),
                    ir_.context_member(offsetof(WarpContext, warp.live)));
  }

  WarpBuilder ir_;
  SweepLoop sweep_;
  const Plan& plan_;
  const Divergence& divergence_;
  const ptx::Code& code_;
  const Region& region_;
  Registers registers_;
  std::map<BasicBlockId, BlockSet> ran_before_;
  std::map<BasicBlockId, llvm::AllocaInst*> masks_;
  std::vector<llvm::BasicBlock*> bodies_;
  std::map<BasicBlockId, llvm::BasicBlock*> clones_;
  std::map<BasicBlockId, llvm::BasicBlock*> arrivals_;  // which test a block's mask, or leave for its region
  llvm::BasicBlock* finished_ = nullptr;
};

}  // namespace

void build_region(llvm::Module& module, const Plan& plan, size_t region, const std::vector<bool>& raw_nans,
                  HostFeatures host) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* word = llvm::Type::getInt32Ty(context);
  llvm::Type* pointer = llvm::PointerType::get(context, 0);
  auto* signature = llvm::FunctionType::get(word, {pointer, word, pointer}, false);
  llvm::Function* function =
      llvm::Function::Create(signature, llvm::Function::ExternalLinkage, Plan::symbol_of(region), module);
  RegionBuilder(*function, plan, plan.regions()[region], raw_nans, host).build();
}

}  // namespace drywarp::jit
