// Puts a race into words, with the change that mends it.
#pragma once

#include "check/memory/region.h"
#include "check/races/activity.h"

namespace drywarp::check {

// What lies between the two sides of a race. What orders one distance also orders the smaller ones.
enum class Distance : uint8_t { lanes, warps, blocks, launches };

Distance distance_between(const Party& a, const Party& b);
inline bool are_of_one_warp(const Party& a, const Party& b) { return distance_between(a, b) == Distance::lanes; }
// Whether the second is in a dependent launch, and would follow the first if it waited.
bool is_primary_of(const Party& earlier, const Party& later);
// The narrowest scope that includes both threads.
Scope scope_between(const Party& a, const Party& b);

struct Advice {
  std::string missing;  // follows the later access: "with no barrier in between"
  std::string help;
  std::optional<Place> cause;
};

// For two threads of one launch.
Advice advise(const Party& earlier, const Party& later, bool is_shared);
Advice advise_on_scope();

// At `offset` in a region.
Finding describe_race(const Party& earlier, const Party& later, const RegionInfo& region, uint64_t offset,
                      uint32_t element_size, const Advice& advice);
Finding describe_race_of_activities(const Party& earlier, const Party& later, const RegionInfo& region,
                                    uint64_t offset);

}  // namespace drywarp::check
