// Holds each access of a kernel against the records of its words, and then records it.
#pragma once

#include "check/races/ordering.h"

namespace drywarp::check {

// A word has three records: its latest plain write, a reader, and where readers are not ordered a second one. Strong
// writes count as readers, since they do not race with each other.
class Races {
 public:
  Races(Context& context, Ordering& ordering) : context_(context), ordering_(ordering) {}

  // A store that has `values` is also carried out, lane by lane, so that each lane can compare its value with the last.
  void check(const Access& access, const Group& group);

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

  // quiet_accesses.cpp: these give the lanes that they have left alone.
  isa::Mask record_on_fast_path(const Access& access, const Group& group);
  template <bool IsShared>
  isa::Mask record_reads(const Access& access, const Group& group, const Ordering::Shortcuts& shortcuts);

  bool counts_as_strong(const Access& access, const Region& region) const {
    const bool is_strict = region.is_shared() || context_.process.options.strict_volatile;
    return access.strength >= (is_strict ? Strength::strong : Strength::volatile_);
  }
  // For two accesses that nothing orders. Returns whether they are a race.
  bool judge(const Access& access, const Group& group, unsigned lane, uint64_t word, Record earlier);

  Context& context_;
  Ordering& ordering_;
  std::array<SecondReader, second_reader_count> second_readers_;
};

// One side of a race.
struct Party {
  const Activity& activity;
  Accessor who;
  bool writes = false;

  std::string_view verb() const { return writes ? "written" : "read"; }
};

// For accesses of two different activities, at `offset` in a region.
Finding describe_race_of_activities(const Party& earlier, const Party& later, const RegionInfo& region,
                                    uint64_t offset);

}  // namespace drywarp::check
