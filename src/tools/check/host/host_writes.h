// The host writes pinned and managed memory unseen, but through a mapping of its own, whose page table tells.
#pragma once

#include "check/memory/region.h"

namespace drywarp::check {

// Marks the pages from the one around `offset` on as written, as far as the host has touched them. Returns whether it
// has touched that one, or may have.
bool absorb_host_writes(Region& region, uint64_t offset);

}  // namespace drywarp::check
