// Most accesses meet only records that plainly come first, or other readers. These loops record them at a few
// instructions a lane, and leave every other lane to Races::Pass, with whose rules they agree.
//
// Lanes at consecutive addresses are a run, whose words go through vector code together. It changes nothing unless it
// can take them all.
#include <cstring>

#include "check/races/races.h"

namespace drywarp::check {

template <bool IsOneWord>
class Races::FastPath {
 public:
  FastPath(SecondReaders& table, const Access& access, const Group& group, const Ordering::Shortcuts& order)
      : table_(table),
        access_(access),
        group_(group),
        order_(order),
        is_shared_(group.region->is_shared()),
        writes_(group.region->writes),
        reads_(group.region->reads) {}

  // These three give the lanes that they have left alone.
  isa::Mask record_reads() const {
    return by_runs(
        true, [&]<size_t Words>(unsigned lane) { return read_run<Words>(lane); },
        [&](isa::Mask lanes) {
          isa::Mask refused = 0;
          for (uint32_t nth = 0; nth < words(); ++nth) {
            refused |= refused_by(read_plainly(lanes & ~refused, nth), nth,
                                  [&](unsigned lane, uint64_t word) { return read(lane, word); });
          }
          return refused;
        });
  }

  isa::Mask record_writes() const {
    return by_runs(
        false, [&]<size_t Words>(unsigned lane) { return write_run<Words>(lane); },
        [&](isa::Mask lanes) {
          return words() != 1 ? lanes
                              : refused_by(lanes, 0, [&](unsigned lane, uint64_t word) { return write(lane, word); });
        });
  }

  isa::Mask record_atomics() const {
    constexpr Record flags = record::bytes | record::writes | record::strong;
    // Old records and strong ones of this era come in no order that a branch could learn.
    const auto doubt_in = [watermark = order_.watermark, own = order_.first_lane | flags,
                           bits = order_.era_bits | record::strong](Record first) {
      return (all_if(first >= watermark) & (first ^ own) & bits) | (first & record::crowded);
    };
    const isa::Mask left =
        sift(group_.lanes, 0, flags, [doubt_in](Record mine, Record first, Record& read, Record& /*write*/) {
          if (doubt_in(first) != 0) return false;
          poke(read, mine);
          return true;
        });
    return refused_by(left, 0, [&](unsigned lane, uint64_t word) {
      const Record mine = order_.record_of(lane) | flags, first = peek(reads_[word]);
      if ((first & record::crowded) != 0 || !order_.follows(peek(writes_[word]), mine)) return false;
      if (doubt_in(first) != 0 && !order_.follows(first, mine)) return false;
      poke(reads_[word], mine);
      return true;
    });
  }

 private:
  static constexpr size_t long_run = 32, short_run = 16;  // in words

  static Record all_if(bool condition) { return -Record{condition}; }
  static bool is_below(Record record, Record limit) { return int64_t(record) < int64_t(limit); }

  uint32_t words() const { return IsOneWord ? 1 : access_.size / 4; }  // of each lane
  uint64_t word_of(unsigned lane) const { return (access_.addresses[lane] - group_.base) / 4; }

  // Gives runs to `take_run`, and the lanes outside them, or in one that it refuses, to `take_lanes`; all in order.
  template <class TakeRun, class TakeLanes>
  isa::Mask by_runs(bool skips_repeats, TakeRun take_run, TakeLanes take_lanes) const {
    const bool may_have_runs = std::has_single_bit(words()) && words() <= long_run;
    const unsigned shift = std::countr_zero(words());
    isa::Mask left = group_.lanes, refused = 0;
    if (group_.is_run && may_have_runs) {
      for (unsigned lane = 0; lane < isa::warp_size; lane += long_run >> shift) {
        if (!take_run.template operator()<long_run>(lane)) return take_lanes(isa::all_lanes << lane);
      }
      return 0;
    }
    const isa::Mask repeats = group_.repeats & left & left << 1;
    // A third reader of the same word would only take the second's place.
    if (skips_repeats) left &= ~(repeats & repeats << 1);
    const isa::Mask follows = group_.follows & left & left << 1;
    const unsigned length = short_run >> shift;
    isa::Mask starts = may_have_runs && length > 1 ? left : 0;
    for (unsigned known = 1; known < length; known *= 2) starts &= (starts & follows) >> known;
    // Runs may overlap, since it does no harm to record a lane twice.
    while (starts != 0) {
      const unsigned lane = isa::first_lane(starts);
      const isa::Mask before = isa::lane_bit(lane) - 1, run = (isa::lane_bit(length) - 1) << lane;
      if ((left & before) != 0) refused |= take_lanes(left & before);
      left &= take_run.template operator()<short_run>(lane) ? ~(before | run) : ~before;
      starts &= ~(isa::lane_bit(lane) | (run & starts >> 1));
    }
    return left != 0 ? refused | take_lanes(left) : refused;
  }

