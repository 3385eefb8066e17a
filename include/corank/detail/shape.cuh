// How many threads a block has and how many items each takes.
#pragma once

#include "basics.cuh"

namespace corank::detail {

// `Blocks` should fit on one multiprocessor together, which caps the registers that the compiler may use.
template <int Threads, int Items, int Blocks>
struct shape {
  static constexpr int threads = Threads;
  static constexpr int items = Items;
  static constexpr int tile = Threads * Items;
  static constexpr int blocks = Blocks;
};

// An odd count keeps neighbouring threads' items in different banks of shared memory.
constexpr int items_within(std::size_t thread_bytes, std::size_t item_bytes, int most) {
  const int items = clamp(static_cast<int>(thread_bytes / item_bytes), 1, most);
  return items % 2 == 1 ? items : items - 1;
}

constexpr int threads_within(std::size_t tile_bytes, std::size_t item_bytes, int most) {
  return clamp(floor_power_of_two(static_cast<int>(tile_bytes / item_bytes)), warp_size, most);
}

// The largest shape within the given limits whose tile fits `TileBytes` of shared memory.
template <std::size_t TileBytes, std::size_t ItemBytes, int MostThreads, int MostItems, int Blocks>
struct shape_within
    : shape<threads_within(TileBytes, ItemBytes, MostThreads),
            items_within(TileBytes / threads_within(TileBytes, ItemBytes, MostThreads), ItemBytes, MostItems),
            ItemBytes <= 16 ? Blocks : 1> {
  // A key may come with a value of up to 32 bytes, and padding.
  static_assert(ItemBytes <= 512 + 64, "corank: keys and totals pass through shared memory, so 512 bytes at most");
};

// The shape `Tuned`, which is for items of four bytes, scaled to as many bytes a tile for wider items.
template <class Tuned, std::size_t ItemBytes>
using scaled_shape = shape_within<Tuned::tile * 4, ItemBytes, Tuned::threads, Tuned::items, Tuned::blocks>;

// For kernels that merge a tile into registers. Each merge costs a thread one search, so wide items get fewer
// threads rather than fewer items each.
template <std::size_t ItemBytes, int MostItems>
using merging_shape = std::conditional_t<ItemBytes <= 8, shape_within<43 * 1024, ItemBytes, 256, MostItems, 4>,
                                         shape_within<39 * 1024, ItemBytes, 128, MostItems, 5>>;

// The second argument of __launch_bounds__, which ptxas rejects beyond the architecture's thread limit.
template <class Shape>
__host__ __device__ constexpr int resident_blocks() {
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
  return min(Shape::blocks, 2048 / Shape::threads);
#else
  return min(Shape::blocks, 1024 / Shape::threads);
#endif
}

}  // namespace corank::detail
