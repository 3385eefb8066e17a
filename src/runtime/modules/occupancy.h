// How many blocks of a kernel the imitated card would hold at once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/device/description.h"
#include "runtime/modules/kernel_launch.h"

namespace drywarp::runtime {

// The blocks that fit, and those that each resource alone would allow.
struct BlockLimits {
  int active = 0;
  int by_warps = 0;
  int by_registers = 0;
  int by_shared = 0;
  int by_blocks = 0;
};

// On one multiprocessor, by the toolkit's own calculator.
BlockLimits block_limits(const DeviceDescription& card, const cudaFuncAttributes& kernel, int threads,
                         size_t dynamic_shared, cudaFuncCache preference = cudaFuncCachePreferNone);
BlockLimits block_limits(Function& function, const Device& device, int threads, size_t dynamic_shared);
int active_blocks(Function& function, const Device& device, int threads, size_t dynamic_shared);

// No fewer than that, and found without the register count.
uint32_t active_blocks_bound(const DeviceDescription& card, int threads, size_t shared);

// The most dynamic shared memory that still lets `blocks` share a multiprocessor.
size_t available_dynamic_shared(Function& function, const Device& device, int blocks, int threads);

// The largest cluster that the kernel may be launched with.
uint32_t max_cluster_blocks(Function& function, const Device& device);
// The same, but the kernel's own size where it requires one.
uint64_t largest_cluster(Function& function, const Device& device);

// On the whole card. It assumes that any multiprocessors can form a cluster, so a card may hold a few less.
int active_clusters(Function& function, const Device& device, const LaunchShape& shape);

}  // namespace drywarp::runtime
