#include "check/races/remote_accesses.h"

#include <fmt/core.h>

#include "machine/program/places.h"

namespace drywarp::check {

void RemoteAccesses::note(const Access& access, const Group& group) {
  Accessor who = context_.who(*access.warp, access.thread_of(isa::first_lane(group.lanes)), access.site);
  who.epoch = ordering_.epoch_of(*access.warp);
  const Record flags = (access.writes ? record::writes : 0) | (access.is_asynchronous ? record::asynchronous : 0);
  latest_[{context_.index_of(*access.warp), group.rank, flags}] = who;
  if (!ordering_.knows_other_blocks(*access.warp)) report(context_.activity->party(who, flags), group.rank, true);
}

void RemoteAccesses::end_cluster(bool has_ended) {
  for (const auto& [key, who] : latest_) {
    const auto [warp, rank, flags] = key;
    if (has_ended && !ordering_.is_known_in(rank, who, flags))
      report(context_.activity->party(who, flags), rank, false);
  }
  latest_.clear();
}

void RemoteAccesses::report(const Party& party, uint32_t rank, bool is_early) {
  context_.reporter.report({Kind::race, context_.sites.key(party.who.site), 0, is_early}, [&] {
    const isa::Dim3 grid = context_.activity->grid;
    Finding finding = context_.finding(
        fmt::format("race on the shared memory of a block that may {}",
                    is_early ? "not have started," : "have exited,"),
        is_early ? "call cluster.sync() before the first access to another block's shared memory"
                 : "call cluster.sync() before the blocks exit, after the last access to each other's shared memory");
    finding.places = {party.place()};
    finding.places[0].role += ", in block " + machine::coordinates(grid.point(context_.block_ranks[rank]), grid);
    return finding;
  });
}

}  // namespace drywarp::check