  // Calls `visit(lane, word)` for one word of each lane, and gives the lanes for which that returns false.
  template <class Visit>
  isa::Mask refused_by(isa::Mask lanes, uint64_t nth_word, Visit visit) const {
    const uint64_t base = group_.base - 4 * nth_word;
    isa::Mask refused = 0;
    for (const uint64_t* addresses = access_.addresses.data(); lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = isa::first_lane(lanes);
      if (!visit(lane, (addresses[lane] - base) / 4)) [[unlikely]]
        refused |= isa::lane_bit(lane);
    }
    return refused;
  }

  // The same for `visit(mine, first, read, write)`, which sees only words whose write is below the watermark. It is
  // a function of its own, so that all that its loop needs stays in registers.
  template <class Visit>
  [[gnu::noinline, gnu::flatten]] static isa::Mask sift(const Access& access, const Group& group, isa::Mask lanes,
                                                        uint64_t nth_word, const std::array<Record, 3>& order,
                                                        const Visit& visit) {
    const Record watermark = order[0], own = order[1], lane_step = order[2];
    Record* const writes = group.region->writes + nth_word;
    Record* const reads = group.region->reads + nth_word;
    isa::Mask refused = 0;
    for (const uint64_t base = group.base; lanes != 0; lanes &= lanes - 1) {
      const uint64_t lane = isa::first_lane(lanes), word = (access.addresses[lane] - base) / 4;
      if (peek(writes[word]) >= watermark ||
          !visit(own + lane * lane_step, peek(reads[word]), reads[word], writes[word])) [[unlikely]]
        refused |= lanes & -lanes;
    }
    return refused;
  }

  template <class Visit>
  isa::Mask sift(isa::Mask lanes, uint64_t nth_word, Record flags, const Visit& visit) const {
    constexpr int few_lanes = 4;
    if (std::popcount(lanes) <= few_lanes) return lanes;
    return sift(access_, group_, lanes, nth_word,
                {order_.watermark, order_.first_lane | flags, order_.record_of(1) - order_.first_lane}, visit);
  }

  // Takes the words that nobody has used since the watermark. In global memory it also takes those that another block
  // of this era has read, which stays their only reader.
  isa::Mask read_plainly(isa::Mask lanes, uint64_t nth_word) const {
    constexpr Record kind = record::writes | record::asynchronous;
    return sift(lanes, nth_word, record::bytes,
                [watermark = order_.watermark, kept = order_.kept_crowding, same_bits = order_.era_bits | kind,
                 other_bits = order_.leaves_readers ? 0 : other_block_bits_](Record mine, Record first, Record& read,
                                                                             Record& write) {
                  if (first >= watermark)
                    return ((first ^ mine) & same_bits) == 0 && ((first ^ mine) & other_bits) != 0;
                  const bool is_write = (first & record::writes) != 0;
                  if (is_write) poke(write, first & ~record::crowded);
                  poke(read, mine | (first & (is_write ? record::crowded : kept)));
                  return true;
                });
  }

  bool read(unsigned lane, uint64_t word) const {
    const Record mine = order_.record_of(lane) | record::bytes, first = peek(reads_[word]);
    if (!order_.follows(peek(writes_[word]), mine) || (first & record::writes) != 0) return false;
    if (order_.follows(first, mine)) {
      poke(reads_[word], replacing(first, mine));
      return true;
    }
    if (order_.leaves_readers || ((first ^ mine) & order_.era_bits) != 0) return false;
    if (((first ^ mine) & other_block_bits_) != 0) return true;
    Record& second = is_shared_ ? group_.region->second_reads[word] : table_.claim(reads_, group_.base, word);
    if ((first & record::crowded) == 0) {
      poke(reads_[word], first | record::crowded);
    } else if ((second & record::writes) != 0) {
      return false;
    }
    second = mine;
    return true;
  }

