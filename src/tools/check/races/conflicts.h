// Decides whether two accesses that nothing orders are a race, or one of the idioms that work.
#pragma once

#include "check/races/histories.h"
#include "check/races/idle_reads.h"
#include "check/races/operations.h"

namespace drywarp::check {

// One lane's access to a word, and the record of an earlier one that does not come before it.
struct Conflict {
  const isa::Warp* warp = nullptr;
  Accessor who;
  Record mine = 0;
  Record earlier = 0;
  Region* region = nullptr;
  uint64_t offset = 0;
  uint32_t element_size = 0;
};

class Conflicts {
 public:
  Conflicts(Context& context, Ordering& ordering, const Operations& operations)
      : idle_reads(context),
        histories(context, ordering),
        context_(context),
        ordering_(ordering),
        operations_(operations) {}

  // Returns whether it may be a race.
  bool judge(const Conflict& conflict);
  // For two writes, of which the later is made only after its check. It is judged if it changes the word.
  void judge_if_changed(const Conflict& conflict, const std::byte* word);
  void judge_changes();
  // Reports the reads that were idle when they raced, and have come to a result since.
  void end_cluster();

  IdleReads idle_reads;
  Histories histories;

 private:
  struct Overwrite {
    Conflict conflict;
    const std::byte* word = nullptr;
    std::array<std::byte, 4> old{};
  };
  struct Suspect {
    Conflict conflict;
    RegionMap::Pointer region;
    Accessor reader;
    uint64_t count = 0;
    std::optional<Advice> advice;  // as the waits stood at the time
  };

  bool is_idiom(const Conflict& conflict, const Party& earlier, const Party& later);
  void report(const Conflict& conflict, const std::optional<Advice>& given);

  Context& context_;
  Ordering& ordering_;
  const Operations& operations_;
  std::vector<Overwrite> overwrites_;
  std::map<std::tuple<uint64_t, uint32_t, SiteId, uint64_t>, Suspect> suspects_;  // by reader, and the writer's site
};

}  // namespace drywarp::check
