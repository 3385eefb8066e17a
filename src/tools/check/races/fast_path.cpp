// Most accesses meet only records that plainly come first, or other readers. These loops record them at a few
// instructions a lane, and leave every other lane to Races::Pass, with whose rules they agree.
#include <cstring>

#include "check/races/races.h"

namespace drywarp::check {
namespace {

using Shortcuts = Ordering::Shortcuts;

// All 32 lanes at consecutive addresses, in vector code. Returns whether it could.
template <bool Writes>
bool record_run(const Access& access, const Group& group, const Shortcuts order) {
  const uint64_t first = (access.addresses[0] - group.base) / 4, count = uint64_t{isa::warp_size} * access.size / 4;
  const unsigned words_shift = std::countr_zero(access.size / 4);
  Record* __restrict const writes = group.region->writes + first;
  Record* __restrict const reads = group.region->reads + first;
  const Record flags = record::bytes | (Writes ? record::writes : 0);
  const Record troubling = Writes ? record::crowded : record::writes;
  const auto mine = [&](uint64_t word) { return order.record_of(word >> words_shift) | flags; };
  const auto trouble_in = [&](Record record, Record own) {
    return -Record{int64_t(record) >= int64_t(order.watermark)} & (record ^ (own & ~record::asynchronous)) &
           order.thread_bits;
  };

  Record trouble = 0, any_read = 0;
  for (uint64_t word = 0; word < count; ++word) {
    trouble |= trouble_in(writes[word], mine(word)) | trouble_in(reads[word], mine(word));
    any_read |= reads[word];
  }
  if (trouble != 0 || (any_read & troubling) != 0) return false;
  if constexpr (Writes) {
    if (access.size != access.element_size) return false;
    std::memcpy(group.memory + 4 * first, access.values[0], 4 * count);
    std::atomic_signal_fence(std::memory_order_release);
    for (uint64_t word = 0; word < count; ++word) writes[word] = mine(word);
    if (any_read != 0) std::fill_n(reads, count, 0);
  } else {
    for (uint64_t word = 0; word < count; ++word) {
      const Record kept =
          order.kept_crowding | (-Record{int64_t(reads[word]) >= int64_t(order.watermark)} & record::crowded);
      reads[word] = mine(word) | (reads[word] & kept);
    }
  }
  return true;
}

// Calls `visit(lane, word)` for one word of each lane, and gives the lanes for which that returns false.
template <class Visit>
isa::Mask refused_by(const Access& access, const Group& group, isa::Mask lanes, uint64_t nth_word, Visit visit) {
  const uint64_t base = group.base - 4 * nth_word;
  isa::Mask refused = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const unsigned lane = isa::first_lane(lanes);
    if (!visit(lane, (access.addresses[lane] - base) / 4)) [[unlikely]]
      refused |= isa::lane_bit(lane);
  }
  return refused;
}

isa::Mask record_writes(const Access& access, const Group& group, const Shortcuts order) {
  Record* const writes = group.region->writes;
  Record* const reads = group.region->reads;
  auto* const memory = reinterpret_cast<uint32_t*>(group.memory);
  const auto* const values = reinterpret_cast<const uint32_t*>(access.values[0]);
  return refused_by(access, group, group.lanes, 0, [=](unsigned lane, uint64_t word) {
    const Record mine = order.record_of(lane) | record::bytes | record::writes, first = peek(reads[word]);
    if (!order.follows(peek(writes[word]), mine) || !order.follows(first, mine)) return false;
    if ((first & (first < order.watermark ? order.kept_crowding : record::crowded)) != 0) return false;
    poke(memory[word], values[lane]);
    poke(writes[word], mine);
    if (first != 0) poke(reads[word], 0);
    return true;
  });
}

isa::Mask record_atomics(const Access& access, const Group& group, const Shortcuts order) {
  Record* const writes = group.region->writes;
  Record* const reads = group.region->reads;
  return refused_by(access, group, group.lanes, 0, [=](unsigned lane, uint64_t word) {
    const Record mine = order.record_of(lane) | record::bytes | record::writes | record::strong,
                 first = peek(reads[word]);
    const bool is_compatible = (first & record::strong) != 0 && ((first ^ mine) & order.era_bits) == 0;
    if ((first & record::crowded) != 0 || !order.follows(peek(writes[word]), mine)) return false;
    if (!is_compatible && !order.follows(first, mine)) return false;
    poke(reads[word], mine);
    return true;
  });
}

}  // namespace

template <bool IsShared>
isa::Mask Races::record_reads(const Access& access, const Group& group, const Shortcuts& shortcuts) {
  const Shortcuts order = shortcuts;
  Record* const writes = group.region->writes;
  Record* const reads = group.region->reads;
  Record* const second_reads = group.region->second_reads;
  const auto read = [=, this, base = group.base](unsigned lane, uint64_t word) {
    const Record mine = order.record_of(lane) | record::bytes, first = peek(reads[word]);
    if (!order.follows(peek(writes[word]), mine) || (first & record::writes) != 0) return false;
    if (order.follows(first, mine)) {
      poke(reads[word], mine | (first & (first < order.watermark ? order.kept_crowding : record::crowded)));
      return true;
    }
    if (order.leaves_readers || ((first ^ mine) & order.era_bits) != 0) return false;
    if (!IsShared && ((first ^ mine) & order.block_bits) != 0) return true;
    Record& second = IsShared ? second_reads[word] : claim_second_reader(reads, base, word);
    if ((first & record::crowded) == 0) {
      poke(reads[word], first | record::crowded);
    } else if ((second & record::writes) != 0) {
      return false;
    }
    second = mine;
    return true;
  };

  // A third reader of the same word would only take the second's place.
  const isa::Lanes<uint64_t>& addresses = access.addresses;
  isa::Mask repeats = 0;
  for (unsigned lane = 1; lane < isa::warp_size; ++lane)
    repeats |= isa::lane_bits[lane] & -isa::Mask{addresses[lane] == addresses[lane - 1]};
  repeats &= group.lanes & group.lanes << 1;
  const isa::Mask lanes = group.lanes & ~(repeats & repeats << 1);
  isa::Mask refused = 0;
  for (uint32_t word = 0; word < access.size / 4; ++word)
    refused |= refused_by(access, group, lanes & ~refused, word, read);
  return refused;
}

isa::Mask Races::record_on_fast_path(const Access& access, const Group& group) {
  if (access.alignment < 4 || access.size % 4 != 0) return group.lanes;
  const bool is_shared = group.region->is_shared();
  Shortcuts order = ordering_.shortcuts(access, is_shared);
  order.leaves_readers = order.leaves_readers || keeps_all_readers(is_shared);
  return vectorized([&] {
    if (counts_as_strong(access, *group.region)) {
      const bool is_simple = access.writes && access.size == 4 && !context_.sites.has().narrow_atomics;
      return is_simple ? record_atomics(access, group, order) : group.lanes;
    }
    if (!access.writes) {
      if (group.is_run && std::has_single_bit(access.size) && record_run<false>(access, group, order))
        return isa::Mask{0};
      return is_shared ? record_reads<true>(access, group, order) : record_reads<false>(access, group, order);
    }
    if (access.values[0] == nullptr || access.element_size < 4) return group.lanes;
    if (group.is_run && record_run<true>(access, group, order)) return isa::Mask{0};
    return access.size == 4 ? record_writes(access, group, order) : group.lanes;
  });
}

}  // namespace drywarp::check
