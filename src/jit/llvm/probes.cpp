// The shortcuts of probes: see machine/probe_shortcut.h.
#include <llvm/IR/Module.h>

#include "jit/llvm/step_builder.h"
#include "machine/observer.h"

namespace drywarp::jit {
namespace {

using machine::ProbeLog;
using machine::ProbeNote;
using machine::RepeatCounter;
using machine::VisitCounter;
using machine::WarpCounters;

// As a rare call of a definition does, it saves all registers.
void drain(WarpBuilder& caller, llvm::Value* log) {
  caller.call_helper("drain_log", caller.getVoidTy(), {log}, [](WarpBuilder& ir, const Values& given) {
    ir.function().addFnAttr("no_caller_saved_registers");
    ir.clear_upper_halves();
    ir.CreateCall(llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy()}, false),
                  ir.CreateLoad(ir.getPtrTy(), ir.offset(given[0], offsetof(ProbeLog, drain))), {given[0]})
        ->setDoesNotThrow();
    ir.CreateRetVoid();
  });
}

// `members` are those of a ProbeNote, in order.
void define_note_taking(WarpBuilder& ir, const Values& members) {
  llvm::Value* log = ir.CreateLoad(ir.getPtrTy(), ir.offset(members[0], offsetof(WarpCounters, log)));
  llvm::Value* cursor = ir.offset(log, offsetof(ProbeLog, next));
  llvm::Value* note = ir.CreateLoad(ir.getPtrTy(), cursor);
  static_assert(offsetof(ProbeNote, values) == 2 * sizeof(void*) + 2 * sizeof(uint32_t));
  uint64_t place = 0;
  for (llvm::Value* member : members) {
    ir.CreateStore(member, ir.offset(note, place));
    place += member->getType()->isIntegerTy(32) ? sizeof(uint32_t) : sizeof(uint64_t);
  }
  llvm::Value* next = ir.offset(note, sizeof(ProbeNote));
  ir.CreateStore(next, cursor);
  llvm::BasicBlock* full = ir.add_block("full");
  ir.continue_if(ir.CreateICmpNE(next, ir.CreateLoad(ir.getPtrTy(), ir.offset(log, offsetof(ProbeLog, end)))), full);
  ir.CreateRetVoid();
  ir.SetInsertPoint(full);
  drain(ir, log);
  ir.CreateRetVoid();
}

class Shortcut {
 public:
  Shortcut(StepBuilder& step, const machine::ProbeShortcut& shortcut)
      : step_(step),
        ir_(step.ir()),
        shortcut_(shortcut),
        counters_(ir_.context_value(ir_.getPtrTy(), offsetof(machine::WarpContext, counters))) {}

