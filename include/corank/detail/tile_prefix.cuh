// How each block of one kernel learns the combined totals of all tiles before its own.
#pragma once

#include <cstring>

#include "../block/scan.cuh"
#include "call.cuh"

namespace corank::detail {

// A tile that waits for its prefix has no loads in flight, and holds up all later ones. So each block first asks the L2
// cache for the tile this far ahead: memory stays busy, and totals are published sooner and more evenly.
inline int tiles_to_prefetch_ahead(const call& call) { return call.multiprocessors(); }

// The totals form a tree of 32 children a node. A tile combines its earlier siblings, its parent's, and so on up; the
// last child of a node publishes the node's total. Unlike a look-back, which takes whichever prefix is ready first,
// this groups the operands alike in every run, so floating-point results repeat. No chain of waits is longer than
// the tree is deep.
template <class T>
struct tile_prefix {
  // Each word carries 32 bits of a total and its own flag, so relaxed accesses suffice for a type of any size.
  using word = unsigned long long;
  static constexpr int words_per_total = static_cast<int>(ceil_div(sizeof(T), sizeof(unsigned)));

  __host__ __device__ static count_t words_for(count_t tiles) {
    count_t totals = tiles;
    for (count_t nodes = tiles / warp_size; nodes > 0; nodes /= warp_size) totals += nodes;
    return totals * words_per_total;
  }

  // An earlier kernel calls one of these: in all its threads, or in those of one block.
  __device__ void clear() const { clear_from(grid_thread_index(), count_t{gridDim.x} * blockDim.x); }
  __device__ void clear_by_block() const { clear_from(thread_index(), blockDim.x); }

  // Gives this tile's total, and returns the combined totals of the earlier ones: unspecified for tile 0. The whole
  // block calls it alike, once; it holds a barrier. Like CUB's scans, it relies on blocks starting in index order.
  template <int Threads, class Op>
  __device__ T exchange(int tile, const T& total, Op op) const {
    constexpr int warps = Threads / warp_size;
    __shared__ block::shared_array<T, most_levels> earlier;
    if (warp_index() == 0) {
      T node_total = total;
      int level = 0;
      for (; siblings(tile, level) == warp_size - 1; ++level) {
        const T before = combine_siblings(tile, level, total, op);
        if (lane_index() == 0) earlier[level] = before;
        node_total = op(before, node_total);
      }
      if (lane_index() == 0) publish(slot(tile, level), node_total);
    }
    // The levels that the first warp has not read go to a warp each, so that their latencies overlap.
    const int first_level = (__ffs(~tile) - 1) / level_bits;
    for (int level = first_level + warps - 1 - warp_index(); level < most_levels; level += warps) {
      if (siblings(tile, level) == 0) continue;
      const T before = combine_siblings(tile, level, total, op);
      if (lane_index() == 0) earlier[level] = before;
    }
    __syncthreads();

    T prefix = total;
    bool has_prefix = false;
    for (int level = 0, node = tile; node > 0; ++level, node >>= level_bits) {
      if (node % warp_size == 0) continue;
      prefix = has_prefix ? T(op(earlier[level], prefix)) : earlier[level];
      has_prefix = true;
    }
    return prefix;
  }

  word* words;
  int tiles;

 private:
  static constexpr word written = word{1} << 32;

  static constexpr int level_bits = 5;
  static constexpr int most_levels = ceil_div(31, level_bits);

  __device__ void clear_from(count_t first, count_t stride) const {
    const count_t count = words_for(tiles);
#pragma unroll 1
    for (count_t i = first; i < count; i += stride) words[i] = 0;
  }

  // How many children of the same node precede the tile's ancestor at `level`.
  __device__ static int siblings(int tile, int level) { return (tile >> (level * level_bits)) % warp_size; }

  __device__ word* slot(int tile, int level) const {
    count_t index = tile >> (level * level_bits);
    for (int below = 0; below < level; ++below) index += tiles >> (below * level_bits);
    return words + index * words_per_total;
  }

  // A whole warp waits for those children. `filler` is any value, for the lanes that have none to read.
  template <class Op>
  __device__ T combine_siblings(int tile, int level, T filler, Op op) const {
    const int count = siblings(tile, level);
    if (lane_index() < count) await(slot(tile, level) - (count - lane_index()) * words_per_total, filler);
    return warp::shuffle(warp::inclusive_scan(filler, count, op), count - 1);
  }

  __device__ static void publish(word* slot, const T& total) {
    unsigned pieces[words_per_total] = {};
    memcpy(pieces, &total, sizeof(T));
#pragma unroll unrolling < T>
    for (int i = 0; i < words_per_total; ++i) {
      asm volatile("st.relaxed.gpu.u64 [%0], %1;" ::"l"(slot + i), "l"(written | pieces[i]) : "memory");
    }
  }

  __device__ static void await(const word* slot, T& total) {
    unsigned pieces[words_per_total];
    for (word flags = 0; flags == 0;) {
      flags = written;
#pragma unroll unrolling < T>
      for (int i = 0; i < words_per_total; ++i) {
        word loaded;
        asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(loaded) : "l"(slot + i) : "memory");
        pieces[i] = static_cast<unsigned>(loaded);
        flags &= loaded;
      }
      if (flags == 0) __nanosleep(200);
    }
    memcpy(static_cast<void*>(&total), pieces, sizeof(T));
  }
};

}  // namespace corank::detail
