#include "check/races/races.h"

#include <fmt/core.h>

#include <cstring>

namespace drywarp::check {
namespace {

// The narrowest scope that includes both threads.
Scope scope_between(const Party& a, const Party& b) {
  if (a.activity.device != b.activity.device) return Scope::system;
  if (&a.activity != &b.activity) return Scope::device;
  if (a.who.block == b.who.block) return Scope::block;
  const isa::Dim3 one = a.activity.grid.point(a.who.block), other = a.activity.grid.point(b.who.block);
  const auto agree = [&](unsigned axis) {
    return one[axis] / a.activity.cluster[axis] == other[axis] / a.activity.cluster[axis];
  };
  return agree(0) && agree(1) && agree(2) ? Scope::cluster : Scope::device;
}

struct Advice {
  std::string_view missing;
  std::string_view help;
};

Advice advise(const Party& earlier, const Party& later, bool scope_is_too_narrow) {
  const Sites& sites = *later.activity.sites;
  const Site& first = (*earlier.activity.sites)[earlier.who.site];
  const Site& second = sites[later.who.site];
  if (scope_is_too_narrow) {
    return {
        "outside the scope of one of the two",
        "an atomic such as atomicAdd_block is atomic only within its block; across devices it takes atomicAdd_system"};
  }
  if (first.lines == second.lines && earlier.writes != later.writes && &earlier.activity == &later.activity &&
      scope_between(earlier, later) != Scope::block) {
    return {"with nothing to order the two blocks",
            "update a shared total with an atomic such as atomicAdd, or write to a second array"};
  }
  if (earlier.who.block != later.who.block) {
    return {"with nothing to order the two blocks",
            "blocks run in any order: use two launches or atomics. Data that a flag or a lock guards needs "
            "__threadfence() before the flag is set, and again after it is seen"};
  }
  if (earlier.writes && later.writes && earlier.who.site == later.who.site && earlier.who.epoch == later.who.epoch)
    return {"with another value", "let one thread write it, or combine the values with an atomic"};
  if (earlier.who.thread / isa::warp_size == later.who.thread / isa::warp_size) {
    return {"with no barrier in between",
            "the lanes of a warp need not run in step: put __syncwarp() between the two accesses, or __syncthreads() "
            "if other warps take part"};
  }
  return {"with no barrier in between", "put __syncthreads() between the two accesses"};
}

}  // namespace

// One instruction's lanes within one region.
class Races::Pass {
 public:
  Pass(Races& races, const Access& access, const Group& group)
      : races_(races),
        access_(access),
        group_(group),
        view_(races.ordering_, access),
        writes_(group.region->writes),
        reads_(group.region->reads),
        is_shared_(group.region->is_shared()) {
    const bool is_strong = races.counts_as_strong(access, *group.region);
    flags_ = (access.writes ? record::writes : 0) | (is_strong ? record::strong : 0);
  }

  void run() {
    if (flags_ != record::writes) return for_each_lane<&Pass::read>();
    for_each_lane<&Pass::write>();
  }

 private:
  template <void (Pass::*Visit)(unsigned, uint64_t, Record)>
  void for_each_lane() {
    const uint64_t base = group_.base, size = access_.size;
    const bool is_one_word = size == 4 && access_.alignment == 4;
    uint64_t previous = UINT64_MAX, repeats = 0;
    for (isa::Mask left = group_.lanes; left != 0; left &= left - 1) {
      const unsigned lane = isa::first_lane(left);
      const uint64_t begin = access_.addresses[lane] - base;
      // A third reader of the same word would only take the second's place.
      repeats = begin == std::exchange(previous, begin) ? repeats + 1 : 0;
      if (repeats > 1 && !access_.writes) continue;
      const Record mine = view_.record_of(lane) | flags_;
      if (is_one_word) {
        (this->*Visit)(lane, begin / 4, mine | record::bytes);
      } else {
        for (uint64_t word = begin / 4; word * 4 < begin + size; ++word)
          (this->*Visit)(lane, word, mine | record::bytes_within(word, begin, begin + size));
      }
    }
  }

  [[gnu::always_inline]] void read(unsigned lane, uint64_t word, Record mine) {
    test(lane, word, mine, peek(writes_[word]));
    const Record first = peek(reads_[word]);
    if (first < view_.watermark() && (first & record::writes) == 0 && (mine & record::writes) == 0)
      return poke(reads_[word], mine | (first & record::crowded));
    join_readers(lane, word, mine, first);
  }

  [[gnu::always_inline]] void join_readers(unsigned lane, uint64_t word, Record mine, Record first) {
    const bool follows = view_.follows(first, lane);
    const bool both_strong = (first & mine & record::strong) != 0;
    if (!follows && record::clash(first, mine) &&
        !(both_strong && view_.is_of_this_era(first) && !races_.context_.sites.has_narrow_atomics())) [[unlikely]] {
      report(lane, word, first);
    }
    if ((first & record::crowded) != 0 && (mine & record::writes) != 0) test_second_readers(lane, word, mine);
    // A strong access comes after the strong one whose value it meets, and so can stand for it.
    if (follows || both_strong) {
      if ((first & ~mine & record::writes) != 0 && follows) poke(writes_[word], first & ~record::crowded);
      const Record kept = record::access_id_of(first) == record::access_id_of(mine) ? record::bytes : 0;
      return poke(reads_[word], mine | (first & (record::crowded | kept)));
    }
    add_second_reader(lane, word, mine, first);
  }

