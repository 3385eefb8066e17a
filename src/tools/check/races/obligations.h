// The fences and waits that the PTX manual demands around operations in flight, and that order no two accesses.
#pragma once

#include "check/context.h"

namespace drywarp::check {

class Obligations {
 public:
  explicit Obligations(Context& context);

  void start_cluster();
  // Reports the warps that have issued bulk stores, and waited for none.
  void blocks_exit();
  void bulk_store_issued(const isa::Warp& warp, unsigned lane, SiteId site);
  void bulk_stores_awaited(const isa::Warp& warp) { state_of(warp).waits_for_stores = true; }

  void product_fenced(const isa::Warp& warp) { state_of(warp).products = Products::fenced; }
  void products_committed(const isa::Warp& warp);
  // With `follows_access`, some path leads to it from another instruction's use of its registers, and has no fence.
  void product_issued(const isa::Warp& warp, SiteId site, bool follows_access);

  // By a fence, or by an arrival at the cluster's barrier that is not relaxed.
  void releases_to_cluster(const isa::Warp& warp) { has_released_[warp.block->cluster_rank] = true; }
  // For a read of another block's shared memory, or the use of its mbarrier.
  void reads_remotely(const Access& access, const Group& group);

 private:
  enum class Products : uint8_t { never_fenced, fenced, committed };
  struct WarpState {
    std::optional<Accessor> latest_store;
    bool waits_for_stores = false;
    Products products = Products::never_fenced;
  };

  WarpState& state_of(const isa::Warp& warp) { return warps_[context_.index_of(warp)]; }
  void report(const Accessor& who, const char* message, const char* verb, const char* help);

  Context& context_;
  std::vector<WarpState> warps_;
  std::vector<bool> has_released_;  // by block
};

}  // namespace drywarp::check
