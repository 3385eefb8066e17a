// What the checkers share: in the whole process, and within one running cluster.
#pragma once

#include <mutex>
#include "check/memory/images.h"
#include "check/memory/pools.h"
#include "check/races/timeline.h"
#include "check/reporter.h"
#include "isa/lane_loops.h"
#include "machine/memory/address_space.h"

namespace drywarp::check {

struct Process {
  explicit Process(const Options& chosen) : options(chosen), reporter(chosen.kinds) {}

  const Options options;
  Reporter reporter;
  Timeline timeline;
  RegionMap regions;
  Pools pools;
  std::mutex recording;  // held by a copy, a fill or a library's call, or two could miss each other's records
  Images images{reporter, timeline};
  std::atomic<const machine::AddressSpace*> space = nullptr;  // from the first task on
  // A kernel has been stopped, and that is reported. The failed calls and the leaks that follow are no news.
  std::atomic<bool> has_faulted = false;
};

struct Context {
  Context(Process& whole, std::shared_ptr<Activity> launch, Listener listener)
      : process(whole),
        activity(std::move(launch)),
        sites(*activity->sites),
        reporter(whole.reporter, std::move(listener)),
        warps_per_block(uint32_t(activity->block.volume() + isa::warp_size - 1) / isa::warp_size),
        block_ranks(activity->cluster.volume()) {}

  Process& process;
  const std::shared_ptr<Activity> activity;
  const Sites& sites;
  LocalReporter reporter;
  const uint32_t warps_per_block;
  std::vector<uint64_t> block_ranks;  // in the grid, by rank in the cluster

  // For tables of all the cluster's warps.
  size_t warp_count() const { return block_ranks.size() * warps_per_block; }
  size_t index_of(const isa::Warp& warp) const { return warp.block->cluster_rank * warps_per_block + warp.index; }
  // Nothing for a thread of another cluster.
  std::optional<size_t> index_of(const Accessor& who) const {
    const auto block = std::ranges::find(block_ranks, who.block);
    if (block == block_ranks.end()) return std::nullopt;
    return size_t(block - block_ranks.begin()) * warps_per_block + who.warp();
  }

  Accessor who(const isa::Warp& warp, unsigned lane, SiteId site) const {
    return {0, block_ranks[warp.block->cluster_rank], warp.index * isa::warp_size + lane, site};
  }
  // "... in kernel<<<2, 32>>>"
  Finding finding(const std::string& message, std::string help) const {
    return {.message = message + " in " + activity->name(), .kernel = sites.kernel_name(), .help = std::move(help)};
  }
};

// What one instruction does to one stretch of memory in each lane.
struct Access {
  const isa::Warp* warp = nullptr;
  SiteId site = 0;
  bool reads = false;
  bool writes = false;
  bool is_asynchronous = false;  // an operation in flight makes it
  bool is_signal = false;        // to an mbarrier
  Strength strength = Strength::plain;
  isa::Proxy proxy = isa::Proxy::generic;
  std::optional<uint8_t> owner;  // the lane that all the stretches are of, unless each is of its own
  uint32_t size = 0;
  uint32_t alignment = 1;
  uint32_t element_size = 0;                   // of each register that a load or a store moves
  alignas(64) isa::Lanes<uint64_t> addresses;  // generic
  std::array<const std::byte*, 8> values{};    // the registers of a store

  unsigned thread_of(unsigned lane) const { return owner ? *owner : lane; }
  uint32_t elements() const { return size >> std::countr_zero(element_size); }
  std::string_view verb() const { return writes ? "written" : "read"; }
  // "4-byte read"
  std::string noun() const {
    return std::to_string(size) + "-byte " + (reads && writes ? "atomic" : writes ? "write" : "read");
  }
};

// The lanes of an access that lie within one region, or else in local memory.
struct Group {
  Region* region = nullptr;
  uint64_t base = 0;            // the generic address of its start
  std::byte* memory = nullptr;  // and the host's
  isa::Mask lanes = 0;
  bool is_run = false;  // all 32 lanes, at consecutive addresses
  uint32_t rank = 0;    // in shared memory, of its block in the cluster
  // Of all 32 lanes: see LaneLayout. The offsets are those of the lowest and the highest, if all lie in the region.
  isa::Mask follows = 0, repeats = 0;
  uint64_t lowest = 0, highest = UINT64_MAX;
};

using isa::lanes_where;

// For loops that are not worth a version for each width of the host's vectors. See isa::on_best_vectors.
template <class Body>
auto vectorized(const Body& body) {
  static const bool is_wide = isa::uses_wide_vectors();
  return is_wide ? isa::on_wide_vectors(body) : body();
}

// Sets the active lanes.
inline void set_lanes(isa::Lanes<uint32_t>& target, const isa::Lanes<uint32_t> values, isa::Mask active) {
  for (unsigned lane = 0; lane < isa::warp_size; ++lane)
    target[lane] ^= (target[lane] ^ values[lane]) & -isa::Mask{(active & isa::lane_bits[lane]) != 0};
}

}  // namespace drywarp::check