  [[gnu::always_inline]] void add_second_reader(unsigned lane, uint64_t word, Record mine, Record first) {
    Record* second = &group_.region->second_reads[word];
    if (!is_shared_ && view_.is_of_this_era(first)) {
      if (!view_.is_of_this_block(first)) return;
      second = &races_.claim_second_reader(reads_, group_.base, word);
    } else if (!is_shared_ && !group_.region->has_second_reads) {
      group_.region->has_second_reads = true;
    }
    if ((first & record::crowded) == 0) {
      poke(reads_[word], first | record::crowded);
    } else if (const Record older = peek(*second); (older & record::writes) != 0) {
      test(lane, word, mine, older);
    }
    poke(*second, mine);
  }

  void test_second_readers(unsigned lane, uint64_t word, Record mine) {
    if (is_shared_ || group_.region->has_second_reads) test(lane, word, mine, peek(group_.region->second_reads[word]));
    if (is_shared_) return;
    if (const SecondReader& entry = races_.second_reader(group_.base, word); entry.word == &reads_[word])
      test(lane, word, mine, entry.record);
  }

  [[gnu::always_inline]] void write(unsigned lane, uint64_t word, Record mine) {
    const Record last = peek(writes_[word]);
    const bool is_unordered = !view_.follows(last, lane);
    const bool clashes = is_unordered && record::clash(last, mine);
    const bool is_unchanged = access_.values[0] != nullptr && store(lane, word, mine, clashes);
    if (clashes && is_unchanged && !races_.context_.process.options.same_value && is_of_kernel(last))
      return poke(writes_[word], mine | record::repeated);
    if (clashes) report(lane, word, last);

    Record first = peek(reads_[word]);
    if (first != 0) {
      test(lane, word, mine, first);
      if ((first & record::crowded) != 0) test_second_readers(lane, word, mine);
      if ((mine & record::bytes) == record::bytes) poke(reads_[word], first = 0);
    }
    const bool is_same_access_id = record::access_id_of(last) == record::access_id_of(mine);
    poke(writes_[word], mine | (is_same_access_id ? last & record::bytes : 0));
    // Another thread's bytes of the word are still of interest.
    if (is_unordered && (last & ~mine & record::bytes) != 0)
      keep_as_reader(word, last & ~(mine & record::bytes), first);
  }

  void keep_as_reader(uint64_t word, Record write, Record first) {
    if ((first & record::writes) == 0 || first < view_.watermark())
      return poke(reads_[word], write | (first & record::crowded));
    if (!is_shared_) return;
    poke(reads_[word], first | record::crowded);
    poke(group_.region->second_reads[word], write);
  }

  // Stores one word's share of a lane's value. With `compares`, returns whether memory held that already.
  [[gnu::always_inline]] bool store(unsigned lane, uint64_t word, Record mine, bool compares) const {
    const uint32_t element_size = access_.element_size;
    const uint64_t begin = access_.addresses[lane] - group_.base;
    const auto source = [&](uint64_t at) {
      return access_.values[at >> std::countr_zero(element_size)] + lane * std::max(element_size, 4U) +
             (at & (element_size - 1));
    };
    std::byte* const memory = group_.memory + 4 * word;
    if (element_size >= 4) {
      uint32_t value = 0;
      std::memcpy(&value, source(4 * word - begin), sizeof value);
      auto& target = *reinterpret_cast<uint32_t*>(memory);
      const bool is_unchanged = compares && peek(target) == value;
      poke(target, value);
      return is_unchanged;
    }
    bool is_unchanged = true;
    isa::for_each_lane(isa::Mask(mine & record::bytes), [&](unsigned byte) {
      const std::byte value = *source(4 * word + byte - begin);
      is_unchanged = std::exchange(memory[byte], value) == value && is_unchanged;
    });
    return is_unchanged;
  }

  bool is_of_kernel(Record record) const {
    const Era* era = races_.ordering_.era_of(record);
    return era == nullptr || era->activity->is_kernel();
  }

  [[gnu::always_inline]] void test(unsigned lane, uint64_t word, Record mine, Record earlier) {
    if (earlier >= view_.watermark() && record::clash(earlier, mine) && !view_.follows(earlier, lane)) [[unlikely]]
      report(lane, word, earlier);
  }

  void report(unsigned lane, uint64_t word, Record earlier) {
    if ((reported_ & isa::lane_bit(lane)) == 0 && races_.judge(access_, group_, lane, word, earlier))
      reported_ |= isa::lane_bit(lane);
  }

