// Checks that the threads which a barrier or a member mask names really meet there.
#pragma once

#include "check/context.h"
#include "machine/execution/cluster.h"

namespace drywarp::check {

class Convergence {
 public:
  explicit Convergence(Context& context)
      : context_(context), warps_(context.warp_count()), blocks_(context.block_ranks.size()) {}

  void start_cluster(const machine::Cluster& cluster);
  void note_store(const isa::Warp& warp, isa::Mask lanes, SiteId site);

  // For the barrier of __syncthreads(). An aligned one must be the same instruction for all threads.
  void arrive(const isa::Warp& warp, isa::Mask lanes, SiteId site, bool is_aligned);
  void barrier_passed(const isa::Block& block);
  void check_masks(const isa::Warp& warp, isa::Mask active, SiteId site, const isa::Lanes<isa::Mask>& masks);

  void report_deadlock(const std::optional<std::string>& cause);

 private:
  struct WarpState {
    isa::Lanes<SiteId> latest_stores;  // valid in the lanes of `stored`
    isa::Mask stored = 0;
  };
  struct BlockState {
    std::optional<Accessor> first_arrival;
    std::optional<Accessor> first_aligned_arrival;
    uint32_t arrivals = 0;
    std::pair<SiteId, uint32_t> examined{};  // the latest barrier that lacked threads, and how many it had
  };

  // A thread that has exited no longer counts, and may rightly have left early. But one that has stored where `site`
  // leads to has gone round it. Gives such a store among `exited`.
  std::optional<Accessor> find_bypass(const isa::Warp& warp, isa::Mask exited, SiteId site);
  void report_mask(const isa::Warp& warp, unsigned lane, SiteId site, uint64_t variant,
                   const std::function<std::string()>& reason);

  Context& context_;
  const machine::Cluster* cluster_ = nullptr;
  std::vector<WarpState> warps_;
  std::vector<BlockState> blocks_;
  std::map<std::pair<SiteId, SiteId>, bool> leads_on_;
};

// Where the next instruction of some lanes is.
Place place_of(const machine::Routine& routine, const ptx::Instruction& instruction, std::string role);

}  // namespace drywarp::check
