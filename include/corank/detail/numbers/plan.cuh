// What the kernels of a number sort tell each other: segments, their tiles, and the jobs that finish them.
#pragma once

#include <cmath>

#include "tile.cuh"

namespace corank::detail {

// How large a sort makes its tiles and buckets.
struct number_sizes {
  // Fewer buckets than this would make a warp's lanes wait for the same counters.
  static constexpr int least_ways = 32;

  // Two average buckets fill most of a block, and one of twice the average still fits.
  __host__ __device__ int bucket_items() const { return capacity * 29 / 64; }

  // What a level plans for, leaving a margin for segments that come out larger than their share.
  __host__ __device__ int planned_ways() const { return most_ways * 25 / 32; }

  // How often a segment is partitioned.
  __host__ __device__ int levels_for(count_t count) const {
    if (count <= capacity) return 0;
    const count_t buckets = ceil_div(count, bucket_items());
    int levels = 1;
    for (count_t reach = planned_ways(); max<count_t>(reach, most_ways) < buckets; reach *= planned_ways()) ++levels;
    return levels;
  }

  // Fewer ways make longer runs to read. The last level's buckets are mostly read in pairs, so it takes twice its
  // share.
  __host__ __device__ int ways_for(count_t count, int levels) const {
    const count_t buckets = ceil_div(count, bucket_items());
    if (levels == 1) return static_cast<int>(min<count_t>(max(buckets, least_ways), most_ways));
    count_t later_ways = 1;
    for (int level = 1; level < levels; ++level) later_ways *= planned_ways();
    const auto even = static_cast<count_t>(powf(static_cast<float>(buckets) / 2, 1 / static_cast<float>(levels)));
    return static_cast<int>(clamp(max(even + 1, ceil_div(buckets, later_ways)), 2, most_ways));
  }

  // Buckets between splitters vary more, and so are made smaller.
  __host__ __device__ int with_margin(int ways) const { return min(ways + ways / 2, most_ways); }

  int capacity;   // The most items that a block holds.
  int tile;       // How many it takes where there is a choice; fewer of a small input, to use more multiprocessors.
  int most_ways;  // Buckets of one segment.
};

// Equal ranges of codes, between those of a sample's least and greatest key. Keys beyond them join the outer buckets.
template <class Code>
struct linear_buckets {
  static constexpr int code_bits = 8 * sizeof(Code);

  __device__ static linear_buckets between(Code low, Code high, int ways) {
    const int shift = sizeof(Code) == 8 ? __clzll(static_cast<long long>((high - low) | 1))
                                        : __clz(static_cast<int>((high - low) | 1));
    const Code span = (high - low) << shift | ((Code{1} << shift) - 1);
    const std::uint64_t scale =
        (std::uint64_t{1} << 32) * ways / (static_cast<std::uint64_t>(span >> (code_bits - 32)) + 1);
    return {low, high, shift, static_cast<unsigned>(scale)};
  }

  __device__ unsigned operator()(Code code) const {
    return __umulhi(static_cast<unsigned>((clamp(code, low, high) - low) << shift >> (code_bits - 32)), scale);
  }

  Code low;
  Code high;
  int shift;
  unsigned scale;
};

// Splitters form a complete search tree, stored by levels from index 1. Splitter n is bucket n's greatest code.
__device__ inline int tree_depth(int ways) { return 32 - __clz(ways - 1); }

// A range of the result whose items are known, but not their order: a segment of the caller's, or a bucket of another.
template <class Code>
struct number_segment {
  __device__ int node_of(int splitter) const { return (splitter + 1 + (1 << tree_depth(ways))) >> __ffs(splitter + 1); }

