// Atomic additions to global memory that a host thread has gathered, and not yet made.
//
// Threads that add to the same few counters would pass those cache lines back and forth all the time. Where nothing in
// the kernel can tell when an addition happens, each thread keeps sums of its own instead. Reals must be rounded after
// each addition, as on a card, so those are only listed. A list is sorted by counter, and all the additions to one
// counter are then made in one atomic step.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "isa/operation.h"

namespace drywarp::isa {

class DeferredAtomics {
 public:
  // Adds reals of one type to one counter, in order and atomically.
  using Adder = void (*)(void* target, std::span<const uint64_t> addends);

  // Addresses are the host's from here on.

  // Whether additions of T can be gathered at all lanes' addresses without more ado. Those may be anything.
  template <class T>
  bool has_room_for_all(const Lanes<uintptr_t>& addresses) const {
    uintptr_t differences = 0;
#pragma GCC unroll 8
    for (const uintptr_t address : addresses) differences |= tags_[place_of(address)] ^ tag_of(address, sizeof(T));
    return differences == 0;
  }

  // Whether they can be gathered at an aligned address of global memory. Faults at once where it is not mapped.
  template <class T>
  bool make_room(uintptr_t address) {
    const uintptr_t tag = tag_of(address, sizeof(T));
    return tags_[place_of(address)] == tag || claim(tag);
  }

  template <class T>
  void add(Mask lanes, const Lanes<uintptr_t>& addresses, const Lanes<T>& values) {
    T* const sums = reinterpret_cast<T*>(sums_.data());
    const auto sum_of = [&](unsigned lane) { return &sums[addresses[lane] % (piece_size * pieces) / sizeof(T)]; };
    if (lanes != all_lanes) return for_each_lane(lanes, [&](unsigned lane) { *sum_of(lane) += values[lane]; });
    in_batches(warp_size, sum_of, [&](size_t lane, T* sum) { *sum += values[lane]; });
  }

  template <class T>
  void list(Adder adder, Mask lanes, const Lanes<uintptr_t>& addresses, const Lanes<T>& values) {
    if (adder != adder_ || listed_ + warp_size > counters_.size()) make_room_in_list(adder);
    Counter* __restrict counter = &counters_[listed_];
    uint64_t* __restrict addend = &addends_[listed_];
    listed_ += std::popcount(lanes);
    const auto append = [&](unsigned lane) {
      *counter++ = Counter(addresses[lane] / counter_size % most_counters);
      *addend++ = values[lane];
    };
    if (lanes != all_lanes) return for_each_lane(lanes, append);
    for (unsigned lane = 0; lane < warp_size; ++lane) append(lane);
  }

  // These may say too much.
  bool holds(uintptr_t address) const { return tags_[place_of(address)] / piece_size == address / piece_size; }
  AddressRange range() const { return range_; }

  void flush() {
    if (!claimed_.empty()) flush_claimed();
  }

 private:
  static constexpr size_t piece_size = 256;
  static constexpr size_t pieces = 256;
  static constexpr size_t counter_size = sizeof(uint32_t);  // the least
  static constexpr size_t counters_in_piece = piece_size / counter_size;
  static constexpr size_t most_counters = pieces * counters_in_piece;

  using Counter = uint16_t;  // a place among all pieces' counters

  static size_t place_of(uintptr_t address) { return address / piece_size % pieces; }
  // A misaligned address has a tag that no piece has.
  static uintptr_t tag_of(uintptr_t address, size_t size) { return (address & ~(piece_size - size)) + size; }

  // Calls `store(i, find(i))` for each i. Where a processor guards against speculation, no load passes a store whose
  // address is unknown, so several addresses are found before the first of their stores.
  template <class Find, class Store>
  static void in_batches(size_t count, Find find, Store store) {
    constexpr size_t batch = 8;
    size_t first = 0;
    for (; first + batch <= count; first += batch) {
      std::array<decltype(find(0)), batch> found;
#pragma GCC unroll 8
      for (size_t i = 0; i < batch; ++i) found[i] = find(first + i);
#pragma GCC unroll 8
      for (size_t i = 0; i < batch; ++i) store(first + i, found[i]);
    }
    for (; first < count; ++first) store(first, find(first));
  }

  uintptr_t start_of(size_t place) const { return tags_[place] - tags_[place] % piece_size; }
  bool claim(uintptr_t tag);
  void make_room_in_list(Adder adder);
  bool list_is_scattered() const;
  void add_to(size_t counter, std::span<const uint64_t> addends);
  void add_by_runs();
  void add_by_counters();
  void work_off_list();
  void fetch_claimed(size_t index) const;
  void flush_claimed();

  std::array<uintptr_t, pieces> tags_{};  // a piece's address plus the size of its counters, or 0
  std::vector<uint64_t> sums_;
  std::vector<size_t> claimed_;
  AddressRange range_;

  size_t listed_ = 0;
  std::vector<Counter> counters_;
  std::vector<uint64_t> addends_;
  std::vector<uint64_t> sorted_addends_;
  std::vector<uint16_t> ranks_;      // among the addends of the same counter
  std::vector<uint16_t> positions_;  // by counter, while sorting, and otherwise 0
  Adder adder_ = nullptr;
};

// The handler of a load or a store that must first make any pending additions to its addresses.
void access_after_deferred(const Operation& operation, Warp& warp, Mask active);

}  // namespace drywarp::isa
