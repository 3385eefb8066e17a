#include "check/races/races.h"

#include <cstring>

namespace drywarp::check {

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
    flags_ = (access.writes ? record::writes : 0) | (is_strong ? record::strong : 0) |
             (access.is_asynchronous ? record::asynchronous : 0);
  }

  void run() {
    if ((flags_ & ~record::asynchronous) != record::writes) return for_each_lane<&Pass::read>();
    for_each_lane<&Pass::write>();
  }

 private:
  [[gnu::always_inline]] bool follows(Record record, unsigned lane) const {
    return view_.follows(record, access_.thread_of(lane));
  }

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
      const Record mine = view_.record_of(access_.thread_of(lane)) | flags_;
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
    const bool is_ordered = follows(first, lane);
    const bool both_strong = (first & mine & record::strong) != 0;
    if (!is_ordered && record::clash(first, mine) &&
        !(both_strong && view_.is_of_this_era(first) && !races_.context_.sites.has().narrow_atomics)) [[unlikely]] {
      report(lane, word, mine, first);
    }
    if ((first & record::crowded) != 0 && (mine & record::writes) != 0) test_second_readers(lane, word, mine);
    // A strong access comes after the strong one whose value it meets, and so can stand for it.
    if (is_ordered || both_strong) {
      if ((first & ~mine & record::writes) != 0 && is_ordered) poke(writes_[word], first & ~record::crowded);
      const Record kept = record::access_id_of(first) == record::access_id_of(mine) ? record::bytes : 0;
      return poke(reads_[word], mine | (first & (record::crowded | kept)));
    }
    add_second_reader(lane, word, mine, first);
  }

  [[gnu::always_inline]] void add_second_reader(unsigned lane, uint64_t word, Record mine, Record first) {
    Record* second = &group_.region->second_reads[word];
    const bool is_of_this_era = view_.is_of_this_era(first);
    if (!is_shared_ && is_of_this_era) {
      if (!view_.is_of_this_block(first)) {
        if (!races_.keeps_all_readers(false)) return;
        keep(word, mine, first);
        test(lane, word, mine, peek(writes_[word]));  // that takes locks, and another thread may have stored meanwhile
        return;
      }
      second = &races_.second_readers_.claim(reads_, group_.base, word);
    } else if (!is_shared_ && !group_.region->has_second_reads) {
      group_.region->has_second_reads = true;
    }
    if ((first & record::crowded) == 0) {
      poke(reads_[word], first | record::crowded);
    } else if (const Record older = peek(*second); older >= view_.watermark()) {
      if ((older & record::writes) != 0) test(lane, word, mine, older);
      const bool matters =
          view_.is_of_this_era(older) ? races_.keeps_all_readers(is_shared_) : races_.allowances_[is_shared_] > 0;
      if (matters && !view_.is_of_same_warp(older, mine) && !view_.is_of_same_warp(older, first) &&
          !follows(older, lane))
        keep(word, older, first);
    }
    poke(*second, mine);
  }

  void keep(uint64_t word, Record reader, Record first) {
    if (access_.is_signal) return;
    --races_.allowances_[is_shared_];
    group_.region->more_readers.add(word, reader, races_.context_.process.timeline.known_to_all());
    if ((first & record::crowded) == 0) poke(reads_[word], first | record::crowded);
  }

  void test_second_readers(unsigned lane, uint64_t word, Record mine) {
    if (is_shared_ || group_.region->has_second_reads) test(lane, word, mine, peek(group_.region->second_reads[word]));
    if (!group_.region->more_readers.empty()) {
      const bool replaces_readers = (mine & (record::strong | record::bytes)) == record::bytes;
      for (const Record reader : group_.region->more_readers.of(word, replaces_readers)) {
        test(lane, word, mine, reader);
        if (replaces_readers && is_shared_) ++races_.allowances_[is_shared_];
      }
    }
    if (is_shared_) return;
    if (const size_t place = SecondReaders::place_of(group_.base, word);
        races_.second_readers_.holds(place, reads_[word]))
      test(lane, word, mine, races_.second_readers_.records[place]);
  }

  [[gnu::always_inline]] void write(unsigned lane, uint64_t word, Record mine) {
    const Record last = peek(writes_[word]);
    const bool is_unordered = !follows(last, lane);
    const bool clashes = is_unordered && record::clash(last, mine);
    overwritten_ = is_unordered ? std::optional(peek(word_at(word))) : std::nullopt;
    if (access_.values[0] != nullptr) store(lane, word, mine);
    if (clashes && !judge_overwrite(lane, word, mine, last)) mine |= record::repeated;

    Record first = peek(reads_[word]);
    if (first != 0 && (mine & record::repeated) == 0) {  // no reader can tell that a value is stored again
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

  uint32_t& word_at(uint64_t word) const { return reinterpret_cast<uint32_t*>(group_.memory)[word]; }

  // Where a lane's registers hold the byte that it stores at `offset`.
  const std::byte* value_of(unsigned lane, uint64_t offset) const {
    const uint32_t element_size = access_.element_size;
    const uint64_t at = offset - (access_.addresses[lane] - group_.base);
    return access_.values[at >> std::countr_zero(element_size)] + lane * std::max(element_size, 4U) +
           (at & (element_size - 1));
  }

  // Stores one word's share of a lane's value.
  [[gnu::always_inline]] void store(unsigned lane, uint64_t word, Record mine) const {
    if (access_.element_size >= 4) {
      uint32_t value = 0;
      std::memcpy(&value, value_of(lane, 4 * word), sizeof value);
      return poke(word_at(word), value);
    }
    isa::for_each_lane(isa::Mask(mine & record::bytes),
                       [&](unsigned byte) { group_.memory[4 * word + byte] = *value_of(lane, 4 * word + byte); });
  }

  bool stores_again(unsigned lane, uint64_t word, Record mine) const {
    bool is_same = true;
    isa::for_each_lane(isa::Mask(mine & record::bytes), [&](unsigned byte) {
      is_same = is_same && *value_of(lane, 4 * word + byte) == std::byte(*overwritten_ >> 8 * byte);
    });
    return is_same;
  }

  // For two writes that nothing orders. Returns false if they agree.
  bool judge_overwrite(unsigned lane, uint64_t word, Record mine, Record last) {
    const Era* era = races_.ordering_.era_of(last);
    // All lanes of a warp may issue the same bulk copy.
    if ((mine & last & record::asynchronous) != 0 && access_.proxy != isa::Proxy::generic &&
        view_.is_of_this_instruction(last))
      return false;
    // A tile that is smaller than the block is copied by several threads.
    if ((mine & last & record::asynchronous) != 0 && era != nullptr && access_.proxy == isa::Proxy::generic) {
      const Accessor other = era->accessor(last);
      if (era->activity == races_.context_.activity && other.site == access_.site &&
          other.thread != races_.context_.who(*access_.warp, lane, 0).thread)
        return true;
    }
    if (races_.context_.process.options.same_value || ((mine | last) & record::asynchronous) != 0 ||
        (era != nullptr && !era->activity->is_kernel())) {
      report(lane, word, mine, last);
      return true;
    }
    // An atomic has replaced the value, and whichever store races with that is reported for it.
    if (const Record between = peek(reads_[word]);
        (between & record::strong) != 0 && record::clash(between, last & record::bytes))
      return true;
    const bool is_of_this_store = view_.is_of_this_instruction(last);
    if (access_.values[0] == nullptr) {
      if (!is_of_this_store)
        races_.conflicts.judge_if_changed(conflict(lane, word, mine, last), group_.memory + 4 * word);
      return true;
    }
    isa::Mask alike = isa::lane_bit(lane);
    if (races_.context_.sites[access_.site].stores_butterfly_sum) {
      if (is_of_this_store) return false;
      alike = group_.lanes &
              lanes_where([&](unsigned other) { return access_.addresses[other] == access_.addresses[lane]; });
    }
    for (; alike != 0; alike &= alike - 1) {
      if (stores_again(isa::first_lane(alike), word, mine & (last | ~record::bytes))) return false;
    }
    report(lane, word, mine, last);
    return true;
  }

  [[gnu::always_inline]] void test(unsigned lane, uint64_t word, Record mine, Record earlier) {
    if (earlier < view_.watermark() || !record::clash(earlier, mine) || follows(earlier, lane)) [[likely]]
      return;
    // Another thread's store to part of the word is kept among the readers.
    if (overwritten_ && (earlier & (record::writes | record::strong)) == record::writes) {
      judge_overwrite(lane, word, mine, earlier);
    } else {
      report(lane, word, mine, earlier);
    }
  }

  Conflict conflict(unsigned lane, uint64_t word, Record mine, Record earlier) const {
    Accessor who = races_.context_.who(*access_.warp, access_.thread_of(lane), access_.site);
    who.epoch = races_.ordering_.epoch_of(*access_.warp);
    const uint64_t offset = std::max(access_.addresses[lane] - group_.base, 4 * word);
    return {access_.warp, who, mine, earlier, group_.region, offset, access_.element_size};
  }

  void report(unsigned lane, uint64_t word, Record mine, Record earlier) {
    if ((reported_ & isa::lane_bit(lane)) == 0 && races_.conflicts.judge(conflict(lane, word, mine, earlier)))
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
  std::optional<uint32_t> overwritten_;  // the word before the latest store, if other threads have a part in it
};

void Races::start_cluster() {
  for (int64_t& allowance : allowances_) allowance = std::max(allowance, MoreReaders::block_allowance);
  conflicts.idle_reads.start_cluster();
  conflicts.histories.start_cluster();
}

void Races::check(const Access& access, const Group& group) {
  if (!ordering_.has_access_ids()) return;
  const bool synchronizes = access.strength != Strength::plain && !access.is_asynchronous;
  if (synchronizes && access.reads) ordering_.acquire(access, group);
  // Only registered memory can start within a word.
  if (group.region->type != RegionInfo::Type::reserved_shared && group.base % 4 == 0) {
    Group rest = group;
    rest.lanes = record_on_fast_path(access, group);
    if (rest.lanes != 0) Pass(*this, access, rest).run();
  }
  if (access.writes && access.strength <= Strength::volatile_ && context_.sites.has().compares_words)
    ordering_.note_guarded_write(access, group);
  if (synchronizes && access.writes) ordering_.release(access, group);
}

}  // namespace drywarp::check
