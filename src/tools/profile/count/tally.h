// The counts of one launch. Each host thread keeps a Tally of its own, and they are summed at the end.
//
// Everything is counted exactly. For the time model, two samples are kept as well, which do not depend on how the
// blocks were shared out: all that some blocks do, and all that happens to some lines of memory.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <tuple>

#include "isa/host.h"
#include "profile/count/kernel_map.h"
#include "profile/count/request.h"

namespace drywarp::profile {

struct GridShape {
  isa::Dim3 grid;
  uint32_t warps = 1;  // in a block
  uint32_t multiprocessors = 1;
  uint32_t resident_blocks = 1;  // on one of them
  uint32_t registers = 0;
};

// Who makes a launch's tallies.
class TallyOwner {
 public:
  virtual ~TallyOwner() = default;
};

struct SegmentCount {
  uint64_t runs = 0;
  uint64_t lanes = 0;
  uint64_t splits = 0;
};

struct SiteCount {
  Requests requests;
  uint64_t lines = 0;
  Sample worst;
  uint64_t worst_block = 0;
};

// What one block of the sampled multiprocessor did, in an order that its warps could have taken.
struct BlockTrace {
  struct Event {
    // A gate is a barrier's round or an mbarrier's phase. Warps signal it and wait for it; at a barrier they do both.
    enum class Kind : uint8_t { request, segment, barrier, signal, wait };

    Kind kind = Kind::request;
    uint8_t warp = 0;
    uint8_t line_count = 0;
    uint8_t missed_lines = 0;  // that L1 lacks or still awaits, once its model has run
    uint32_t subject = 0;      // a site, a segment that has ended, the warps at a barrier, or the step that uses a gate
    uint32_t ordinal = 0;      // among the warp's requests, or the gate's
    uint32_t first_line = 0;
    uint32_t passes = 0;          // through the banks of L1, or of shared or constant memory
    uint32_t missed_sectors = 0;  // that go on to L2, likewise
  };
  struct Line {
    uint64_t number = 0;
    uint8_t sectors = 0;
  };

  uint64_t block = 0;
  uint64_t instructions = 0;  // of the events; a long warp's are cut off
  uint32_t gates = 0;         // numbered from 1
  std::vector<Event> events;
  std::vector<Line> lines;
};

// Ordered as if all resident warps kept in step.
struct LineAccess {
  uint32_t wave = 0;
  uint32_t ordinal = 0;
  uint64_t line = 0;
  uint32_t site = 0;
  uint8_t sectors = 0;

  friend auto operator<=>(const LineAccess&, const LineAccess&) = default;
};

// The accesses to one line in 2^thinning.
struct LineSample {
  static constexpr size_t capacity = 1 << 14;

  static uint64_t hash(uint64_t line) { return (line + 1) * 0x9e3779b97f4a7c15; }
  bool takes(uint64_t line) const { return hash(line) <= UINT64_MAX >> thinning; }
  void thin_to(unsigned least_thinning);

  unsigned thinning = 0;
  std::vector<LineAccess> accesses;
};

struct GridCounts {
  std::vector<SegmentCount> segments;
  std::vector<SiteCount> sites;
  std::vector<uint64_t> audiences;
  uint64_t instructions = 0;
  uint64_t longest_block = 0;                                // in instructions
  std::vector<std::pair<uint64_t, uint64_t>> block_lengths;  // by rank, unless there are so many that they even out
  std::vector<uint64_t> atomic_turns;                        // by a hash of the unit that does them
  std::deque<BlockTrace> traces;
  LineSample lines;

  explicit GridCounts(const KernelMap& map);
  void absorb(GridCounts&& other);
};

class Tally final : public machine::ClusterObserver {
 public:
  Tally(std::shared_ptr<const KernelMap> map, const GridShape& shape, size_t cluster_blocks, TallyOwner& owner);

  // Valid while the grid runs.
  TallyOwner& owner() const { return owner_; }
  GridCounts take_counts();

  void started(const machine::Cluster& cluster) override;
  void finished() override;
  void barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool is_whole) override;

  isa::Operation subject;  // of the running probe, which a fault may point to

  void ran(uint32_t segment, uint32_t instructions, const isa::Warp& warp, isa::Mask active, bool splits) {
    const size_t index = index_of(warp);
    if (warps_[index].is_spinning && map_->segments[segment].may_only_wait) return;
    if (has_spills_) spill(segment, warp, active);
    SegmentCount& count = counts_.segments[segment];
    ++count.runs;
    count.lanes += unsigned(std::popcount(active));
    count.splits += unsigned(splits);
    seen_[segment * warps_.size() + index] |= active;
    warps_[index].instructions += instructions;
    if (warps_[index].trace_budget > 0) trace_segment(segment, instructions, warp);
  }

