// A block: its warps, its shared memory and its barriers.
#pragma once

#include <array>
#include <random>
#include <span>

#include "machine/execution/warp.h"
#include "machine/memory/shared_window.h"

namespace drywarp::machine {

// What came of running a block or a cluster for a while, from the least hopeful on.
enum class Progress : uint8_t { finished, blocked, polling, gave_way, paused };

// Plain data between runs, so any number can be resident, and any thread can take one up.
class Block {
 public:
  // `place` has what the block's cluster gives it.
  void assign(const Grid& grid, const isa::Block& place, HotnessCounter& hotness);
  void start(isa::Dim3 index);
  // Starts over as the next block in x, if that is quick because this one has been nothing but sweeps.
  bool start_next() {
    if (swept_code_ == nullptr || !swept_code_->is_whole) return false;
    ++state_.index.x;
    live_ = ready_ = all_;
    together_ = swept_code_->start;
    rewind_warps();
    return true;
  }

  // Runs until each warp has finished, is blocked, or has given way once; in a batch also until they have paused.
  // `random`, if given, orders the warps.
  Progress run(std::mt19937_64* random);

  void set_deferred(isa::DeferredAtomics& deferred) { state_.deferred = &deferred; }
  // Lets warps that were blocked look again.
  void wake();

  const isa::Block& state() const { return state_; }
  const SharedWindow& shared() const { return shared_; }
  std::span<Warp> warps() { return std::span(warps_).first(warp_count_); }
  std::span<const Warp> warps() const { return std::span(warps_).first(warp_count_); }
  bool is_live(const Warp& warp) const { return (live_ >> warp.context().warp.index & 1) != 0; }
  const Warp& running_warp() const { return warps_[sweep_.warp]; }

 private:
  using WarpSet = uint32_t;  // one bit a warp

  struct Barrier {
    uint32_t arrived = 0;   // warps
    uint32_t expected = 0;  // warps, or 0 for all that are live
    WarpSet waiting = 0;
    WarpSet parked = 0;  // those waiting ones that Warp::pass_barrier must move on
    uint32_t votes = 0;
    uint32_t true_votes = 0;
  };

  // An observer may look at warps that have not begun.
  void rewind_warps() {
    if (swept_code_->rewinds_warps && observer_ == nullptr) return;
    for (Warp& warp : warps()) warp.rewind();
  }
  std::optional<Progress> sweep();
  Progress take_turns(std::mt19937_64* random);
  bool can_sweep() const;
  void arrive(unsigned index);
  void release_if_complete(Barrier& barrier);

  const Grid* grid_ = nullptr;
  ClusterObserver* observer_ = nullptr;
  isa::Block state_;
  SharedWindow shared_;
  std::vector<Warp> warps_;
  uint32_t warp_count_ = 0;
  Sweep sweep_;  // its warp is the running one outside of sweeps too
  // While it has code, all warps go on from here, and their own entries are stale.
  CompiledRoutine::OsrEntry together_;
  const CompiledRoutine* swept_code_ = nullptr;  // if the warps have only been part of sweeps since they began it
  // A sweep that has ended early has run this many warps, of which the last came to this side exit.
  uint32_t swept_warps_ = 0;
  uint32_t last_side_exit_ = 0;
  WarpSet all_ = 0;
  WarpSet live_ = 0;
  WarpSet ready_ = 0;
  WarpSet blocked_ = 0;
  bool may_sweep_ = false;
  bool uses_named_barriers_ = true;
  std::array<Barrier, isa::barrier_count> barriers_;
};

}  // namespace drywarp::machine
