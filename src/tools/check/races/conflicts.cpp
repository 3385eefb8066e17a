#include "check/races/conflicts.h"

#include <cstring>

#include "check/races/advice.h"

namespace drywarp::check {
namespace {

// For a volatile access that is not strong by itself.
bool may_meet(const Party& weak, const Party& other, const Region& region) {
  const Site& site = weak.site();
  if (site.strength == Strength::plain || other.site().strength == Strength::plain) return false;
  if (site.waits || site.only_steers) return true;
  return other.is_strong && (region.is_shared() || other.site().waits || !weak.writes || !other.writes);
}

bool are_both_strong(const Party& a, const Party& b, const Region& region) {
  if (!a.activity.is_kernel()) return false;
  return (a.is_strong && b.is_strong) || (!a.is_strong && may_meet(a, b, region)) ||
         (!b.is_strong && may_meet(b, a, region));
}

// Atomics on bytes are built from those on words.
bool keeps_other_bytes(const Site& site, Record other) {
  return site.compares && (other & record::bytes) != record::bytes;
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
    if (Record& write = conflict.region->writes[conflict.offset / 4]; site.waits && peek(write) == conflict.earlier)
      poke(write, conflict.earlier | record::repeated);
    return true;
  }
  // Threads take turns at a flag, as a ticket lock's holders do.
  if ((conflict.earlier & record::repeated) != 0 && site.strength != Strength::plain &&
      other.strength != Strength::plain && earlier.activity.sites->has().waits_for_memory)
    return true;
  if (keeps_other_bytes(site, conflict.earlier) || keeps_other_bytes(other, conflict.mine)) return true;
  // Without a trigger, a dependent launch starts only when its primary's threads have exited. That their stores have
  // landed by then is not promised, though CUB relies on it.
  if (is_primary_of(earlier, later) && !earlier.activity.sites->has().triggers_dependents &&
      (!earlier.writes || later.activity.sites->is_of_toolkit()))
    return true;
  // The manual's own loop around atomicCAS starts from a plain read, whose value is only a guess.
  if ((site.compares && !earlier.writes) || (other.compares && !later.writes)) return true;
  return (conflict.earlier & record::repeated) != 0 && !later.writes && are_of_one_warp(earlier, later);
}

bool Conflicts::judge(const Conflict& conflict) {
  const Era* era = ordering_.era_of(conflict.earlier);
  if (era == nullptr) return false;
  const Party earlier = era->party(conflict.earlier);
  const Party later = context_.activity->party(conflict.who, conflict.mine);
  if (is_idiom(conflict, earlier, later)) return false;

  const Party& reader = later.writes ? earlier : later;
  const Party& writer = later.writes ? later : earlier;
  if (reader.writes || reader.is_asynchronous || &reader.activity != &later.activity ||
      !idle_reads.is_idle(reader.who)) {
    report(conflict, std::nullopt);
    return true;
  }
  const std::tuple key{reader.who.block, reader.who.thread, reader.who.site, writer.activity.key(writer.who)};
  const auto [suspect, is_new] = suspects_.try_emplace(key, conflict, conflict.region->shared_from_this(), reader.who);
  if (is_new && &earlier.activity == &later.activity) suspect->second.advice = operations_.advise(earlier, later);
  ++suspect->second.count;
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
    while (!idle_reads.is_idle(suspect.reader) && suspect.count-- != 0) report(suspect.conflict, suspect.advice);
  }
  suspects_.clear();
  overwrites_.clear();
}

void Conflicts::report(const Conflict& conflict, const std::optional<Advice>& given) {
  const Era* era = ordering_.era_of(conflict.earlier);
  if (era == nullptr) return;
  const Party earlier = era->party(conflict.earlier);
  const Party later = context_.activity->party(conflict.who, conflict.mine);
  const Distance distance = distance_between(earlier, later);
  context_.reporter.report(
      {Kind::race, later.activity.key(later.who), earlier.activity.key(earlier.who), uint64_t(distance)}, [&] {
        const bool is_out_of_scope = are_both_strong(earlier, later, *conflict.region);
        if (distance == Distance::launches && !is_out_of_scope)
          return describe_race_of_activities(earlier, later, *conflict.region, conflict.offset);
        const std::optional<Advice> special = is_out_of_scope ? advise_on_scope()
                                              : given         ? given
                                                              : operations_.advise(earlier, later);
        Finding finding = describe_race(earlier, later, *conflict.region, conflict.offset, conflict.element_size,
                                        special ? *special : advise(earlier, later, conflict.region->is_shared()));
        if (distance != Distance::launches) histories.add_to(finding, earlier, later);
        return finding;
      });
}

}  // namespace drywarp::check