  template <class Address>
  void accessed(uint32_t site, const isa::Warp& warp, isa::Mask active, const isa::Lanes<Address>& addresses,
                Address offset) {
    Pattern& pattern = patterns_[site];
    const Address first = addresses[isa::first_lane(active)];
    const uint64_t base = Address(first + offset);
    if (!pattern.matches(addresses, first, base, active)) learn(site, warp, active, addresses, offset);
    ++pattern.repeats;
    if (pattern.footprint.count != 0) note_lines(site, warp, base);
    if (warps_[index_of(warp)].trace_budget > 0) trace_request(site, warp, base);
  }

  void moved(uint32_t site, const isa::Warp& warp, uint32_t bytes);

  // A card's warp sleeps in the test of an mbarrier, so from its second failure on, a loop around one is not counted.
  bool tested(uint32_t step, const isa::Warp& warp, bool passed) {
    WarpState& state = warps_[index_of(warp)];
    state.is_spinning = !passed && state.failed_test == step;
    state.failed_test = passed ? UINT32_MAX : step;
    return passed;
  }

  // For a warp that works with others: once its trace has ended, so do theirs.
  bool is_tracing(const isa::Warp& warp);
  // `key` names a barrier or an mbarrier of the block. A change of its parity ends its gate.
  void trace_gate(BlockTrace::Event::Kind kind, uint32_t step, const isa::Warp& warp, uint32_t key, bool parity);

 private:
  // A site's last request. Most have the same one again, moved by some bytes that do not change its cost.
  struct Pattern {
    alignas(32) isa::Lanes<uint64_t> distances;  // from the first lane's address
    alignas(32) isa::Lanes<uint32_t> short_distances;
    isa::Mask active = 0;
    uint32_t period = 1;
    uint32_t phase = 0;
    uint32_t bank_passes = 0;  // found only when a trace needs it
    uint64_t repeats = 0;
    Requests cost;
    Footprint footprint;  // its lines count from that of the first lane

    template <class Address>
    bool matches(const isa::Lanes<Address>& addresses, Address first, uint64_t base, isa::Mask lanes) const {
      if (lanes != active || (base & (period - 1)) != phase) return false;
      const auto& known = std::get<sizeof(Address) / 8>(std::tie(short_distances, distances));
      Address difference = 0;
      if (lanes == isa::all_lanes) {
        for (unsigned lane = 0; lane < isa::warp_size; ++lane) difference |= (addresses[lane] - first) ^ known[lane];
      } else {
        for (unsigned lane = 0; lane < isa::warp_size; ++lane)
          difference |= ((addresses[lane] - first) ^ known[lane]) & -Address((lanes & isa::lane_bits[lane]) != 0);
      }
      return difference == 0;
    }
  };

  struct WarpState {
    uint64_t instructions = 0;
    uint32_t requests = 0;
    int32_t trace_budget = 0;
    uint32_t failed_test = UINT32_MAX;
    bool is_spinning = false;
  };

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
  };

  size_t index_of(const isa::Warp& warp) const { return warp.block->cluster_rank * shape_.warps + warp.index; }
  bool is_traced(uint64_t block) const;
  template <class Address>
  [[gnu::noinline]] void learn(uint32_t site, const isa::Warp& warp, isa::Mask active,
                               const isa::Lanes<Address>& addresses, Address offset);
  void spill(uint32_t segment, const isa::Warp& warp, isa::Mask active);
  void end_trace(const isa::Block& block);
  void settle(uint32_t site);
  void keep_if_worst(uint32_t site, const isa::Warp& warp, const Addresses& addresses);
  template <class Visit>
  void for_each_line(uint32_t site, const isa::Warp& warp, uint64_t base, Visit visit) const;
  void note_lines(uint32_t site, const isa::Warp& warp, uint64_t base);
  void trace_segment(uint32_t segment, uint32_t instructions, const isa::Warp& warp);
  void trace_request(uint32_t site, const isa::Warp& warp, uint64_t base);

  std::shared_ptr<const KernelMap> map_;
  GridShape shape_;
  TallyOwner& owner_;
  uint64_t rounds_;          // in each of which every multiprocessor is given a block
  uint64_t round_interval_;  // between those that are traced
  int32_t warp_budget_;
  bool has_spills_;
  GridCounts counts_;
  std::vector<Pattern> patterns_;
  std::vector<BlockState> blocks_;
  std::vector<WarpState> warps_;
  std::vector<isa::Mask> seen_;  // by segment, then warp
};

// Local memory is given addresses of its own.
inline constexpr uint64_t first_local_line = uint64_t{1} << 56;

}  // namespace drywarp::profile
