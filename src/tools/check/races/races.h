// Holds each access of a kernel against the records of its words, and then records it.
#pragma once

#include "check/races/conflicts.h"

namespace drywarp::check {

// A word has three records: its latest plain write, a reader, and where readers are not ordered a second one. Strong
// writes count as readers, since they do not race with each other. Further readers go to MoreReaders.
class Races {
 public:
  Races(Context& context, Ordering& ordering, const Operations& operations)
      : conflicts(context, ordering, operations), context_(context), ordering_(ordering) {}

  void start_cluster();
  // A store that has `values` is also carried out, lane by lane, so that each lane can compare its value with the last.
  [[gnu::noinline]] void check(const Access& access, const Group& group);

  Conflicts conflicts;

 private:
  class Pass;

  // Within a launch, second readers of global memory matter mostly to their own block, and soon. So a small table
  // stands in for their plane, which would take twice the memory of the data.
  struct SecondReaders {
    static constexpr size_t count = 1024;

    std::array<uintptr_t, count> words{};  // the address of the first reader's record
    std::array<Record, count> records{};

    static size_t place_of(uint64_t base, uint64_t word) {
      return (word + word / count * 67 + base / 4096 * 521) % count;
    }
    bool holds(size_t place, const Record& first) const { return words[place] == reinterpret_cast<uintptr_t>(&first); }
    Record& claim(const Record* reads, uint64_t base, uint64_t word) {
      const size_t place = place_of(base, word);
      if (!holds(place, reads[word])) records[place] = 0;
      words[place] = reinterpret_cast<uintptr_t>(&reads[word]);
      return records[place];
    }
  };

  // fast_path.cpp
  template <bool IsOneWord>
  class FastPath;
  // Gives the lanes that it has left alone.
  isa::Mask record_on_fast_path(const Access& access, const Group& group);

  bool counts_as_strong(const Access& access, const Region& region) const {
    return access.strength >= (region.is_shared() ? Strength::strong : Strength::trusted);
  }
  // Where barriers of whole blocks are the only order, any two readers stand for all.
  bool keeps_all_readers(bool is_shared) const {
    return allowances_[is_shared] > 0 &&
           (is_shared ? context_.sites.has().partial_barriers : context_.sites.has().releases);
  }

  Context& context_;
  Ordering& ordering_;
  std::array<int64_t, 2> allowances_{MoreReaders::allowance, MoreReaders::allowance};  // in global and shared memory
  SecondReaders second_readers_;
};

}  // namespace drywarp::check
