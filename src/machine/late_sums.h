// Finds the atomic additions that may wait until their host thread's share of the grid is done.
#pragma once

#include <span>

#include "machine/routine.h"

namespace drywarp::machine {

// They are those of the kernel's tail: the blocks at its end in which nothing else touches global memory or meets
// another thread. Other blocks may see a relaxed addition at any later time, and its own block has no way left to look.
void defer_late_sums(std::span<Step> steps);

}  // namespace drywarp::machine