  Races& races_;
  const Access& access_;
  const Group& group_;
  const Ordering::View view_;
  Record* const writes_;
  Record* const reads_;
  const bool is_shared_;
  Record flags_ = 0;
  isa::Mask reported_ = 0;
};

void Races::check(const Access& access, const Group& group) {
  if (!ordering_.has_access_ids()) return;
  const bool synchronizes = access.strength != Strength::plain;
  if (synchronizes && access.reads) ordering_.acquire(access, group);
  // Only registered memory can start within a word.
  if (group.region->type != RegionInfo::Type::reserved_shared && group.base % 4 == 0) {
    Group rest = group;
    rest.lanes = record_on_fast_path(access, group);
    if (rest.lanes != 0) Pass(*this, access, rest).run();
  }
  if (synchronizes && access.writes) ordering_.release(access, group);
}

bool Races::judge(const Access& access, const Group& group, unsigned lane, uint64_t word, Record earlier_record) {
  const Era* era = ordering_.era_of(earlier_record);
  if (era == nullptr) return false;
  const Region& region = *group.region;
  const Site& site = context_.sites[access.site];
  const Party earlier{*era->activity, era->accessor(earlier_record), (earlier_record & record::writes) != 0};
  Party later{*context_.activity, context_.who(*access.warp, lane, access.site), access.writes};
  later.who.epoch = ordering_.epoch_of(*access.warp);
  const bool is_same_launch = &earlier.activity == &later.activity;

  bool scope_is_too_narrow = false;
  if (!earlier.activity.is_kernel()) {
    if (site.waits) {  // for a flag that a copy or a memset sets
      Clock clock = earlier.activity.before;
      clock.raise(earlier.activity.chain, earlier.activity.tick);
      ordering_.learn(access, group, lane, clock);
      return false;
    }
  } else {
    const Site& other = (*earlier.activity.sites)[earlier.who.site];
    const bool earlier_is_strong = (earlier_record & record::strong) != 0;
    const bool later_is_strong = counts_as_strong(access, region);
    // A volatile access that is not strong by itself may still be one side of a flag.
    const auto is_flag = [&](const Site& volatile_side, const Site& strong_side) {
      return volatile_side.strength == Strength::volatile_ &&
             (strong_side.waits || (region.is_shared() && strong_side.strength == Strength::strong));
    };
    const bool both_strong = (earlier_is_strong && later_is_strong) || (later_is_strong && is_flag(other, site)) ||
                             (earlier_is_strong && is_flag(site, other));
    scope_is_too_narrow = both_strong && std::min(site.scope, other.scope) < scope_between(earlier, later);
    if (both_strong && !scope_is_too_narrow) {
      // Whatever came before the other kernel is complete, fence or no fence.
      if (!is_same_launch && site.waits && earlier.writes)
        ordering_.learn(access, group, lane, earlier.activity.before);
      return false;
    }
    // The manual's own loop around atomicCAS starts from a plain read, whose value is only a guess.
    if (!both_strong && ((site.compares && !earlier.writes) || (other.compares && !later.writes))) return false;
    const bool is_same_warp = is_same_launch && earlier.who.block == later.who.block &&
                              earlier.who.thread / isa::warp_size == access.warp->index;
    if ((earlier_record & record::repeated) != 0 && !later.writes && is_same_warp) return false;
  }

  context_.reporter.report(
      {Kind::race, later.activity.key(later.who), earlier.activity.key(earlier.who), is_same_launch}, [&] {
        const uint64_t offset = std::max(access.addresses[lane] - group.base, 4 * word);
        if (!is_same_launch && !scope_is_too_narrow) return describe_race_of_activities(earlier, later, region, offset);
        const Advice advice = advise(earlier, later, scope_is_too_narrow);
        Finding finding = context_.finding("race on " + region.name(offset, std::max(access.element_size, 1U)),
                                           std::string(advice.help));
        finding.places = {earlier.activity.place(earlier.who, earlier.verb(), !is_same_launch),
                          later.activity.place(later.who, later.verb())};
        finding.places[1].role.append(", ").append(advice.missing);
        region.add_places(finding, offset);
        return finding;
      });
  return true;
}

Finding describe_race_of_activities(const Party& earlier, const Party& later, const RegionInfo& region,
                                    uint64_t offset) {
  const bool is_free = later.activity.type == Activity::Type::release;
  Finding finding{
      .message = is_free ? fmt::format("{} is freed while {} may still use it", region.name(), earlier.activity.name())
                         : fmt::format("race on {} between {} and {}", region.name(), earlier.activity.name(),
                                       later.activity.name()),
      .kernel = (later.activity.is_kernel() ? later : earlier).activity.kernel_name(),
      .help =
          "nothing orders the two: issue them in one stream, or record an event after the first and have the "
          "second's stream wait for it with cudaStreamWaitEvent"};
  for (const Party* party : {&earlier, &later})
    finding.places.push_back(party->activity.place(party->who, party->verb(), true));
  for (const Party* party : {&earlier, &later}) {
    if (party->activity.is_kernel())
      finding.places.push_back(party->activity.issued_at.place(party == &earlier ? "the first was launched here"
                                                                                 : "the second was launched here"));
  }
  region.add_places(finding, offset);
  return finding;
}

}  // namespace drywarp::check
