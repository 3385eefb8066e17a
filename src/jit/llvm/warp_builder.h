// LLVM's builder, with the vocabulary of a warp: lanes, masks, rows, and the machine's state.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "jit/plan/plan.h"

namespace drywarp::jit {

using Values = llvm::SmallVector<llvm::Value*, 4>;

struct HostFeatures {
  bool f16c = false;
  bool avx = false;
  bool avx2 = false;
  bool avx512 = false;
  bool scatters_slowly = false;
  // These are for the routine at hand.
  bool has_half_warps = false;
  unsigned prefetch_distance = 0;  // in bytes, after a linear access of more than a line; 0 for none
};

// A mask is an i32 that is never 0 where code runs; `lanes_of` turns it into a vector of 32 flags.
class WarpBuilder : public llvm::IRBuilder<> {
 public:
  WarpBuilder(llvm::Function& function, HostFeatures host);

  llvm::Function& function() const { return function_; }
  HostFeatures host() const { return host_; }

  llvm::BasicBlock* add_block(const llvm::Twine& name) {
    return llvm::BasicBlock::Create(getContext(), name, &function_);
  }
  llvm::AllocaInst* add_variable(llvm::Type* type, const llvm::Twine& name);
  // Goes on in a new block where `condition` holds, as it nearly always does.
  void continue_if(llvm::Value* condition, llvm::BasicBlock* otherwise);
  // Goes on in a new block where `condition` does not hold. The odds are that it does.
  enum class Odds : uint8_t { even = 1, high = 128 };
  void leave_if(llvm::Value* condition, llvm::BasicBlock* usual, Odds odds = Odds::high);

  static llvm::FixedVectorType* vector_of(llvm::Type* element, unsigned count = isa::warp_size) {
    return llvm::FixedVectorType::get(element, count);
  }
  static unsigned count_of(llvm::Value* vector) {
    return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  }
  static llvm::Constant* number(llvm::Type* type, uint64_t value);

  // The vector whose element i is `value_at(i)`.
  template <class ValueAt>
  llvm::Constant* table(llvm::Type* element, ValueAt value_at, unsigned count = isa::warp_size) {
    llvm::SmallVector<llvm::Constant*, isa::warp_size> values;
    for (unsigned i = 0; i < count; ++i) values.push_back(number(element, uint64_t(value_at(i))));
    return llvm::ConstantVector::get(values);
  }

  // `count` elements, of which the i-th is element `index_at(i)` of `vector`; -1 stands for any value.
  template <class IndexAt>
  llvm::Value* rearrange(llvm::Value* vector, unsigned count, IndexAt index_at) {
    llvm::SmallVector<int, isa::warp_size> indices;
    for (unsigned i = 0; i < count; ++i) indices.push_back(int(index_at(i)));
    return CreateShuffleVector(vector, indices);
  }
  llvm::Value* slice(llvm::Value* vector, unsigned first, unsigned count);
  llvm::Value* concatenate(llvm::ArrayRef<llvm::Value*> vectors);  // a power of two of them, all of one type

  bool is_whole_warp(llvm::Value* mask) { return mask == getInt32(isa::all_lanes); }
  // Those that a warp can have at all.
  unsigned lane_count() const { return host_.has_half_warps ? isa::warp_size / 2 : isa::warp_size; }
  llvm::Value* possible_lanes() { return getInt32(isa::all_lanes >> (isa::warp_size - lane_count())); }
  llvm::Value* lanes_of(llvm::Value* mask);
  // `count` flags for a vector of `element`: the i-th is the mask's bit `lane_at(i)`, or clear where that is -1.
  llvm::Value* flags_of(llvm::Value* mask, llvm::Type* element, unsigned count,
                        llvm::function_ref<int(unsigned)> lane_at);
  // The lanes of `mask` from one vector, and the others from another.
  llvm::Value* blend(llvm::Value* mask, llvm::Value* chosen, llvm::Value* others);
  llvm::Value* mask_of(llvm::Value* flags) { return CreateBitCast(flags, getIntNTy(count_of(flags))); }
  // An integer of as many bits as the row has lanes.
  llvm::Value* row_of(llvm::Value* mask, unsigned row, unsigned row_length) {
    return CreateTrunc(CreateLShr(mask, uint64_t{row} * row_length), getIntNTy(row_length));
  }
  llvm::Value* first_lane(llvm::Value* mask) { return CreateBinaryIntrinsic(llvm::Intrinsic::cttz, mask, getFalse()); }
  // Whether a flag, or a vector of flags in the lanes of `mask`, is set nowhere.
  llvm::Value* none_of(llvm::Value* flags, llvm::Value* mask);

  llvm::Value* offset(llvm::Value* pointer, uint64_t bytes) { return CreateGEP(getInt8Ty(), pointer, getInt64(bytes)); }
  llvm::Value* offset(llvm::Value* pointer, llvm::Value* bytes) { return CreateGEP(getInt8Ty(), pointer, bytes); }

  // Calls a function that is defined once a module, for a long sequence that many places need. `define` gets a builder
  // at its start, and its parameters.
  llvm::Value* call_helper(const std::string& name, llvm::Type* result, const Values& arguments,
                           llvm::function_ref<void(WarpBuilder& inside, const Values& parameters)> define);

  // For where control passes to the machine's code, which is slow while the vectors' upper halves are in use.
  void clear_upper_halves();

  void prefetch(llvm::Value* pointer, bool to_write);

  // Members of the context, the block and the grid, by offset. Fixed ones do not change while the function runs.
  llvm::Value* context() const { return context_; }
  void set_context(llvm::Value* context) { context_ = context; }
  llvm::Value* context_member(size_t member) { return offset(context(), member); }
  llvm::LoadInst* load_fixed(llvm::Type* type, llvm::Value* pointer);
  llvm::Value* context_value(llvm::Type* type, size_t member) { return load_fixed(type, context_member(member)); }
  // These two load at the start of a region's function, once for all warps of a sweep.
  llvm::Value* block_value(llvm::Type* type, size_t member);
  llvm::Value* grid_value(llvm::Type* type, size_t member);
  llvm::Value* frame_member(uint32_t member);
  llvm::Value* live_lanes() {
    return CreateLoad(getInt32Ty(), context_member(offsetof(machine::WarpContext, warp.live)));
  }

 private:
  llvm::Function& function_;
  HostFeatures host_;
  llvm::Value* context_ = nullptr;  // the machine::WarpContext; a helper has none unless it sets one
};

}  // namespace drywarp::jit
