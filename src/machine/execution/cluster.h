// The blocks that one host thread runs together: a cluster, a gang, or in most launches a single block.
#pragma once

#include <memory>
#include <vector>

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
    ++sampler_.cluster_order;
    return true;
  }

  // Progress::blocked means that nothing can ever move again.
  Progress run(std::mt19937_64* random) {
    const Progress progress = block_count_ == 1 ? blocks_[0]->run(random) : run_blocks(random);
    if (progress == Progress::finished && observer_) observer_->finished();
    return progress != Progress::finished && pass_barrier() ? Progress::gave_way : progress;
  }

  // Before it runs on another host thread than before.
  void set_sums(isa::PendingSums& sums);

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
  Progress run_blocks(std::mt19937_64* random);
  bool pass_barrier();

  std::optional<uint64_t> grid_id_;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<std::byte*> shared_;
  size_t block_count_ = 0;
  isa::Dim3 extent_;
  size_t running_ = 0;
  uint64_t rank_ = 0;
  isa::Dim3 index_;
  uint32_t quick_row_length_ = 0;  // the grid's, or 0 where start_next is of no use
  uint64_t watch_ = 0;
  bool was_found_stuck_ = false;
  isa::PendingSums* sums_ = nullptr;
  Sampler sampler_;
  std::shared_ptr<ClusterObserver> observer_;
};

}  // namespace drywarp::machine
