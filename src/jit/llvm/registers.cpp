#include "jit/llvm/registers.h"

#include <fmt/core.h>

#include "isa/arithmetic/floating.h"
#include "jit/llvm/indexed_address.h"

namespace drywarp::jit {
namespace {

using ptx::Storage;

llvm::Align alignment_of(llvm::Type* part) {
  return llvm::Align(part->isVectorTy() ? machine::LaneBuffer::alignment : 4);
}

llvm::Value* broadcast_linear(WarpBuilder& ir, const Value& value) {
  const auto broadcast_rows = [&](llvm::ArrayRef<llvm::Value*> rows) {
    Values runs;
    for (llvm::Value* row : rows) runs.push_back(ir.CreateVectorSplat(value.shape.row_length(), row));
    return ir.concatenate(runs);
  };
  const llvm::ArrayRef parts(value.parts);
  llvm::Value* counting = broadcast_rows(parts.take_back(value.shape.rows));
  if (!value.shape.is_flat()) {
    counting = ir.CreateAdd(counting,
                            ir.table(parts.back()->getType(), [&](unsigned lane) { return value.shape.offset(lane); }));
  }
  if (!value.shape.is_extended()) return counting;
  const LaneShape::Extension& extension = value.shape.extension;
  llvm::Value* linear = broadcast_rows(parts.take_front(value.shape.rows));
  llvm::Value* indices = ir.CreateIntCast(counting, linear->getType(), extension.is_signed);
  return ir.CreateAdd(linear, ir.CreateMul(indices, WarpBuilder::number(linear->getType(), uint64_t(extension.scale))));
}

// Most accesses need one of these two on the way to their definition, which few take, and wide vectors are slow to
// compile.
void store_linear(WarpBuilder& ir, const Value& value, llvm::Value* slot) {
  Values arguments = value.parts;
  arguments.push_back(slot);
  const std::string name =
      fmt::format("broadcast{}.{}", value.parts[0]->getType()->getIntegerBitWidth(), value.shape.key());
  ir.call_helper(name, ir.getVoidTy(), arguments, [&](WarpBuilder& inside, const Values& parameters) {
    llvm::Value* lanes = broadcast_linear(inside, {value.shape, Values(llvm::ArrayRef(parameters).drop_back())});
    inside.CreateAlignedStore(lanes, parameters.back(), alignment_of(lanes->getType()));
    inside.CreateRetVoid();
  });
}

void store_indexed(WarpBuilder& ir, const IndexedAddress& address, llvm::Value* slot) {
  ir.call_helper(fmt::format("broadcast.indexed.{}.{}", address.scale, address.is_signed), ir.getVoidTy(),
                 {address.base, address.indices, slot}, [&](WarpBuilder& inside, const Values& parameters) {
                   llvm::Value* lanes =
                       broadcast_addresses(inside, {parameters[0], parameters[1], address.scale, address.is_signed});
                   inside.CreateAlignedStore(lanes, parameters[2], alignment_of(lanes->getType()));
                   inside.CreateRetVoid();
                 });
}

// Without mask registers, blending double words costs more than most instructions, and most masks are full.
llvm::Value* keep_idle_lanes(WarpBuilder& ir, llvm::Value* lanes, llvm::Value* fresh, llvm::Value* old) {
  if (ir.host().avx512 || fresh->getType()->getScalarSizeInBits() < 64) return ir.blend(lanes, fresh, old);
  llvm::BasicBlock* before = ir.GetInsertBlock();
  llvm::BasicBlock* joined = ir.add_block("");
  ir.leave_if(ir.CreateICmpEQ(lanes, ir.getInt32(isa::all_lanes)), joined);
  llvm::BasicBlock* some_idle = ir.GetInsertBlock();
  llvm::Value* blended = ir.blend(lanes, fresh, old);
  ir.CreateBr(joined);
  ir.SetInsertPoint(joined);
  llvm::PHINode* result = ir.CreatePHI(fresh->getType(), 2);
  result->addIncoming(fresh, before);
  result->addIncoming(blended, some_idle);
  return result;
}

}  // namespace

Registers::Registers(WarpBuilder& builder, const Plan& plan, const Region& region, const std::vector<bool>& raw_nans)
    : ir_(builder), plan_(plan), raw_nans_(raw_nans) {
  const ptx::Code& code = plan.routine().code();
  for (BasicBlockId block = region.first; block < region.end; ++block) {
    for (const ptx::Instruction& instruction : code.instructions(block)) {
      instruction.for_each_definition([&](Register reg) {
        if (storage_of(reg) != Storage::quad_word && !plan.spills_at_once(reg)) writers_[reg].set(block - region.first);
      });
    }
    for (const BasicBlockId target : code.terminator(block).targets) {
      const ptx::RegisterSet& live = plan.routine().liveness().into(target);
      outlive_their_block_.insert(live.begin(), live.end());
    }
    for (const BasicBlockId other : plan.divergence().facts(block).waiting) {
      const ptx::RegisterSet& live = plan.routine().liveness().into(other);
      outlive_their_block_.insert(live.begin(), live.end());
    }
  }
}

Registers::Registers(Registers& warp, const Region& region, llvm::Value* lane)
    : Registers(warp.ir_, warp.plan_, region, warp.raw_nans_) {
  warp_ = &warp;
  lane_ = lane;
}

LaneShape Registers::shape_of(Register reg) const {
  const LaneShape& shape = plan_.divergence().shape(reg);
  return !are_of_one_lane() || shape.is_scalar() ? shape : LaneShape::uniform(shape.lane_zeros());
}

llvm::Value* Registers::slot_of(Register reg) { return ir_.frame_member(plan_.routine().registers().offsets[reg]); }

void Registers::begin_block(const BlockSet& ran) {
  ran_ = ran;
  known_.clear();
}

llvm::Type* Registers::lane_type(Storage storage) {
  return ir_.getIntNTy(storage == Storage::predicate ? 1 : storage == Storage::word ? 32 : 64);
}

llvm::SmallVector<llvm::Type*, 4> Registers::part_types(Register reg) {
  const LaneShape shape = shape_of(reg);
  const Storage storage = storage_of(reg);
  if (!shape.is_linear())
    return {storage == Storage::predicate ? static_cast<llvm::Type*>(ir_.getInt32Ty())
                                          : WarpBuilder::vector_of(lane_type(storage))};
  llvm::SmallVector<llvm::Type*, 4> types(shape.rows, lane_type(storage));
  if (shape.is_extended()) types.append(shape.rows, ir_.getInt32Ty());
  return types;
}

bool Registers::may_be_written(Register reg) const {
  if (const auto known = known_.find(reg); known != known_.end() && known->second.is_written) return true;
  const auto writers = writers_.find(reg);
  return writers != writers_.end() && (writers->second & ran_).any();
}

const llvm::SmallVector<llvm::AllocaInst*, 4>& Registers::variables_of(Register reg) {
  auto& variables = variables_[reg];
  if (!variables.empty()) return variables;
  for (llvm::Type* type : part_types(reg)) variables.push_back(ir_.add_variable(type, "r" + llvm::Twine(reg)));
  return variables;
}

Value Registers::load_lane(Register reg) {
  if (plan_.divergence().shape(reg).is_scalar()) {
    const Detour detour(*warp_);
    return warp_->read(reg, true);
  }
  llvm::Type* type = lane_type(storage_of(reg));
  return {shape_of(reg),
          {storage_of(reg) == Storage::predicate
               ? ir_.CreateTrunc(ir_.CreateLShr(ir_.CreateLoad(ir_.getInt32Ty(), slot_of(reg)), lane_), type)
               : ir_.CreateLoad(type, ir_.CreateGEP(type, slot_of(reg), lane_))}};
}

void Registers::store_lane(Register reg, llvm::Value* value) {
  llvm::Value* slot = slot_of(reg);
  if (storage_of(reg) != Storage::predicate)
    return void(ir_.CreateStore(value, ir_.CreateGEP(value->getType(), slot, lane_)));
  llvm::Value* bit = ir_.CreateShl(ir_.getInt32(1), lane_);
  llvm::Value* with_lane = ir_.CreateOr(ir_.CreateLoad(ir_.getInt32Ty(), slot), bit);
  ir_.CreateStore(ir_.CreateSelect(value, with_lane, ir_.CreateXor(with_lane, bit)), slot);
}

Value Registers::load_from_spill_slot(Register reg) {
  if (are_of_one_lane()) return load_lane(reg);
  Value value{shape_of(reg)};
  for (llvm::Type* type : part_types(reg)) {
    llvm::Value* spill_slot =
        ir_.frame_member(plan_.spill_slot_of(reg) + uint32_t(value.parts.size() * sizeof(uint64_t)));
    llvm::Type* stored = type->isIntegerTy(1) ? ir_.getInt32Ty() : type;
    value.parts.push_back(ir_.CreateTrunc(ir_.CreateAlignedLoad(stored, spill_slot, alignment_of(type)), type));
  }
  return value;
}

void Registers::store_to_spill_slot(Register reg, const Value& value) {
  if (are_of_one_lane()) return store_lane(reg, value.base());
  uint32_t spill_slot = plan_.spill_slot_of(reg);
  for (llvm::Value* part : value.parts) {
    if (part->getType()->isIntegerTy(1)) part = ir_.CreateZExt(part, ir_.getInt32Ty());
    ir_.CreateAlignedStore(part, ir_.frame_member(spill_slot), alignment_of(part->getType()));
    spill_slot += sizeof(uint64_t);
  }
}

Value Registers::read(Register reg, bool exact) {
  Value value{shape_of(reg)};
  const bool is_written = may_be_written(reg);
  if (value.shape.is_known() && storage_of(reg) != Storage::predicate) {
    for (unsigned lane = 0; lane < isa::warp_size; lane += value.shape.row_length())
      value.parts.push_back(WarpBuilder::number(lane_type(storage_of(reg)), value.shape.constants[lane]));
  } else if (const auto known = known_.find(reg); known != known_.end()) {
    value = known->second.value;
  } else if (is_written) {
    for (llvm::AllocaInst* variable : variables_of(reg))
      value.parts.push_back(ir_.CreateLoad(variable->getAllocatedType(), variable));
  } else {
    value = load_from_spill_slot(reg);
  }
  if (detours_ == 0) known_[reg] = {value, is_written};
  return exact && is_written && raw_nans_[reg] ? with_card_nans(value) : value;
}

Value Registers::read(const ptx::Operand& operand, Storage storage, bool exact) {
  if (operand.is_register()) return read(operand.index, exact);
  const uint64_t bits = operand.bits_as(storage == Storage::word ? ptx::Type::b32 : ptx::Type::b64);
  return {LaneShape::constant(bits),
          {WarpBuilder::number(lane_type(storage), storage == Storage::predicate ? bits != 0 : bits)}};
}

Value Registers::read(const ptx::Guard& guard) {
  Value value = read(guard.predicate, true);
  if (guard.negated) value.parts[0] = ir_.CreateNot(value.parts[0]);
  return value;
}

Value Registers::with_card_nans(Value value) {
  for (llvm::Value*& part : value.parts) {
    llvm::Value* real = ir_.CreateBitCast(part, part->getType()->getWithNewType(ir_.getFloatTy()));
    part = ir_.CreateSelect(ir_.CreateFCmpUNO(real, real),
                            WarpBuilder::number(part->getType(), isa::to_stored(isa::canonical_nan)), part);
  }
  return value;
}

Value Registers::reshape(const Value& value, const LaneShape& shape) {
  if (!shape.is_linear())
    return {shape, {value.shape.is_linear() ? gather(broadcast(value)).parts[0] : value.parts[0]}};
  Value reshaped{shape};
  for (unsigned lane = 0; lane < isa::warp_size; lane += shape.row_length())
    reshaped.parts.push_back(shape.is_extended() ? value.base(lane) : lane_of(value, lane));
  for (unsigned lane = 0; shape.is_extended() && lane < isa::warp_size; lane += shape.row_length())
    reshaped.parts.push_back(index_of(value, lane));
  return reshaped;
}

void Registers::write(Register reg, Value value, llvm::Value* lanes, bool is_raw) {
  if (is_raw && !raw_nans_[reg]) value = with_card_nans(value);
  value = reshape(value, shape_of(reg));
  if (lanes != nullptr) {
    llvm::Value*& part = value.parts[0];
    llvm::Value* old = read(reg, false).parts[0];
    part = storage_of(reg) == Storage::predicate
               ? ir_.CreateOr(ir_.CreateAnd(part, lanes), ir_.CreateAnd(old, ir_.CreateNot(lanes)))
               : keep_idle_lanes(ir_, lanes, part, old);
  }
  if (plan_.spills_at_once(reg)) {
    if (raw_nans_[reg]) value = with_card_nans(value);
    store_to_spill_slot(reg, value);
    known_[reg] = {std::move(value), false};
    return;
  }
  for (size_t i = 0; i < value.parts.size() && outlive_their_block_.contains(reg); ++i)
    ir_.CreateStore(value.parts[i], variables_of(reg)[i]);
  known_[reg] = {std::move(value), true};
}

llvm::Value* Registers::broadcast(const Value& value) {
  if (value.shape.is_linear()) return broadcast_linear(ir_, value);
  return value.parts[0]->getType()->isVectorTy() ? value.parts[0] : ir_.lanes_of(value.parts[0]);
}

llvm::Value* Registers::mask_of(const Value& predicate) {
  return predicate.shape.is_linear() ? ir_.CreateSExt(predicate.parts[0], ir_.getInt32Ty()) : predicate.parts[0];
}

Value Registers::gather(llvm::Value* vector) {
  return {LaneShape::varying(), {vector->getType()->isIntOrIntVectorTy(1) ? ir_.mask_of(vector) : vector}};
}

llvm::Value* Registers::index_of(const Value& value, unsigned lane) {
  llvm::Value* first = llvm::ArrayRef(value.parts).take_back(value.shape.rows)[value.shape.row_of(lane)];
  const int64_t offset = value.shape.offset(lane);
  return offset == 0 ? first : ir_.CreateAdd(first, WarpBuilder::number(first->getType(), uint64_t(offset)));
}

llvm::Value* Registers::lane_of(const Value& value, unsigned lane) {
  if (!value.shape.is_extended()) return index_of(value, lane);
  llvm::Value* index = ir_.CreateIntCast(index_of(value, lane), ir_.getInt64Ty(), value.shape.extension.is_signed);
  return ir_.CreateAdd(value.base(lane), ir_.CreateMul(index, ir_.getInt64(uint64_t(value.shape.extension.scale))));
}

Values Registers::conditions_of_no_wrap(const Value& value, unsigned first) {
  const LaneShape& shape = value.shape;
  if (!shape.is_extended()) return {};
  int64_t below = 0, above = 0;
  for (unsigned lane = first; lane < first + shape.row_length(); ++lane) {
    below = std::min(below, shape.offset(lane));
    above = std::max(above, shape.offset(lane));
  }
  llvm::Value* index = ir_.CreateIntCast(index_of(value, first), ir_.getInt64Ty(), shape.extension.is_signed);
  const int64_t least = shape.extension.is_signed ? INT32_MIN : 0;
  Values conditions;
  if (above > 0) conditions.push_back(ir_.CreateICmpSLE(index, ir_.getInt64(least + UINT32_MAX - above)));
  if (below < 0) conditions.push_back(ir_.CreateICmpSGE(index, ir_.getInt64(least - below)));
  return conditions;
}

void Registers::store_to_slot(Register reg) {
  if (!plan_.divergence().shape(reg).is_linear() && !may_be_written(reg)) return;
  const Value value = read(reg, true);
  if (are_of_one_lane()) return store_lane(reg, value.base());
  llvm::Value* slot = slot_of(reg);
  const bool is_predicate = storage_of(reg) == Storage::predicate;
  if (value.shape.is_linear() && !is_predicate) return store_linear(ir_, value, slot);
  if (const auto indexed = match_indexed_address(ir_, value.parts[0])) return store_indexed(ir_, *indexed, slot);
  llvm::Value* stored = is_predicate ? mask_of(value) : value.parts[0];
  ir_.CreateAlignedStore(stored, slot, alignment_of(stored->getType()));
}

Value Registers::load_from_slot(const ptx::Operand& result, Storage storage, const LaneShape& shape,
                                llvm::Value* lanes) {
  llvm::Value* slot = result.is_register() ? slot_of(result.index) : ir_.frame_member(machine::RegisterLayout::sink);
  if (storage == Storage::predicate) {
    llvm::Value* mask = ir_.CreateLoad(ir_.getInt32Ty(), slot);
    return {shape, {shape.is_linear() ? ir_.CreateIsNotNull(ir_.CreateAnd(mask, lanes)) : mask}};
  }
  llvm::Type* type = lane_type(storage);
  if (!shape.is_linear())
    return {shape,
            {ir_.CreateAlignedLoad(WarpBuilder::vector_of(type), slot, alignment_of(WarpBuilder::vector_of(type)))}};
  Value value{shape};
  const unsigned row_length = shape.row_length();
  for (unsigned first = 0; first < isa::warp_size; first += row_length) {
    // A row with no lanes may take any value.
    llvm::Value* from_row_on =
        ir_.CreateOr(ir_.CreateAnd(lanes, isa::all_lanes << first), isa::lane_bit(isa::warp_size - 1));
    value.parts.push_back(ir_.CreateLoad(type, ir_.CreateGEP(type, slot, ir_.first_lane(from_row_on))));
  }
  return value;
}

void Registers::save(const ptx::RegisterSet& live) {
  const Detour detour(*this);
  for (const Register reg : live) {
    if (may_be_written(reg)) store_to_spill_slot(reg, read(reg, true));
  }
}

void Registers::restore(const ptx::RegisterSet& live) {
  for (const Register reg : live) {
    if (!writers_.contains(reg)) continue;
    const Value value = load_from_spill_slot(reg);
    for (size_t i = 0; i < value.parts.size(); ++i) ir_.CreateStore(value.parts[i], variables_of(reg)[i]);
  }
}

}  // namespace drywarp::jit
