#include "check/races/obligations.h"

namespace drywarp::check {

Obligations::Obligations(Context& context)
    : context_(context),

      warps_(context.sites.has().operations ? context.warp_count() : 0),
      has_released_(context.block_ranks.size()) {}

void Obligations::start_cluster() {
  std::ranges::fill(warps_, WarpState{});
  has_released_.assign(has_released_.size(), false);
}

void Obligations::bulk_store_issued(const isa::Warp& warp, unsigned lane, SiteId site) {
  state_of(warp).latest_store = context_.who(warp, lane, site);
}

// CUTLASS's epilogues for Blackwell wait between their stores, and leave the last ones in flight on purpose.
void Obligations::blocks_exit() {
  for (const WarpState& warp : warps_) {
    if (!warp.latest_store || warp.waits_for_stores) continue;
    report(*warp.latest_store, "race on the shared memory of a block that exits while a bulk copy may still read it,",
           "issued",
           "commit the copy, and let the same thread wait with cp.async.bulk.wait_group.read 0 before it exits");
  }
}

void Obligations::products_committed(const isa::Warp& warp) {
  if (Products& products = state_of(warp).products; products == Products::fenced) products = Products::committed;
}

// The compiler may move arithmetic past the fence that opens a group, so that one stands for the whole group.
void Obligations::product_issued(const isa::Warp& warp, SiteId site, bool follows_access) {
  const Products products = state_of(warp).products;
  if (products == Products::fenced || (products == Products::committed && !follows_access)) return;
  report(context_.who(warp, 0, site), "race on the registers of a wgmma that no wgmma.fence precedes,", "issued",
         "put wgmma.fence before the first wgmma, and again whenever other instructions have used its registers");
}

void Obligations::reads_remotely(const Access& access, const Group& group) {
  if (has_released_[group.rank] || context_.sites.has().releases_by_access) return;
  const Accessor who = context_.who(*access.warp, access.thread_of(isa::first_lane(group.lanes)), access.site);
  if (!access.is_signal) {
    return report(
        who, "race on another block's shared memory, which that block has not made visible,", "read",
        "a relaxed arrival orders nothing: arrive at the cluster's barrier without .relaxed, or use cluster.sync()");
  }
  report(who, "race on another block's mbarrier, which that block has not made visible,", "used",
         "a relaxed arrival orders nothing: put fence.mbarrier_init.release.cluster between mbarrier.init and the "
         "cluster's barrier, or use cluster.sync()");
}

void Obligations::report(const Accessor& who, const char* message, const char* verb, const char* help) {
  context_.reporter.report({Kind::race, context_.sites.key(who.site), 0, std::hash<std::string_view>{}(message)}, [&] {
    Finding finding = context_.finding(message, help);
    finding.places = {context_.activity->place(who, verb)};
    return finding;
  });
}

}  // namespace drywarp::check
