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

// The tuned shape `Tuned`, which is for items of four bytes, scaled to as many bytes a tile for wider items.
template <class Tuned, std::size_t ItemBytes>
struct scaled_shape
    : shape<threads_within(Tuned::tile * 4, ItemBytes, Tuned::threads),
            items_within(Tuned::items * 4, ItemBytes, Tuned::items), ItemBytes <= 8 ? Tuned::blocks : 1> {
  static_assert(ItemBytes <= 1024, "corank: keys and reduced items pass through shared memory, so 1,024 bytes at most");
};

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
