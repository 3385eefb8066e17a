// Moves a warp's data between memory and a vector, by the pattern of the lanes' addresses.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

// Data is a vector of all lanes' bytes in order, in units of at most 8. Idle lanes change nothing and never fault, and
// where several lanes store to one place the last wins, as in the interpreter.
//
// Each member stores `data` if it is given, and otherwise loads and returns it.
class Transfer {
 public:
  // `size` is each lane's, in bytes. Private memory is used by no other host thread.
  Transfer(WarpBuilder& builder, unsigned size, llvm::Value* lanes, llvm::Value* data, bool is_private = false);

  static llvm::FixedVectorType* data_type(WarpBuilder& builder, unsigned size);
  // Whether `strided` moves lanes of this size and distance one by one, wherever they are.
  static bool is_sparse(unsigned size, int64_t stride);

  // Each row has a pointer, and its lanes are `stride` bytes apart.
  llvm::Value* strided(llvm::ArrayRef<llvm::Value*> rows, int64_t stride);
  // A vector of signed offsets from `base`, about which nothing is known.
  llvm::Value* scattered(llvm::Value* base, llvm::Value* offsets);

 private:
  enum class Masking : uint8_t { none, by_processor, by_rewriting };

  llvm::Value* one_place(llvm::ArrayRef<llvm::Value*> rows);
  llvm::Value* dense(llvm::ArrayRef<llvm::Value*> rows, unsigned stride, Masking masking);
  llvm::Value* lie_within_used_pages(llvm::ArrayRef<llvm::Value*> rows, unsigned stride);
  llvm::Value* mostly_unmasked(llvm::ArrayRef<llvm::Value*> rows, unsigned stride);
  llvm::Value* sparse(llvm::ArrayRef<llvm::Value*> rows, int64_t stride);
  llvm::Value* lane_by_lane(llvm::function_ref<llvm::Value*(unsigned lane)> pointer_of);
  llvm::Value* through_memory(llvm::Value* base, llvm::Value* offsets);
  void store_active_lanes(llvm::Value* base, llvm::Value* offsets);
  llvm::Value* call_helper(const std::string& name, Values arguments,
                           llvm::function_ref<void(Transfer& inside, const Values& arguments)> define);
  void finish_helper(llvm::Value* result);

  WarpBuilder& ir_;
  unsigned size_;
  llvm::IntegerType* unit_;
  unsigned units_;  // a lane
  llvm::Value* lanes_;
  llvm::Value* data_;
  bool is_private_;
};

}  // namespace drywarp::jit
