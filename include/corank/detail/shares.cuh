// Splitting a whole merge into equal shares, one for each block of a grid.
#pragma once

#include "../block/search.cuh"
#include "call.cuh"

namespace corank::detail {

// One thread narrows the co-rank of `rank`, a multiple of `tile`, to high - low < grain. The cuts at multiples of
// `tile` come first, because the items that decide those are the same few for every rank, and so are cached.
template <class A, class B, class Compare>
__device__ warp::bracket bracket_tile_rank(count_t rank, int tile, int grain, A a, count_t a_count, B b,
                                           count_t b_count, Compare compare) {
  warp::bracket found{max(rank - b_count, 0), min(rank, a_count)};
  const auto narrow = [&](count_t stride) {
    const count_t beyond = detail::partition_point(found.low / stride + 1, found.high / stride + 1, [&](count_t step) {
      return !compare(detail::read(b, rank - step * stride), detail::read(a, step * stride - 1));
    });
    found = {max(found.low, (beyond - 1) * stride), min(found.high, beyond * stride - 1)};
  };
  narrow(tile);
  narrow(grain);
  return found;
}

struct share {
  count_t rank;
  int count;
  block::window window;
};

// A kernel's view of the merge of `a` and `b`, of which each block takes Shape::tile items.
template <class Shape, class A, class B, class Compare, int Grain = block::grain_for<Shape::threads, Shape::items>>
struct merge_shares {
  using shape = Shape;
  static constexpr int grain = Grain;

  // Takes the place of await_previous_kernel(): the only kernel that can still be running is the search.
  __device__ share of_block() const {
    const count_t tile = blockIdx.x;
    const count_t rank = tile * Shape::tile;
    const int count = static_cast<int>(min(a_count + b_count - rank, Shape::tile));
    if (tile < own_searches) {
      admit_next_kernel();
      return {rank, count, block::find_window<Shape::threads, grain>(rank, count, a, a_count, b, b_count, compare)};
    }
    await_previous_kernel();
    const warp::bracket* const ends = brackets + (tile - own_searches);
    return {rank, count, block::window_between(rank, count, ends[0], ends[1])};
  }

  A a;
  count_t a_count;
  B b;
  count_t b_count;
  Compare compare;
  count_t own_searches;     // The first so many blocks search for their own shares.
  warp::bracket* brackets;  // Of the first rank of each later share, and of the merge's end.
};

template <class Shares>
__global__ void bracket_shares_kernel(Shares shares, count_t tiles) {
  constexpr int size = Shares::shape::tile;
  await_previous_kernel();
  const count_t tile = shares.own_searches + grid_thread_index();
  if (tile > tiles) return;
  const count_t rank = min(tile * size, shares.a_count + shares.b_count);
  shares.brackets[grid_thread_index()] = detail::bracket_tile_rank(rank, size, Shares::grain, shares.a, shares.a_count,
                                                                   shares.b, shares.b_count, shares.compare);
}

// A block that searches for itself saves a launch, but its wide probes cost memory bandwidth, and it holds its shared
// memory idle meanwhile. From this many blocks on, a kernel that searches for all of them first is quicker; only
// the first wave of blocks, which runs beside that kernel, still searches for itself.
inline constexpr count_t tiles_worth_a_search_kernel = 1536;

// Reserves what finding the shares of a merge of `total` items takes, and later launches the search, if there is one.
template <class Shares>
class share_finder {
  using shape = typename Shares::shape;

 public:
  share_finder(call& call, count_t total, count_t worth_a_kernel = tiles_worth_a_search_kernel)
      : tiles_(call.checked_blocks(ceil_div(total, shape::tile))),
        own_searches_(tiles_ < worth_a_kernel ? tiles_ : min(tiles_, call.multiprocessors() * shape::blocks)),
        bracket_count_(own_searches_ < tiles_ ? tiles_ - own_searches_ + 1 : 0),
        brackets_(call.reserve<warp::bracket>(bracket_count_)) {}

  count_t tiles() const { return tiles_; }

  // Must be the call's first launch.
  template <class A, class B, class Compare>
  Shares launch(call& call, A a, count_t a_count, B b, count_t b_count, Compare compare) const {
    const Shares shares{a, a_count, b, b_count, compare, own_searches_, call[brackets_]};
    call.launch_each<bracket_shares_kernel<Shares>>(bracket_count_, shares, tiles_);
    return shares;
  }

 private:
  count_t tiles_;
  count_t own_searches_;
  count_t bracket_count_;
  scratch_array<warp::bracket> brackets_;
};

// Runs `Kernel(shares, arguments...)` with a block for each share.
template <auto Kernel, class Shape, class A, class B, class Compare, class... Arguments>
void run_on_shares(call& call, A a, count_t a_count, B b, count_t b_count, Compare compare,
                   const Arguments&... arguments) {
  const share_finder<merge_shares<Shape, A, B, Compare>> finder(call, a_count + b_count);
  if (!call.begin()) return;
  call.launch<Kernel>(finder.tiles(), Shape::threads, finder.launch(call, a, a_count, b, b_count, compare),
                      arguments...);
}

}  // namespace corank::detail
