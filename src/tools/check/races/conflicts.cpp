#include "check/races/conflicts.h"

#include <cstring>

#include "check/races/advice.h"

namespace drywarp::check {
namespace {

Party party_of(const Activity& activity, const Accessor& who, Record record) {
  return {activity, who, (record & record::writes) != 0, (record & record::strong) != 0};
}

// A volatile access that is not strong by itself may still be one side of a flag.
bool are_both_strong(const Party& a, const Party& b, const Region& region) {
  if (!a.activity.is_kernel()) return false;
  const auto is_flag = [&](const Party& weak, const Party& strong) {
    return strong.is_strong && weak.site().strength == Strength::volatile_ &&
           (strong.site().waits || (region.is_shared() && strong.site().strength == Strength::strong));
  };
  return (a.is_strong && b.is_strong) || is_flag(a, b) || is_flag(b, a);
}

}  // namespace

bool Conflicts::is_idiom(const Conflict& conflict, const Party& earlier, const Party& later) {
  const Site& site = later.site();
  if (!earlier.activity.is_kernel()) {
    if (!site.waits) return false;
    Clock clock = earlier.activity.before;  // a copy or a memset has set the flag
    clock.raise(earlier.activity.chain, earlier.activity.tick);
    ordering_.learn(*conflict.warp, *conflict.region, conflict.offset, clock);
    return true;
  }
  const Site& other = earlier.site();
  const bool is_same_launch = &earlier.activity == &later.activity;
  if (are_both_strong(earlier, later, *conflict.region)) {
    if (std::min(site.scope, other.scope) < scope_between(earlier, later)) return false;
    // Whatever came before the other kernel is complete, fence or no fence.
    if (!is_same_launch && site.waits && earlier.writes)
      ordering_.learn(*conflict.warp, *conflict.region, conflict.offset, earlier.activity.before);
    return true;
  }
  // The manual's own loop around atomicCAS starts from a plain read, whose value is only a guess.
  if ((site.compares && !earlier.writes) || (other.compares && !later.writes)) return true;
  return (conflict.earlier & record::repeated) != 0 && !later.writes && are_of_one_warp(earlier, later);
}

bool Conflicts::judge(const Conflict& conflict) {
  const Era* era = ordering_.era_of(conflict.earlier);
  if (era == nullptr) return false;
  const Party earlier = party_of(*era->activity, era->accessor(conflict.earlier), conflict.earlier);
  const Party later = party_of(*context_.activity, conflict.who, conflict.mine);
  if (is_idiom(conflict, earlier, later)) return false;

  const Party& reader = later.writes ? earlier : later;
  const Party& writer = later.writes ? later : earlier;
  if (reader.writes || &reader.activity != &later.activity || !idle_reads.is_idle(reader.who)) {
    report(conflict);
    return true;
  }
  const std::tuple key{reader.who.block, reader.who.thread, reader.who.site, writer.activity.key(writer.who)};
  ++suspects_.try_emplace(key, conflict, conflict.region->shared_from_this(), reader.who).first->second.count;
  return false;
}

void Conflicts::judge_if_changed(const Conflict& conflict, const std::byte* word) {
  std::memcpy(overwrites_.emplace_back(conflict, word).old.data(), word, sizeof Overwrite::old);
}

void Conflicts::judge_changes() {
  for (const auto& [conflict, word, old] : overwrites_) {
    bool has_changed = false;
    isa::for_each_lane(isa::Mask(conflict.mine & conflict.earlier & record::bytes),
                       [&, word = word, old = old](unsigned byte) { has_changed |= word[byte] != old[byte]; });
    if (has_changed) judge(conflict);
  }
  overwrites_.clear();
}

void Conflicts::end_cluster() {
  for (auto& [key, suspect] : suspects_) {
    while (!idle_reads.is_idle(suspect.reader) && suspect.count-- != 0) report(suspect.conflict);
  }
  suspects_.clear();
  overwrites_.clear();
}

void Conflicts::report(const Conflict& conflict) {
  const Era* era = ordering_.era_of(conflict.earlier);
  if (era == nullptr) return;
  const Party earlier = party_of(*era->activity, era->accessor(conflict.earlier), conflict.earlier);
  const Party later = party_of(*context_.activity, conflict.who, conflict.mine);
  const Distance distance = distance_between(earlier, later);
  context_.reporter.report(
      {Kind::race, later.activity.key(later.who), earlier.activity.key(earlier.who), uint64_t(distance)}, [&] {
        const bool is_out_of_scope = are_both_strong(earlier, later, *conflict.region);
        if (distance == Distance::launches && !is_out_of_scope)
          return describe_race_of_activities(earlier, later, *conflict.region, conflict.offset);
        return describe_race(earlier, later, *conflict.region, conflict.offset, conflict.element_size,
                             is_out_of_scope ? advise_on_scope() : advise(earlier, later));
      });
}

}  // namespace drywarp::check
