// The blocks that one host thread runs together: a cluster, a batch, or in most launches a single block.
#pragma once

#include <memory>
#include <vector>

#include "isa/async/in_flight.h"
#include "isa/matrix/tensor_memory.h"
#include "machine/execution/block.h"

namespace drywarp::machine {

// Its storage is reused from one cluster of a grid to the next, and from grid to grid.
class Cluster {
 public:
  // Becomes the cluster of `grid` that has the given rank, and is the `order`-th to start.
  void start(const Grid& grid, uint64_t rank, uint64_t order);
  // The same for the one after this, which has finished. Small blocks take less time than `start`.
  bool start_next() {
    if (index_.x + 1 >= quick_row_length_ || !blocks_[0]->start_next()) return false;
    ++index_.x;
    ++rank_;
    ++hotness_.cluster_order;
    return true;
  }

  // Progress::blocked means that nothing can ever move again.
  Progress run() {
    const uint64_t issued = in_flight_.next_id();
    Progress progress = block_count_ == 1 ? blocks_[0]->run(random_) : run_blocks();
    // The warps of a pipeline always wait for each other, and for no other cluster.
    if (progress == Progress::polling && in_flight_.next_id() != issued) progress = Progress::gave_way;
    if (!in_flight_.empty()) progress == Progress::finished ? in_flight_.complete_all() : in_flight_.let_time_pass();
    if (uses_tensor_memory_ && progress == Progress::finished) reset_tensor_memory();
    if (progress == Progress::finished && observer_) observer_->finished();
    return progress != Progress::finished && pass_barrier() ? Progress::gave_way : progress;
  }

  // Gives it the host thread's own things. `random`, if given, orders the warps.
  void move_to(isa::DeferredAtomics& deferred, std::mt19937_64* random);

  // Has its warps watched, unless they are already under this watch.
  void join_watch(uint64_t watch);
  // It says `stuck` only once in each watch.
  Verdict take_verdict();

  std::span<const std::unique_ptr<Block>> blocks() const { return std::span(blocks_).first(block_count_); }
  const Block& running_block() const { return *blocks_[running_]; }
  ClusterObserver* observer() const { return observer_.get(); }

 private:
  void assign(const Grid& grid);
  void start_blocks();
  Progress run_blocks();
  bool pass_barrier();
  void reset_tensor_memory();

  std::optional<uint64_t> grid_id_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<std::byte*> shared_;
  std::vector<isa::TensorMemory> tensor_memory_;
  bool uses_tensor_memory_ = false;
  size_t block_count_ = 0;
  isa::Dim3 extent_;
  size_t running_ = 0;
  uint64_t rank_ = 0;
  isa::Dim3 index_;
  uint32_t quick_row_length_ = 0;  // the grid's, or 0 where start_next is of no use
  uint64_t watch_ = 0;
  bool was_found_stuck_ = false;
  bool had_operations_in_flight_ = false;  // when it joined the watch
  isa::DeferredAtomics* deferred_ = nullptr;
  std::mt19937_64* random_ = nullptr;
  bool completes_at_random_ = false;
  isa::InFlight in_flight_;
  HotnessCounter hotness_;
  std::shared_ptr<ClusterObserver> observer_;
};

}  // namespace drywarp::machine
