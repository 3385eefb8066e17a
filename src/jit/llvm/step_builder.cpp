#include "jit/llvm/step_builder.h"

#include "jit/llvm/arithmetic.h"
#include "jit/plan/raw_nans.h"

namespace drywarp::jit {

namespace {

using machine::WarpContext;
using ptx::Opcode;
using ptx::Storage;

void run_step(WarpBuilder& ir, llvm::Value* step, llvm::Value* lanes) {
  ir.CreateStore(step, ir.context_member(offsetof(WarpContext, latest_access)));
  llvm::Type* pointer = ir.getPtrTy();
  llvm::Value* place = ir.CreateMul(ir.CreateZExt(step, ir.getInt64Ty()), ir.getInt64(sizeof(machine::Step)));
  llvm::Value* operation = ir.offset(ir.offset(ir.context_value(pointer, offsetof(WarpContext, steps)), place),
                                     offsetof(machine::Step, operation));
  llvm::Value* handler = ir.load_fixed(pointer, ir.offset(operation, offsetof(isa::Operation, run)));
  auto* signature = llvm::FunctionType::get(ir.getVoidTy(), {pointer, pointer, ir.getInt32Ty()}, false);
  ir.clear_upper_halves();
  ir.CreateCall(signature, handler, {operation, ir.context_member(offsetof(WarpContext, warp)), lanes})
      ->setDoesNotThrow();
}

// Through a helper that saves all registers. Or each rare call would bring spills of its own, which are slow to compile
// and get in the way of the usual path.
void run_step_aside(WarpBuilder& caller, llvm::Value* step, llvm::Value* lanes) {
  caller.call_helper("run_step", caller.getVoidTy(), {caller.context(), step, lanes},
                     [](WarpBuilder& ir, const Values& given) {
                       ir.function().addFnAttr("no_caller_saved_registers");
                       ir.set_context(given[0]);
                       run_step(ir, given[1], given[2]);
                       ir.CreateRetVoid();
                     });
}

}  // namespace

StepBuilder::StepBuilder(WarpBuilder& builder, Registers& registers, const Plan& plan, uint32_t step,
                         llvm::Value* lanes, llvm::BasicBlock* retry, GroupValues& groups)
    : ir_(builder),
      registers_(registers),
      plan_(plan),
      step_(step),
      instruction_(plan.routine().code().body.instructions[step]),
      definition_(*isa::define(instruction_)),
      shape_(registers.are_of_one_lane() ? LaneShape::uniform() : plan.divergence().result_shape(instruction_)),
      lanes_(lanes),
      retry_(retry),
      groups_(groups) {}

void StepBuilder::emit(BasicBlockId block) {
  const bool accepts_raw = accepts_raw_nans(instruction_, registers_.raw_nans());
  const auto is_quad = [](Storage storage) { return storage == Storage::quad_word; };
  const bool has_quads =
      std::ranges::any_of(definition_.sources, is_quad) || std::ranges::any_of(definition_.results, is_quad);
  for (size_t i = 0; i < instruction_.sources.size() && !has_quads; ++i) {
    sources_.push_back(registers_.read(instruction_.sources[i], definition_.sources[i], !accepts_raw));
  }
  // A definition writes only its own lanes of a slot, so what the others hold must be known before it runs.
  const auto keeps_idle_lanes = [&](Register reg) {
    if (registers_.are_of_one_lane()) return false;
    return instruction_.guard || (!ir_.is_whole_warp(lanes_) && plan_.divergence().must_keep_idle_lanes(block, reg));
  };
  for (size_t i = 0; i < instruction_.results.size(); ++i) {
    const ptx::Operand& result = instruction_.results[i];
    if (result.is_register() && !is_quad(definition_.results[i]) && keeps_idle_lanes(result.index))
      registers_.read(result, definition_.results[i], false);
  }

  const bool is_rare = is_rare_probe(instruction_);
  llvm::BasicBlock* skip = nullptr;
  if (instruction_.guard) {
    skip = ir_.add_block("no_lanes");
    llvm::BasicBlock* run = ir_.add_block("guarded");
    if (is_rare) {
      ir_.leave_if(ir_.CreateIsNull(lanes_), skip);
      ir_.CreateBr(run);
    } else {
      ir_.CreateCondBr(ir_.CreateIsNotNull(lanes_), run, skip);
    }
    ir_.SetInsertPoint(run);
  }
  std::optional<Results> results = has_quads ? std::nullopt : lower();
  if (!results) results = call_definition(is_rare ? Odds::rare : Odds::usual);
  if (fallback_ != nullptr) results = merge(*results, fallback_, [this] { return call_definition(Odds::rare); });
  if (skip != nullptr) {
    results = merge(*results, skip, [&] {
      Results zeros = *results;
      for (Value& value : zeros) {
        for (llvm::Value*& part : value.parts) part = llvm::Constant::getNullValue(part->getType());
      }
      return zeros;
    });
  }

  for (const Value& extra : llvm::drop_begin(*results, instruction_.results.size()))
    groups_[step_].push_back(extra.parts[0]);
  for (size_t i = 0; i < instruction_.results.size(); ++i) {
    const ptx::Operand& result = instruction_.results[i];
    if (!result.is_register() || is_quad(definition_.results[i])) continue;
    registers_.write(result.index, (*results)[i], keeps_idle_lanes(result.index) ? lanes_ : nullptr,
                     is_plain_single_arithmetic(instruction_));
  }
}

void StepBuilder::require(llvm::Value* condition) {
  if (condition == ir_.getTrue()) return;
  if (retry_ != nullptr) return ir_.continue_if(condition, retry_);
  if (fallback_ == nullptr) fallback_ = ir_.add_block("by_definition");
  ir_.continue_if(condition, fallback_);
}

std::optional<Results> StepBuilder::lower() {
  const auto or_else_compute = [this](std::optional<Results> results) {
    return results ? std::move(results) : compute();
  };
  if (definition_.description.load_or_store() != nullptr) return lower_access(*this);
  if (definition_.run == isa::do_nothing) return Results{};
  switch (instruction_.opcode) {
    case Opcode::probe: return lower_probe(*this);
    case Opcode::special: return lower_special(*this);
    case Opcode::shfl: return lower_shuffle(*this);
    case Opcode::redux: return lower_reduction(*this);
    case Opcode::activemask:
    case Opcode::vote: return lower_vote(*this);
    case Opcode::setp: return or_else_compute(lower_comparison(*this));
    case Opcode::div:
    case Opcode::rem: return or_else_compute(lower_division(*this));
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::not_:
    case Opcode::mov: return or_else_compute(lower_predicate_logic(*this));
    default: return instruction_.effect() == ptx::Effect::none && !sources_.empty() ? compute() : std::nullopt;
  }
}

// Once for each row of a linear result, on the sources' first lanes, as infer_shape promises; or else once on vectors.
std::optional<Results> StepBuilder::compute() {
  const Value* indexed = shape_.is_extended() ? &sources_[plan_.divergence().indexed_source(instruction_)] : nullptr;
  const auto operand = [&](const Value& source, unsigned lane) -> llvm::Value* {
    if (!shape_.is_linear()) return registers_.broadcast(source);
    if (&source != indexed) return registers_.lane_of(source, lane);
    return source.shape.is_extended() ? source.base(lane) : ir_.getInt32(0);
  };

  Results results(instruction_.results.size(), Value{shape_});
  llvm::Value* is_sure = ir_.getTrue();
  for (unsigned lane = 0; lane < isa::warp_size; lane += shape_.row_length()) {
    Values operands;
    for (const Value& source : sources_) operands.push_back(operand(source, lane));
    std::optional<Computed> computed = compute_integer(ir_, instruction_, operands);
    if (!computed) computed = compute_approximation(ir_, instruction_, operands);
    if (!computed) computed = compute_floating(ir_, instruction_, operands);
    if (!computed) computed = compute_half(ir_, instruction_, operands);
    if (!computed) return std::nullopt;
    if (computed->doubtful != nullptr) is_sure = ir_.CreateAnd(ir_.none_of(computed->doubtful, lanes_), is_sure);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].parts.push_back(shape_.is_linear() ? computed->results[i]
                                                    : registers_.gather(computed->results[i]).parts[0]);
    }
  }
  for (unsigned lane = 0; indexed != nullptr && lane < isa::warp_size; lane += shape_.row_length())
    results[0].parts.push_back(registers_.index_of(*indexed, lane));
  require(is_sure);
  return results;
}

