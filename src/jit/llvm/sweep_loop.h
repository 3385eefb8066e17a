// The outer loop of a region's function, over the warps of a machine::Sweep.
#pragma once

#include "jit/llvm/warp_builder.h"

namespace drywarp::jit {

class SweepLoop {
 public:
  // Begins the builder's function, and sets its context to that of the warp whose turn it is.
  explicit SweepLoop(WarpBuilder& builder);

  // Where each turn starts. The block is the caller's to fill.
  llvm::BasicBlock* turn_start() const { return turn_start_; }
  // Ends the block with the end of a turn, at the side exit of that index.
  void end_turn(llvm::BasicBlock* from, uint32_t side_exit);
  bool has_turn_ends() const { return side_exit_->getNumIncomingValues() != 0; }

 private:
  llvm::BasicBlock* turn_start_;
  llvm::PHINode* side_exit_ = nullptr;
};

}  // namespace drywarp::jit