  bool write(unsigned lane, uint64_t word) const {
    const Record mine = order_.record_of(lane) | record::bytes | record::writes, first = peek(reads_[word]);
    if (!order_.follows(peek(writes_[word]), mine) || !order_.follows(first, mine)) return false;
    if (replacing(first, 0) != 0) return false;
    poke(reinterpret_cast<uint32_t*>(group_.memory)[word], reinterpret_cast<const uint32_t*>(access_.values[0])[lane]);
    if (peek(reads_[word]) != first) return false;  // see write_run
    poke(writes_[word], mine);
    if (first != 0) poke(reads_[word], 0);
    return true;
  }

  template <size_t Words>
  std::array<Record, Words> records_of_run(unsigned lane, Record flags) const {
    const Record first = order_.record_of(lane) | flags, shift = std::countr_zero(words());
    std::array<Record, Words> records;
    for (uint64_t word = 0; word < Words; ++word)
      records[word] = first + ((word >> shift & order_.lane_mask) << order_.lane_shift);
    return records;
  }

  // Zero if the record is below the watermark, or the same thread's.
  Record doubt_of(Record record, Record mine) const {
    return all_if(!is_below(record, order_.watermark)) & (record ^ (mine & ~record::asynchronous)) & order_.thread_bits;
  }

  template <size_t Words>
  bool read_run(unsigned lane) const {
    const uint64_t start = word_of(lane);
    const Record* __restrict const writes = writes_ + start;
    Record* __restrict const reads = reads_ + start;
    const std::array mine = records_of_run<Words>(lane, record::bytes);
    constexpr Record meets_readers = 1, is_refused = 2;
    Record outcome = 0;
    for (size_t i = 0; i < Words; ++i) {
      outcome |= (all_if(doubt_of(reads[i], mine[i]) != 0) & meets_readers) |
                 (all_if((doubt_of(writes[i], mine[i]) | (reads[i] & record::writes)) != 0) & is_refused);
    }
    if (outcome >= is_refused) return false;
    if (outcome == meets_readers) return join_readers(start, mine);
    for (size_t i = 0; i < Words; ++i) reads[i] = replacing(reads[i], mine[i]);
    return true;
  }

  // A reader takes the place of one that it follows, and stays crowded if the second reader may still matter.
  Record replacing(Record first, Record mine) const {
    return mine | (first & (is_below(first, order_.watermark) ? order_.kept_crowding : record::crowded));
  }

  // What `read` does, for words whose writes all come first.
  template <size_t Words>
  bool join_readers(uint64_t start, const std::array<Record, Words>& mine) const {
    Record* __restrict const reads = reads_ + start;
    constexpr Record replaces = 1, seconds = 2, is_refused = 4;
    const Record leaves_readers = all_if(order_.leaves_readers),
                 warp_floor = std::max(order_.warp_floor, order_.block_floor);
    std::array<Record, Words> firsts, is_second;
    Record outcome = 0;
    for (size_t i = 0; i < Words; ++i) {
      const Record first = reads[i], differences = first ^ (mine[i] & ~record::asynchronous);
      const Record floor = (differences & order_.warp_bits) == 0 ? warp_floor : order_.block_floor;
      const Record is_ordered = all_if(doubt_of(first, mine[i]) == 0) |
                                (all_if((differences & order_.block_bits) == 0) & all_if(is_below(first, floor)));
      is_second[i] = ~is_ordered & all_if(((first ^ mine[i]) & other_block_bits_) == 0);
      firsts[i] = is_ordered != 0 ? replacing(first, mine[i]) : first | (is_second[i] & record::crowded);
      outcome |= (all_if(firsts[i] != first) & replaces) | (is_second[i] & seconds) |
                 (~is_ordered & (all_if(((first ^ mine[i]) & order_.era_bits) != 0) | leaves_readers) & is_refused);
    }
    if (outcome >= is_refused) return false;
    if ((outcome & seconds) != 0) {
      const size_t place = SecondReaders::place_of(group_.base, start);
      if (!is_shared_ && SecondReaders::place_of(group_.base, start + Words - 1) != place + Words - 1) return false;
      Record* __restrict const records = is_shared_ ? group_.region->second_reads + start : &table_.records[place];
      Record any = 0;
      for (size_t i = 0; i < Words; ++i) any |= records[i] & is_second[i] & all_if((reads[i] & record::crowded) != 0);
      if ((any & record::writes) != 0) return false;
      for (size_t i = 0; i < Words; ++i) records[i] ^= (records[i] ^ mine[i]) & is_second[i];
      if (!is_shared_) {
        uintptr_t* __restrict const owners = &table_.words[place];
        for (size_t i = 0; i < Words; ++i)
          owners[i] ^= (owners[i] ^ reinterpret_cast<uintptr_t>(&reads[i])) & is_second[i];
      }
    }
    // What many blocks read is mostly left as it is, so their threads do not take its lines from each other.
    if ((outcome & replaces) == 0) return true;
    for (size_t i = 0; i < Words; ++i) reads[i] = firsts[i];
    return true;
  }

