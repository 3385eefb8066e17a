// Accesses that take another path to memory than loads and stores do, and so may miss what those have written.
#pragma once

#include "check/races/ordering.h"

namespace drywarp::check {

class Proxies {
 public:
  Proxies(Context& context, Ordering& ordering);

  void start_cluster();
  void fence(const isa::Warp& warp);
  // Before the access is recorded.
  void check(const Access& access, const Group& group) {
    if (access.proxy != isa::Proxy::generic && (group.region->is_shared() || is_written_by_launch(*group.region)))
      check_words(access, group);
    if (access.writes && !group.region->is_shared() && !is_written_by_launch(*group.region))
      group.region->latest_writer = context_.activity->first_record;
  }

 private:
  struct Fences {
    std::vector<uint64_t> epochs;  // that each began
    // What the warp knew at the latest.
    uint64_t floor = 0;
    Clock known;
  };

  bool is_written_by_launch(const Region& region) const {
    return region.latest_writer.load(std::memory_order_relaxed) >= context_.activity->first_record;
  }
  [[gnu::noinline]] void check_words(const Access& access, const Group& group);
  bool is_fenced(const Access& access, const Ordering::View& view, const Party& writer, bool is_shared) const;
  void report(const Access& access, const Group& group, unsigned lane, uint64_t word, const Party& writer);

  Context& context_;
  Ordering& ordering_;
  std::vector<Fences> fences_;  // by warp
};

}  // namespace drywarp::check
