// Finds the region that each lane of an access lies in, and reports the lanes that lie in none.
#pragma once

#include "check/context.h"
#include "check/memory/lane_layout.h"
#include "machine/execution/grid.h"

namespace drywarp::check {

class Bounds {
 public:
  Bounds(Context& context, const machine::Grid& grid);

  void start_cluster();
  // Valid until the next call. A lane that is reported is in no group; the machine lets it go on as a card would.
  std::span<Group> locate(const Access& access, isa::Mask active);
  // The same at little cost, if all the lanes are valid and in the region that the site has used before; or else null.
  Group* locate_as_before(const Access& access, isa::Mask active);
  // The group of one lane's address, with no lanes unless that is valid. Reports nothing.
  Group find(const Access& access, unsigned lane);
  // Whether the latest access was reported, so that a fault of the machine's needs no more words.
  bool has_just_reported() const { return has_just_reported_; }

  // Hands the activity what the cluster has used of pinned and managed memory, and lets go of all regions.
  void retire();

 private:
  struct Cached {
    RegionMap::Pointer region;
    std::byte* memory = nullptr;
    Group usual;  // in this region or in shared memory, and known to be the site's own
    uint64_t latest_address = 0;
  };

  const LaneLayout& layout_of(const Access& access);
  Group find_shared(const isa::Warp& warp, uint64_t address);
  Group find_global(const Access& access, unsigned lane);
  // pointer_bounds.cpp
  std::optional<uint64_t> address_of(const Base& base) const;
  bool is_own(const Access& access, const Group& group) const;
  RegionMap::Pointer find_own(const Access& access, uint64_t address, bool must_be_sure) const;
  bool is_reached_by_offset(const Region& own, const Region& other) const;
  // Returns whether it has.
  bool report_stray(const Access& access, const Group& group);
  Finding describe_overrun(const Access& access, unsigned lane, const RegionInfo& own) const;
  void check_pools(const Access& access, const Group& group);

  [[gnu::noinline]] void note_touch(const Access& access, const Group& group);
  void report_misaligned(const Access& access, unsigned lane);
  void report_shared(const Access& access, unsigned lane);
  void report_global(const Access& access, unsigned lane);
  Finding finding_at(const Access& access, unsigned lane, const std::string& message, std::string help) const;

  Context& context_;
  const machine::Launch& launch_;                        // only while the grid runs
  std::vector<std::vector<RegionMap::Pointer>> shared_;  // by block, in the order of their addresses
  std::vector<Cached> cache_;                            // by site
  std::vector<std::unique_ptr<LaneLayout>> layouts_;     // likewise, of its latest access
  std::vector<RegionMap::Pointer> evicted_;              // while groups still point to them
  std::vector<Group> groups_;
  std::vector<Touch> touches_;
  bool has_just_reported_ = false;
};

// "4 bytes past the end of", "8 bytes before", or "across the end of"
std::string where_outside(const RegionInfo& region, uint64_t address);

}  // namespace drywarp::check
