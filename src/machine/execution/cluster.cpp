#include "machine/execution/cluster.h"

#include <utility>

namespace drywarp::machine {

void Cluster::assign(const Grid& grid) {
  extent_ = grid.cluster_extent();
  const size_t count = extent_.volume();
  while (blocks_.size() < count) blocks_.push_back(std::make_unique<Block>());
  shared_.resize(count);
  tensor_memory_.resize(count);
  for (isa::TensorMemory& memory : tensor_memory_) memory.reset();
  uses_tensor_memory_ = grid.kernel().uses_tensor_memory();
  block_count_ = count;
  observer_.reset();  // first, so that a grid's observer can tell which of its own are free
  if (grid.launch().observer) observer_ = grid.launch().observer->observe_clusters(grid);
  for (uint32_t rank = 0; rank < count; ++rank) {
    const uint32_t first = grid.has_batches() ? rank : 0;  // of the cluster that the block sees
    blocks_[rank]->assign(grid,
                          {.grid = &grid.state(),
                           .cluster_rank = rank - first,
                           .cluster_shared = &shared_[first],
                           .cluster_tensor_memory = &tensor_memory_[first],
                           .observer = observer_.get(),
                           .in_flight = &in_flight_,
                           .deferred = deferred_},
                          hotness_);
    shared_[rank] = blocks_[rank]->shared().start();
  }
  in_flight_.clear(observer_ ? std::bind_front(&ClusterObserver::operation_completed, observer_.get())
                             : isa::InFlight::Listener());
  completes_at_random_ = grid.policy().completes_at_random;
  in_flight_.set_random(completes_at_random_ ? random_ : nullptr);
  grid_id_ = grid.state().id;
  quick_row_length_ = count == 1 && !observer_ ? grid.clusters().x : 0;
  running_ = 0;
  rank_ = 0;
  index_ = {0, 0, 0};
}

void Cluster::start(const Grid& grid, uint64_t rank, uint64_t order) {
  if (grid_id_ != grid.state().id) assign(grid);
  // Divisions are slow.
  if (rank == rank_ + 1 && index_.x + 1 < grid.clusters().x) {
    ++index_.x;
  } else {
    index_ = grid.clusters().point(rank);
  }
  rank_ = rank;
  hotness_.cluster_order = order;
  start_blocks();
  if (observer_) observer_->started(*this);
}

void Cluster::move_to(isa::DeferredAtomics& deferred, std::mt19937_64* random) {
  random_ = random;
  in_flight_.set_random(completes_at_random_ ? random : nullptr);
  deferred_ = &deferred;
  for (const auto& block : blocks()) block->set_deferred(deferred);
}

void Cluster::start_blocks() {
  if (block_count_ == 1) return blocks_[0]->start(index_);
  const isa::Dim3 size = extent_;
  for (size_t i = 0; i < block_count_; ++i) {
    const isa::Dim3 within = size.point(i);
    blocks_[i]->start({index_.x * size.x + within.x, index_.y * size.y + within.y, index_.z * size.z + within.z});
  }
}

Progress Cluster::run_blocks() {
  Progress progress = Progress::finished;
  for (uint64_t due = (uint64_t{1} << block_count_) - 1; due != 0;) {
    for (uint64_t round = std::exchange(due, 0); round != 0; round &= round - 1) {
      running_ = size_t(std::countr_zero(round));
      const Progress made = blocks_[running_]->run(random_);
      if (made == Progress::paused) {
        due |= uint64_t{1} << running_;
      } else {
        progress = std::max(progress, made);
      }
    }
  }
  return progress;
}

void Cluster::reset_tensor_memory() {
  for (running_ = 0; running_ < block_count_; ++running_) {
    if (!tensor_memory_[running_].reset()) isa::raise({isa::FaultKind::tensor_memory_leak});
  }
  running_ = 0;
}

void Cluster::join_watch(uint64_t watch) {
  if (std::exchange(watch_, watch) == watch) return;
  was_found_stuck_ = false;
  had_operations_in_flight_ = !in_flight_.empty();
  for (const auto& block : blocks()) {
    for (Warp& warp : block->warps()) warp.begin_watch();
  }
}

Verdict Cluster::take_verdict() {
  Verdict verdict = had_operations_in_flight_ ? Verdict::moves : Verdict::stuck;
  for (const auto& block : blocks()) {
    for (const Warp& warp : block->warps()) verdict = std::min(verdict, warp.verdict());
  }
  return verdict == Verdict::stuck && std::exchange(was_found_stuck_, true) ? Verdict::open : verdict;
}

bool Cluster::pass_barrier() {
  for (const auto& block : blocks()) {
    for (const Warp& warp : block->warps()) {
      if (block->is_live(warp) && !warp.has_arrived_in_cluster()) return false;
    }
  }
  for (const auto& block : blocks()) {
    block->state().flush_deferred();
    for (Warp& warp : block->warps()) warp.pass_cluster_barrier();
    block->wake();
  }
  if (observer_) observer_->cluster_barrier_passed();
  return true;
}

}  // namespace drywarp::machine