  template <size_t Words>
  bool write_run(unsigned lane) const {
    const uint64_t start = word_of(lane);
    Record* __restrict const writes = writes_ + start;
    Record* const reads = reads_ + start;
    const std::array mine = records_of_run<Words>(lane, record::bytes | record::writes);
    Record doubt = 0;
    for (size_t i = 0; i < Words; ++i)
      doubt |= doubt_of(writes[i], mine[i]) | doubt_of(reads[i], mine[i]) | replacing(reads[i], 0);
    if (doubt != 0) return false;
    store_run<Words>(lane, group_.memory + 4 * start);
    // A first store to a page takes long enough for another thread to read the words meanwhile.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    constexpr Record has_readers = 1, is_refused = 2;
    Record outcome = 0;
    for (size_t i = 0; i < Words; ++i)
      outcome |= (all_if(reads[i] != 0) & has_readers) | (all_if(doubt_of(reads[i], mine[i]) != 0) & is_refused);
    if (outcome >= is_refused) return false;
    for (size_t i = 0; i < Words; ++i) writes[i] = mine[i];
    if (outcome == has_readers) std::fill_n(reads, Words, 0);
    return true;
  }

  template <size_t Words>
  void store_run(unsigned first_lane, std::byte* memory) const {
    const size_t element_size = access_.element_size;
    if (element_size == access_.size)
      return void(std::memcpy(memory, access_.values[0] + first_lane * element_size, 4 * Words));
    const size_t lanes = Words / words(), size = access_.size;
    for (size_t at = 0; at < size; at += 4) {
      const std::byte* values =
          access_.values[at >> std::countr_zero(element_size)] + first_lane * element_size + (at & (element_size - 1));
      for (size_t lane = 0; lane < lanes; ++lane)
        std::memcpy(memory + lane * size + at, values + lane * element_size, 4);
    }
  }

  SecondReaders& table_;
  const Access& access_;
  const Group& group_;
  const Ordering::Shortcuts& order_;
  const bool is_shared_;
  Record* const writes_;
  Record* const reads_;
  const Record other_block_bits_ = is_shared_ ? 0 : order_.block_bits;
};

isa::Mask Races::record_on_fast_path(const Access& access, const Group& group) {
  if (access.alignment < 4 || access.size % 4 != 0) return group.lanes;
  return isa::on_best_vectors([&] {
    const bool is_shared = group.region->is_shared(), is_one_word = access.size == 4;
    Ordering::Shortcuts order = ordering_.shortcuts(access, is_shared);
    order.leaves_readers = order.leaves_readers || keeps_all_readers(is_shared);
    // A pass gives back the room that further readers have taken.
    if (access.writes && !is_one_word && context_.sites.has().partial_barriers) order.kept_crowding = record::crowded;
    const auto record = [&](const auto& path) {
      if (!access.writes) return path.record_reads();
      return access.values[0] == nullptr || access.element_size < 4 ? group.lanes : path.record_writes();
    };
    const bool is_strong = counts_as_strong(access, *group.region);
    if (!is_one_word) return is_strong ? group.lanes : record(FastPath<false>(second_readers_, access, group, order));
    const FastPath<true> path(second_readers_, access, group, order);
    if (!is_strong) return record(path);
    return access.writes && !context_.sites.has().narrow_atomics ? path.record_atomics() : group.lanes;
  });
}

}  // namespace drywarp::check
