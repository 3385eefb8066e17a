#include "runtime/modules/occupancy.h"

#include <cuda_occupancy.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "runtime/device/device.h"
#include "runtime/device/properties.h"
#include "runtime/modules/function.h"
#include "runtime/status.h"

namespace drywarp::runtime {

BlockLimits block_limits(const DeviceDescription& card, const cudaFuncAttributes& kernel, int threads,
                         size_t dynamic_shared, cudaFuncCache preference) {
  const cudaOccDeviceProp properties(properties_of(card));
  const cudaOccFuncAttributes attributes(kernel);
  cudaOccDeviceState state;
  state.cacheConfig = cudaOccCacheConfig(preference);
  state.carveoutConfig = kernel.preferredShmemCarveout;

  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &attributes, &state, threads, dynamic_shared) !=
      CUDA_OCC_SUCCESS) {
    refuse(
        fmt::format("the toolkit's occupancy calculator knows no card like {}; check its compute capability and its "
                    "shared memory",
                    card.name));
  }
  return {result.activeBlocksPerMultiprocessor, result.blockLimitWarps, result.blockLimitRegs,
          result.blockLimitSharedMem, std::min(result.blockLimitBlocks, result.blockLimitBarriers)};
}

BlockLimits block_limits(Function& function, const Device& device, int threads, size_t dynamic_shared) {
  require(threads > 0);
  const cudaFuncCache own = function.settings(device).cache_preference;
  return block_limits(device.card(), function.attributes(device), threads, dynamic_shared,
                      own != cudaFuncCachePreferNone ? own : device.cache_preference.load());
}

int active_blocks(Function& function, const Device& device, int threads, size_t dynamic_shared) {
  return block_limits(function, device, threads, dynamic_shared).active;
}

uint32_t active_blocks_bound(const DeviceDescription& card, int threads, size_t shared) {
  const uint64_t by_threads = card[cudaDevAttrMaxThreadsPerMultiProcessor] / round_up(threads, isa::warp_size);
  const uint64_t by_shared = card[cudaDevAttrMaxSharedMemoryPerMultiprocessor] / std::max<size_t>(shared, 1);
  return std::clamp<uint64_t>(std::min(by_threads, by_shared), 1, card[cudaDevAttrMaxBlocksPerMultiprocessor]);
}

size_t available_dynamic_shared(Function& function, const Device& device, int blocks, int threads) {
  const auto fits = [&](int size) { return active_blocks(function, device, threads, size) >= blocks; };
  require(blocks > 0 && fits(0));
  const auto sizes = std::views::iota(0, function.max_dynamic_shared(device) + 1);
  const auto most = int(std::ranges::partition_point(sizes, fits) - sizes.begin() - 1);
  // A card's answer overlooks what it reserves for each block.
  return std::min(most + device.card()[cudaDevAttrReservedSharedMemoryPerBlock], sizes.back());
}

uint32_t max_cluster_blocks(Function& function, const Device& device) {
  constexpr uint32_t portable = 8;
  if (device.card()[cudaDevAttrClusterLaunch] == 0) return 1;
  const uint32_t allowed = function.settings(device).large_clusters_allowed ? 2 * portable : portable;
  return std::min(allowed, function.prepare(device).signature->bounds.max_cluster_blocks.value_or(allowed));
}

uint64_t largest_cluster(Function& function, const Device& device) {
  const auto required = function.required_cluster(device);
  return required ? required->volume() : max_cluster_blocks(function, device);
}

int active_clusters(Function& function, const Device& device, const LaunchShape& shape) {
  const uint64_t size = shape.cluster.value_or(function.required_cluster(device).value_or(isa::Dim3{})).volume();
  require(size != 0 && size <= max_cluster_blocks(function, device), cudaErrorInvalidClusterSize);
  constexpr int most_in_clusters = 8;  // on one multiprocessor
  const int blocks = active_blocks(function, device, int(shape.block.volume()), shape.dynamic_shared);
  return std::min(blocks, most_in_clusters) * device.card()[cudaDevAttrMultiProcessorCount] / int(size);
}

}  // namespace drywarp::runtime