  void visit() {
    llvm::Value* lanes = step_.lanes();
    llvm::Value* splits = ir_.getInt64(0);
    if (!step_.instruction().sources.empty() && !step_.source(0).shape.is_linear()) {
      llvm::Value* taken = ir_.CreateAnd(step_.registers().mask_of(step_.source(0)), lanes);
      splits = widen(ir_.CreateICmpULT(ir_.CreateSub(taken, ir_.getInt32(1)), ir_.CreateSub(lanes, ir_.getInt32(1))));
    }
    llvm::Value* counter = element(offsetof(WarpCounters, visits), sizeof(VisitCounter));
    llvm::Value* visitors = element(offsetof(WarpCounters, visitors), sizeof(isa::Mask));
    llvm::Value* logs = ir_.CreateLoad(ir_.getInt8Ty(), ir_.offset(counters_, offsetof(WarpCounters, logs_visits)));
    count_or_log(ir_.CreateIsNull(logs), llvm::Constant::getNullValue(ir_.getPtrTy()), {splits}, [&] {
      add(counter, offsetof(VisitCounter, visits), ir_.getInt64(1));
      add(counter, offsetof(VisitCounter, splits), splits);
      if (!ir_.is_whole_warp(lanes)) {
        add(counter, offsetof(VisitCounter, idle_lanes),
            widen(ir_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, ir_.CreateNot(lanes))));
      }
      ir_.CreateStore(ir_.CreateOr(ir_.CreateLoad(ir_.getInt32Ty(), visitors), lanes), visitors);
    });
  }

  void request() {
    const Value& address = step_.source(0);
    Values rows;
    for (unsigned lane = 0; lane < isa::warp_size; lane += address.shape.row_length()) {
      for (llvm::Value* condition : step_.registers().conditions_of_no_wrap(address, lane)) step_.require(condition);
      llvm::Value* base = step_.registers().lane_of(address, lane);
      rows.push_back(widen(
          ir_.CreateAdd(base, WarpBuilder::number(base->getType(), uint64_t(step_.instruction().sources[0].offset)))));
    }
    if (shortcut_.period == 0 || rows.size() > 1) return log(layout_of(address.shape), rows);
    llvm::Value* key = ir_.CreateOr(
        ir_.CreateShl(ir_.CreateAnd(rows[0], shortcut_.period - 1), RepeatCounter::phase_shift), widen(step_.lanes()));
    llvm::Value* counter = element(offsetof(WarpCounters, repeats), sizeof(RepeatCounter));
    llvm::Value* known = ir_.CreateLoad(ir_.getInt64Ty(), ir_.offset(counter, offsetof(RepeatCounter, key)));
    count_or_log(ir_.CreateICmpEQ(known, key), layout_of(address.shape), rows,
                 [&] { add(counter, offsetof(RepeatCounter, repeats), ir_.getInt64(1)); });
  }

 private:
  llvm::Value* widen(llvm::Value* number) { return ir_.CreateZExt(number, ir_.getInt64Ty()); }

  // The probe's own, of an array that a member of the warp's counters points to.
  llvm::Value* element(size_t member, size_t size) {
    return ir_.offset(ir_.load_fixed(ir_.getPtrTy(), ir_.offset(counters_, member)), shortcut_.number * size);
  }

  void add(llvm::Value* counter, size_t member, llvm::Value* amount) {
    if (amount == ir_.getInt64(0)) return;
    llvm::Value* place = ir_.offset(counter, member);
    ir_.CreateStore(ir_.CreateAdd(ir_.CreateLoad(ir_.getInt64Ty(), place), amount), place);
  }

  llvm::Value* layout_of(const LaneShape& shape) {
    std::vector<uint64_t> words{shape.rows};
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) words.push_back(uint64_t(shape.distance(lane)));
    llvm::Constant* layout = llvm::ConstantDataArray::get(ir_.getContext(), words);
    auto* variable = llvm::cast<llvm::GlobalVariable>(
        ir_.function().getParent()->getOrInsertGlobal("layout." + shape.key(), layout->getType()));
    variable->setInitializer(layout);
    variable->setConstant(true);
    variable->setLinkage(llvm::GlobalValue::PrivateLinkage);
    return variable;
  }

  void log(llvm::Value* layout, const Values& values) {
    Values members{counters_, layout, ir_.getInt32(shortcut_.number), step_.lanes()};
    members.append(values);
    ir_.call_helper("take_note" + std::to_string(values.size()), ir_.getVoidTy(), members, define_note_taking);
  }

  void count_or_log(llvm::Value* counts, llvm::Value* layout, const Values& values, llvm::function_ref<void()> count) {
    llvm::BasicBlock* logs = ir_.add_block("log");
    ir_.continue_if(counts, logs);
    count();
    step_.merge({}, logs, [&] {
      log(layout, values);
      return Results{};
    });
  }

  StepBuilder& step_;
  WarpBuilder& ir_;
  const machine::ProbeShortcut& shortcut_;
  llvm::Value* counters_;
};

}  // namespace

bool is_rare_probe(const ptx::Instruction& instruction) {
  if (instruction.opcode != ptx::Opcode::probe || !instruction.guard) return false;
  return instruction.guard.predicate !=
         static_cast<const machine::Probe&>(*instruction.attachment).subject().guard.predicate;
}

std::optional<Results> lower_probe(StepBuilder& step) {
  const machine::ProbeShortcut* shortcut = machine::Probe::shortcut_of(step.instruction());
  if (shortcut == nullptr) return std::nullopt;
  if (shortcut->kind == machine::ProbeShortcut::Kind::visit) {
    Shortcut(step, *shortcut).visit();
  } else {
    if (!step.source(0).shape.is_linear()) return std::nullopt;
    Shortcut(step, *shortcut).request();
  }
  return Results{};
}

}  // namespace drywarp::jit
