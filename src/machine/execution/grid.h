// A launch while it runs: what all its blocks share.
#pragma once

#include "machine/launch.h"
#include "machine/program/kernel.h"
#include "machine/program/tiering.h"

namespace drywarp::machine {

class Grid final : private isa::GridServices {
 public:
  Grid(Launch launch, uint64_t id, const AddressSpace& memory, Tiering& tiering, unsigned threads);
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;

  const Launch& launch() const { return launch_; }
  const Kernel& kernel() const { return *launch_.kernel; }
  const Policy& policy() const { return kernel().policy(); }
  const isa::Grid& state() const { return state_; }
  const AddressSpace& memory() const { return memory_; }
  // The blocks that run, which need not be those that were launched.
  const Grouping& grouping() const { return grouping_; }
  Geometry geometry() const { return geometry_; }

  // Blocks run in clusters: the launch's own, single blocks, or batches. A batch is a few neighbours that take turns as
  // their warps do, and know nothing of each other.
  isa::Dim3 clusters() const { return clusters_; }
  isa::Dim3 cluster_extent() const { return cluster_extent_; }
  uint64_t cluster_threads() const { return cluster_extent_.volume() * grouping_.block.volume(); }
  uint64_t max_resident_clusters() const {
    return std::max<uint64_t>(1, launch_.max_resident_blocks * launch_.block.volume() / cluster_threads());
  }
  bool has_batches() const { return cluster_extent_ != state_.cluster_size; }
  uint32_t shared_size() const {
    return kernel().dynamic_shared_start() + launch_.dynamic_shared +
           uint32_t(kernel().program().gap_around(UINT32_MAX));
  }

  const CompiledRoutine* code_for(Routine& routine) const { return tiering_.code_for(routine, geometry_); }
  // Reports that another period was spent in `routine`, for the cluster that was `order`-th to start.
  void sample(Routine& routine, uint64_t order, Stage stage) const;

  // In a kernel that cancels clusters, those beyond the resident ones have a queue, from which both starting and
  // cancelling take. This gives the rank of the cluster to start in the place of `rank`, or nothing if none is left.
  std::optional<uint64_t> claim_cluster(uint64_t rank) const;

  // The virtual clock starts over, so that a part of the launch can be repeated.
  void restart_clock() { clock_reads_ = 0; }

  // "transpose<<<(64,64), (32,8)>>>"
  std::string describe() const;

 private:
  uint32_t choose_batch_size(unsigned threads) const;
  std::byte* find(uint64_t address, size_t size, bool writes) const override;
  std::optional<uint64_t> virtual_time() const override;
  void count_trigger() const override;
  std::optional<isa::Dim3> cancel_cluster() const override;
  bool has_primary_ended() const override { return !launch_.has_primary_ended || launch_.has_primary_ended(); }

  Launch launch_;
  const AddressSpace& memory_;
  Tiering& tiering_;
  Grouping grouping_;
  Geometry geometry_;
  isa::Grid state_;
  isa::Dim3 cluster_extent_;
  isa::Dim3 clusters_;
  // Away from the members that every warp reads.
  alignas(64) mutable std::atomic<uint64_t> triggers_ = 0;
  mutable std::atomic<uint64_t> clock_reads_ = 0;
  mutable std::atomic<uint64_t> dequeued_clusters_ = 0;
};

}  // namespace drywarp::machine
