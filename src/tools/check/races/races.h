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
  void check(const Access& access, const Group& group);

  Conflicts conflicts;

 private:
  class Pass;

  // Within a launch, second readers of global memory matter mostly to their own block, and soon. So a small table
  // stands in for their plane, which would take twice the memory of the data.
  struct SecondReader {
    const Record* word = nullptr;
    Record record = 0;
  };
  static constexpr size_t second_reader_count = 1024;

  SecondReader& second_reader(uint64_t base, uint64_t word) {
    return second_readers_[(word + word / second_reader_count * 67 + base / 4096 * 521) % second_reader_count];
  }
  Record& claim_second_reader(const Record* reads, uint64_t base, uint64_t word) {
    SecondReader& entry = second_reader(base, word);
    if (entry.word != &reads[word]) entry = {&reads[word]};
    return entry.record;
  }

  // fast_path.cpp: these give the lanes that they have left alone.
  isa::Mask record_on_fast_path(const Access& access, const Group& group);
  template <bool IsShared>
  isa::Mask record_reads(const Access& access, const Group& group, const Ordering::Shortcuts& shortcuts);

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
  std::array<SecondReader, second_reader_count> second_readers_;
};

}  // namespace drywarp::check
