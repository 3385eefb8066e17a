// Finds the atomic additions that may wait until their host thread's share of the grid is done.
#pragma once

#include <deque>
#include <span>

#include "machine/program/routine.h"

namespace drywarp::machine {

// They are those of the kernel's tail: the blocks at its end in which nothing is ordered with another block. Other
// blocks may see a relaxed addition at any later time. Its own has only plain accesses left to look with, and those
// first test for it.
void defer_atomics(std::span<Step> steps);

}  // namespace drywarp::machine