Results StepBuilder::call_definition(Odds odds) {
  const Registers::Detour detour(registers_);
  for (const ptx::Operand& source : instruction_.sources) {
    if (source.is_register()) registers_.store_to_slot(source.index);
  }
  // The sources of a linear result are known in all lanes, and the first of a row may be idle.
  const bool is_of_rows =
      instruction_.effect() == ptx::Effect::none && shape_.is_linear() && !registers_.are_of_one_lane();
  llvm::Value* lanes = is_of_rows ? ir_.getInt32(shape_.rows == 1 ? 1 : LaneShape::first_lanes) : lanes_;
  (odds == Odds::rare ? run_step_aside : run_step)(ir_, ir_.getInt32(step_), lanes);

  Results results;
  for (size_t i = 0; i < instruction_.results.size(); ++i) {
    const Storage storage = definition_.results[i];
    results.push_back(storage == Storage::quad_word
                          ? Value{}
                          : registers_.load_from_slot(instruction_.results[i], storage, shape_, lanes));
  }
  return results;
}

Results StepBuilder::merge(Results usual, llvm::BasicBlock* other_start, llvm::function_ref<Results()> other) {
  llvm::BasicBlock* usual_end = ir_.GetInsertBlock();
  llvm::BasicBlock* joined = ir_.add_block("");
  ir_.CreateBr(joined);
  ir_.SetInsertPoint(other_start);
  const Results others = other();
  llvm::BasicBlock* other_end = ir_.GetInsertBlock();
  ir_.CreateBr(joined);
  ir_.SetInsertPoint(joined);
  for (size_t i = 0; i < usual.size(); ++i) {
    for (size_t part = 0; part < usual[i].parts.size(); ++part) {
      llvm::PHINode* phi = ir_.CreatePHI(usual[i].parts[part]->getType(), 2);
      phi->addIncoming(usual[i].parts[part], usual_end);
      phi->addIncoming(i < others.size() ? others[i].parts[part] : llvm::Constant::getNullValue(phi->getType()),
                       other_end);
      usual[i].parts[part] = phi;
    }
  }
  return usual;
}

}  // namespace drywarp::jit
