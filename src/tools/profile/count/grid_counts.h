// The counts of one launch, or of one host thread's part of it.
//
// Everything is counted exactly. For the time model, two samples are kept as well, which do not depend on how the
// blocks were shared out: all that some blocks do, and all that happens to some lines of memory.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "profile/count/kernel_map.h"
#include "support/hash.h"

namespace drywarp::profile {

struct GridShape {
  isa::Dim3 grid;
  uint32_t warps = 1;  // in a block
  uint32_t multiprocessors = 1;
  uint32_t resident_blocks = 1;  // on one of them
  uint32_t registers = 0;
};

struct SegmentCount {
  uint64_t runs = 0;
  uint64_t lanes = 0;
  uint64_t splits = 0;

  void add(const SegmentCount& other) {
    runs += other.runs;
    lanes += other.lanes;
    splits += other.splits;
  }
};

struct SiteCount {
  Requests requests;
  uint64_t lines = 0;
  Sample worst;
  uint64_t worst_block = 0;

  // The worst request is the most wasteful, and of equals the earliest block's.
  bool is_outdone_by(uint32_t excess, uint64_t block) const {
    const uint32_t known = worst.units - worst.least_units;
    return worst.lanes == 0 || excess > known || (excess == known && block < worst_block);
  }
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
    uint64_t sectors = 0;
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
  bool is_on_host = false;  // found after the launch
};

// The accesses to one line in 2^thinning.
struct LineSample {
  static constexpr size_t capacity = 1 << 14;

  static uint64_t hash(uint64_t line) { return (line + 1) * 0x9e3779b97f4a7c15; }
  uint64_t limit() const { return UINT64_MAX >> thinning; }  // of the hashes that it takes
  // Ones that it takes.
  void add(std::span<const LineAccess> taken);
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
  // Adds all that the time model reads, however the blocks were shared out. It puts the traces in order.
  void add_to(Hasher& hasher);
};

}  // namespace drywarp::profile
