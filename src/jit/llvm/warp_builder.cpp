#include "jit/llvm/warp_builder.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

namespace drywarp::jit {

using machine::WarpContext;

WarpBuilder::WarpBuilder(llvm::Function& function, HostFeatures host)
    : IRBuilder(function.getContext()), function_(function), host_(host) {
  SetInsertPoint(add_block("entry"));
}

llvm::AllocaInst* WarpBuilder::add_variable(llvm::Type* type, const llvm::Twine& name) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type, nullptr, name);
}

void WarpBuilder::continue_if(llvm::Value* condition, llvm::BasicBlock* otherwise) {
  constexpr uint32_t odds = 4096;
  llvm::BasicBlock* next = add_block("");
  CreateCondBr(condition, next, otherwise, llvm::MDBuilder(getContext()).createBranchWeights(odds, 1));
  SetInsertPoint(next);
}

void WarpBuilder::leave_if(llvm::Value* condition, llvm::BasicBlock* usual, Odds odds) {
  llvm::BasicBlock* next = add_block("");
  CreateCondBr(condition, usual, next, llvm::MDBuilder(getContext()).createBranchWeights(uint32_t(odds), 1));
  SetInsertPoint(next);
}

llvm::Constant* WarpBuilder::number(llvm::Type* type, uint64_t value) {
  return llvm::ConstantInt::get(type, llvm::APInt(64, value).zextOrTrunc(type->getScalarSizeInBits()));
}

llvm::Value* WarpBuilder::slice(llvm::Value* vector, unsigned first, unsigned count) {
  return count == count_of(vector) ? vector : rearrange(vector, count, [&](unsigned i) { return first + i; });
}

llvm::Value* WarpBuilder::concatenate(llvm::ArrayRef<llvm::Value*> vectors) {
  if (vectors.size() == 1) return vectors[0];
  llvm::Value* low = concatenate(vectors.take_front(vectors.size() / 2));
  llvm::Value* high = concatenate(vectors.drop_front(vectors.size() / 2));
  return CreateShuffleVector(low, high, llvm::to_vector(llvm::seq<int>(0, int(2 * count_of(low)))));
}

llvm::Value* WarpBuilder::lanes_of(llvm::Value* mask) {
  if (const auto* cast = llvm::dyn_cast<llvm::BitCastInst>(mask)) return cast->getOperand(0);
  return flags_of(mask, getInt32Ty(), isa::warp_size, std::identity{});
}

llvm::Value* WarpBuilder::flags_of(llvm::Value* mask, llvm::Type* element, unsigned count,
                                   llvm::function_ref<int(unsigned)> lane_at) {
  const auto is_in_run = [&](unsigned i) { return lane_at(i) == lane_at(0) + int(i); };
  if (host_.avx512 && llvm::all_of(llvm::seq(0U, count), is_in_run))
    return slice(CreateBitCast(mask, vector_of(getInt1Ty())), unsigned(lane_at(0)), count);
  // Except for a run of lanes in a mask register, LLVM would take a mask apart bit by bit.
  llvm::Type* type = element->isIntegerTy(64) ? element : getInt32Ty();
  const auto bit_at = [&](unsigned i) { return lane_at(i) < 0 ? 0 : isa::lane_bit(unsigned(lane_at(i))); };
  llvm::Value* bits = CreateAnd(CreateVectorSplat(count, CreateZExt(mask, type)), table(type, bit_at, count));
  return CreateICmpEQ(bits, table(type, [&](unsigned i) { return std::max<isa::Mask>(bit_at(i), 1); }, count));
}

llvm::Value* WarpBuilder::blend(llvm::Value* mask, llvm::Value* chosen, llvm::Value* others) {
  llvm::Type* element = chosen->getType()->getScalarType();
  const bool is_wide = element->isIntegerTy(64);
  return CreateSelect(is_wide ? flags_of(mask, element, isa::warp_size, std::identity{}) : lanes_of(mask), chosen,
                      others);
}

llvm::Value* WarpBuilder::call_helper(const std::string& name, llvm::Type* result, const Values& arguments,
                                      llvm::function_ref<void(WarpBuilder& inside, const Values& parameters)> define) {
  llvm::Module& module = *function_.getParent();
  llvm::Function* helper = module.getFunction(name);
  if (helper == nullptr) {
    const auto types =
        llvm::to_vector(llvm::map_range(arguments, [](llvm::Value* argument) { return argument->getType(); }));
    helper = llvm::Function::Create(llvm::FunctionType::get(result, types, false), llvm::Function::InternalLinkage,
                                    name, module);
    helper->setCallingConv(llvm::CallingConv::Fast);
    WarpBuilder inside(*helper, host_);
    define(inside, Values(llvm::make_pointer_range(helper->args())));
  }
  llvm::CallInst* call = CreateCall(helper, arguments);
  call->setCallingConv(llvm::CallingConv::Fast);
  return result->isVoidTy() ? nullptr : call;
}

llvm::Value* WarpBuilder::none_of(llvm::Value* flags, llvm::Value* mask) {
  return CreateIsNull(flags->getType()->isVectorTy() ? CreateAnd(mask_of(flags), mask) : flags);
}

void WarpBuilder::clear_upper_halves() {
  if (host_.avx) CreateIntrinsic(llvm::Intrinsic::x86_avx_vzeroupper, {}, {});
}

void WarpBuilder::prefetch(llvm::Value* pointer, bool to_write) {
  constexpr unsigned into_all_caches = 3;
  constexpr unsigned of_data = 1;
  CreateIntrinsic(llvm::Intrinsic::prefetch, {getPtrTy()},
                  {pointer, getInt32(to_write ? 1 : 0), getInt32(into_all_caches), getInt32(of_data)});
}

llvm::LoadInst* WarpBuilder::load_fixed(llvm::Type* type, llvm::Value* pointer) {
  llvm::LoadInst* load = CreateLoad(type, pointer);
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(getContext(), {}));
  return load;
}

llvm::Value* WarpBuilder::block_value(llvm::Type* type, size_t member) {
  const InsertPointGuard guard(*this);
  SetInsertPoint(function_.getEntryBlock().getTerminator());
  llvm::Value* block = load_fixed(getPtrTy(), offset(function_.getArg(0), offsetof(WarpContext, warp.block)));
  return load_fixed(type, offset(block, member));
}

llvm::Value* WarpBuilder::grid_value(llvm::Type* type, size_t member) {
  const InsertPointGuard guard(*this);
  SetInsertPoint(function_.getEntryBlock().getTerminator());
  return load_fixed(type, offset(block_value(getPtrTy(), offsetof(isa::Block, grid)), member));
}

llvm::Value* WarpBuilder::frame_member(uint32_t member) {
  return offset(context_value(getPtrTy(), offsetof(WarpContext, warp.registers)), member);
}

}  // namespace drywarp::jit
