// Tells the user why a kernel ended, or why it is not ending.
#pragma once

#include <string>

#include "machine/execution/cluster.h"

namespace drywarp::machine {

// For a fault of the cluster's running warp.
Failure explain_fault(const Grid& grid, const Cluster& cluster, const isa::Fault& fault);

// For a stack overflow.
std::string advice_on_stack(const Launch& launch);

// For a cluster in which nothing can move.
Failure explain_deadlock(const Grid& grid, const Cluster& cluster);

// The place and the name of the cluster's running warp, for a look from another thread: it may be a few steps off.
std::string glimpse(const Grid& grid, const Cluster& cluster);

// A line for each place at which threads of the cluster are, with how many and what they wait for.
std::string list_whereabouts(const Grid& grid, const Cluster& cluster);

}  // namespace drywarp::machine