  count_t begin;
  count_t count;
  column source;
  int first_tile;
  int tiles;
  int first_sibling;  // The segments of the same parent.
  int siblings;
  int levels;  // Still to come, with this one.
  int ways;
  bool by_splitters;
  linear_buckets<Code> linear;
};

struct tile_start {
  int segment;
  int source_tile;  // Where the tile begins in the segment's column.
  int skip;
};

// All that a block needs to know to partition a tile.
template <class Code>
struct alignas(16) tile_task {
  column source;
  column_place from;
  count_t first;
  unsigned rank;  // Of its first item in the segment, for indices as values.
  int count;
  int tile;
  std::int16_t levels;
  std::int16_t ways;
  bool by_splitters;
  count_t first_bucket;
  linear_buckets<Code> linear;
};

// Segments and tiles are numbered together, so that their numbers ascend alike.
struct level_count {
  __host__ __device__ static unsigned long long of(count_t segments, count_t tiles) { return segments << 32 | tiles; }
  __device__ int segments() const { return static_cast<int>(packed >> 32); }
  __device__ int tiles() const { return static_cast<int>(packed & 0xffff'ffff); }

  unsigned long long packed;
};

struct number_counters {
  static constexpr int most_levels = 16;

  level_count levels[most_levels];
  unsigned tiles_taken[most_levels];
  unsigned jobs;
  unsigned jobs_taken;
  unsigned overflows;
};

template <class Code>
struct number_level {
  // A segment's part of `begins` and `splitters`. Its tiles say how many buckets it may have.
  static constexpr int buckets_a_segment = 2 * number_sizes::least_ways + 8;
  static constexpr int buckets_a_tile = 8;

  __device__ count_t first_bucket(int index, const number_segment<Code>& segment) const {
    return count_t{index} * buckets_a_segment + count_t{segment.first_tile} * buckets_a_tile;
  }

  // Some neighbouring buckets of a segment.
  __device__ column column_of(const number_segment<Code>& segment, int bucket, int width) const {
    if (transposed == nullptr) {
      return {table + count_t{segment.first_tile} * row_length + bucket, segment.begin, width, row_length,
              segment.tiles};
    }
    return {transposed + count_t{bucket} * most_tiles + segment.first_tile, segment.begin, count_t{width} * most_tiles,
            1, segment.tiles};
  }

  int depth;
  int row_length;
  int most_tiles;
  number_segment<Code>* segments;
  tile_start* starts;
  int* schedule;               // The order in which blocks take the tiles, below the first level.
  tile_task<Code>* tasks;      // In that order; null if they are few.
  std::uint16_t* table;        // For each tile, where its buckets start.
  std::uint16_t* transposed;   // The same by buckets; null if no long columns are read.
  unsigned long long* begins;  // The sums of those over a segment's tiles.
  Code* splitters;
};

// Items of a column that one block sorts, a tile at a time.
struct alignas(16) finish_job {
  column source;
  count_t skip;
  count_t begin;
  count_t count;
  bool overflows;  // Whether its tiles belong to a bucket that is still to be merged.
};

struct item_range {
  count_t begin;
  count_t count;
};

// The arrays that items pass through. The last level writes to `scratch`, the one before to `home`, and so on. For a
// sort in place, `source` and `result` are `home`. Null source values stand for the items' indices in their segments.
template <class Bits, class Value, class OutValue>
struct number_arrays {
  __device__ arrays<Bits, Value> written_by(int levels) const { return detail::either(levels % 2 == 1, scratch, home); }

  arrays<Bits, Value> source;
  arrays<Bits, Value> home;
  arrays<Bits, Value> scratch;
  arrays<Bits, OutValue> result;
};

// Segments of one length that cover the range.
struct equal_rows {
  count_t rows;
  count_t length;
};

template <class Code>
__device__ number_segment<Code> root_segment(item_range range, int first_tile, const number_sizes& sizes) {
  number_segment<Code> root{};
  root.begin = range.begin;
  root.count = range.count;
  root.first_tile = first_tile;
  root.tiles = static_cast<int>(ceil_div(range.count, sizes.tile));
  root.levels = sizes.levels_for(range.count);
  return root;
}

}  // namespace corank::detail
