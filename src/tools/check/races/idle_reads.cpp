#include "check/races/idle_reads.h"

namespace drywarp::check {

void IdleReads::start_cluster() {
  for (const size_t index : used_) stored_[index] = 0;
  used_.clear();
}

std::vector<IdleReads::Outlet> IdleReads::outlets_of(SiteId read) const {
  const Sites& sites = context_.sites;
  const DataFlow::Reach reach = sites.reach_of(read);
  std::vector<Outlet> outlets;
  if (reach.steers || sites[read].writes) return outlets;
  for (const DataFlow::Store& store : reach.stores)
    outlets.push_back({sites.access_at(sites[read].function, store.instruction), store.by_any_lane});
  for (SiteId site = 0; reach.enters_calls && site < sites.size(); ++site) {
    if (sites[site].function != sites[read].function) outlets.push_back({site, true});
  }
  return outlets;
}

bool IdleReads::is_idle(const Accessor& reader) {
  const std::optional<size_t> warp = context_.index_of(reader);
  if (!warp) return false;
  const auto [entry, is_new] = outlets_.try_emplace(reader.site);
  if (is_new) entry->second = outlets_of(reader.site);
  return !entry->second.empty() && std::ranges::none_of(entry->second, [&](const Outlet& outlet) {
    const isa::Mask lanes = outlet.by_any_lane ? isa::all_lanes : isa::lane_bit(reader.lane());
    return (stored_[*warp * context_.sites.size() + outlet.store] & lanes) != 0;
  });
}

}  // namespace drywarp::check
