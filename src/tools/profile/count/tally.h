// Counts what one cluster after another of a launch does. Each host thread keeps a Tally of its own, and they are
// summed at the end.
#pragma once

#include <map>
#include <memory>

#include "profile/count/pattern.h"

namespace drywarp::profile {

class Tally final : public machine::ClusterObserver, private machine::ProbeLog {
 public:
  Tally(std::shared_ptr<const KernelMap> map, const GridShape& shape, size_t cluster_blocks);

  GridCounts take_counts();

  machine::WarpCounters* counters_of(const isa::Warp& warp) override { return &warps_[index_of(warp)]; }
  void started(const machine::Cluster& cluster) override;
  void finished() override;
  void barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) override;

  isa::Operation subject;  // of the running probe, which a fault may point to

  void ran(uint32_t segment, const isa::Warp& warp, isa::Mask active, bool splits) {
    visit(segment, state_of(warp), active, splits);
  }

  template <class Address>
  void accessed(uint32_t site, const isa::Warp& warp, isa::Mask active, const isa::Lanes<Address>& addresses,
                Address offset) {
    WarpState& state = state_of(warp);
    sample(site, state, patterns_[site].add(active, addresses, offset, state.block->rank));
  }

  void moved(uint32_t site, const isa::Warp& warp, uint32_t bytes);

  // A card's warp sleeps in the test of an mbarrier, so from its second failure on, a loop around one is not counted.
  bool tested(uint32_t step, const isa::Warp& warp, bool passed);

  // For a warp that works with others: once its trace has ended, so do theirs.
  bool is_tracing(const isa::Warp& warp);
  // `key` names a barrier or an mbarrier of the block. A change of its parity ends its gate.
  void trace_gate(BlockTrace::Event::Kind kind, uint32_t step, const isa::Warp& warp, uint32_t key, bool parity);

 private:
  struct Phase {
    bool parity = false;
    uint32_t gate = 0;
    uint32_t last_gate = 0;
  };

  struct BlockState {
    uint64_t rank = 0;
    uint32_t wave = 0;
    uint32_t seat = 0;  // among the resident blocks
    BlockTrace* trace = nullptr;
    std::map<uint32_t, Phase> phases;
    // These two are of all blocks that have had this place in their cluster.
    std::vector<machine::VisitCounter> visits;
    uint64_t instructions = 0;
  };

  struct WarpState : machine::WarpCounters {
    uint8_t index = 0;
    bool is_spinning = false;
    uint32_t requests = 0;
    int32_t trace_budget = 0;
    uint32_t failed_test = UINT32_MAX;
    BlockState* block = nullptr;
  };

  size_t index_of(const isa::Warp& warp) const { return warp.block->cluster_rank * shape_.warps + warp.index; }
  // With all that compiled code has logged so far.
  WarpState& state_of(const isa::Warp& warp) {
    if (next != notes_.data()) read_log();
    return warps_[index_of(warp)];
  }
  std::span<WarpState> warps_of(size_t block) { return std::span(warps_).subspan(block * shape_.warps, shape_.warps); }

  void visit(uint32_t segment, WarpState& warp, isa::Mask active, bool splits) {
    if (warp.logs_visits && !examine_visit(segment, warp, active)) return;
    machine::VisitCounter& counter = warp.visits[segment];
    ++counter.visits;
    counter.idle_lanes += unsigned(std::popcount(~active));
    counter.splits += unsigned(splits);
    warp.visitors[segment] |= active;
  }

  // For the time model.
  void sample(uint32_t site, WarpState& warp, SitePatterns::Found request) {
    const Site& mapped = patterns_[site].site();
    if (moves_sectors(mapped.kind)) {
      const uint32_t wave = warp.block->wave, ordinal = ++warp.requests;
      const uint64_t limit = counts_.lines.limit();
      const bool takes_few = limit < UINT64_MAX / 32;  // otherwise a branch would often be mispredicted
      LineAccess* place = drawn_end_;
      for_each_line(mapped, warp, request, [&](uint64_t line, uint8_t sectors) {
        const bool is_taken = LineSample::hash(line) <= limit;
        if (takes_few && !is_taken) return;
        *place = {wave, ordinal, line, site, sectors};
        place += ptrdiff_t{is_taken};
      });
      drawn_end_ = place;
      if (place >= &drawn_[drawn_.size() - most_lines_of_request]) add_drawn_lines();
      if (is_atomic(mapped.kind)) count_atomic_turns(mapped, warp, request);
    }
    if (warp.trace_budget > 0) trace_request(site, warp, request);
  }

  template <class Visit>
  void for_each_line(const Site& site, const WarpState& warp, SitePatterns::Found request, Visit visit) const {
    const Footprint& footprint = request.pattern.footprint;
    const auto visit_from = [&, count = footprint.count](uint64_t first) {
      for (unsigned i = 0; i < count; ++i) visit(first + footprint.lines[i], footprint.sectors[i]);
    };
    if (!is_local(site.kind)) return visit_from(request.base / line_size);
    for (unsigned word = 0; word < words_of(site); ++word) visit_from(local_line(warp, request.base) + word);
  }

  [[gnu::noinline]] void read_log();
  [[gnu::noinline]] void add_drawn_lines();
  bool is_traced(uint64_t block) const;
  void settle_audiences();
  uint64_t local_line(const WarpState& warp, uint64_t address) const;
  void choose_logging(WarpState& warp) const;
  // Returns whether the visit counts.
  [[gnu::noinline]] bool examine_visit(uint32_t segment, WarpState& warp, isa::Mask active);
  [[gnu::noinline]] void count_atomic_turns(const Site& site, const WarpState& warp, SitePatterns::Found request);
  [[gnu::noinline]] void trace_request(uint32_t site, WarpState& warp, SitePatterns::Found request);
  void end_trace(const isa::Block& block);

  std::shared_ptr<const KernelMap> map_;
  GridShape shape_;
  uint64_t rounds_;          // in each of which every multiprocessor is given a block
  uint64_t round_interval_;  // between those that are traced
  int32_t warp_budget_;
  bool has_spills_;
  GridCounts counts_;
  std::vector<machine::RepeatCounter> repeats_;  // by site; then as many without keys, for warps that are traced
  std::vector<SitePatterns> patterns_;
  std::vector<BlockState> blocks_;
  std::vector<WarpState> warps_;
  // By warp, then segment. Most clusters have those of the one before.
  std::vector<isa::Mask> visitors_, earlier_visitors_;
  uint64_t earlier_clusters_ = 0;
  std::array<machine::ProbeNote, 64> notes_;
  static constexpr size_t most_lines_of_request = size_t{8} * isa::warp_size;
  std::array<LineAccess, most_lines_of_request + 128> drawn_;  // on their way into the sample
  LineAccess* drawn_end_ = drawn_.data();
};

}  // namespace drywarp::profile
