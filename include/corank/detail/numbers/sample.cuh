// Prepares a level: cuts each segment into tiles, and chooses its buckets from a random sample of its keys.
#pragma once

#include "../call.cuh"
#include "../shape.cuh"
#include "plan.cuh"
#include "tile_sort.cuh"

namespace corank::detail {

// One item from every 2^shift, at a place that no input can be made to foresee.
struct sample_ranks {
  __device__ sample_ranks(count_t items, int ways, int capacity, unsigned seed_) : seed(seed_) {
    constexpr int most_a_bucket = 24;
    shift = detail::bit_width<std::uint64_t>((items - 1) / min(most_a_bucket * ways, capacity));
    count = static_cast<int>(items >> shift);
  }

  __device__ count_t operator[](count_t sample) const {
    std::uint64_t mixed = (static_cast<std::uint64_t>(seed) << 32 | sample) * 0x9e37'79b9'7f4a'7c15;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8'feb8'6659'fd93;
    return (sample << shift) + static_cast<count_t>(mixed >> 1 >> (63 - shift));
  }

  unsigned seed;
  int shift;
  int count;
};

template <class Bits>
struct sampled_key {
  using result_type = Bits;
  __device__ Bits operator()(count_t sample) const { return keys[ranks[sample]]; }

  const Bits* keys;
  sample_ranks ranks;
};

// Goes down a segment's column once, noting where its tiles begin, and starts to load its sample.
template <class Bits, class Code>
__device__ void walk_column(const number_segment<Code>& segment, int index, int tile_items, const Bits* keys,
                            const sample_ranks& ranks, Bits* sample, tile_start* starts, digit_counters& counters) {
  using step = scanned_runs<8>;
  static_assert(sizeof(digit_counters) >= step::tiles * sizeof(int));
  int* const run_ranks = counters.borrow<int>();
  count_t passed = 0;
#pragma unroll 1
  for (int first_tile = 0; passed < segment.count; first_tile += step::tiles) {
    const step runs(segment.source, first_tile);
    runs.each([&](int tile, int, int rank, int) { run_ranks[tile] = rank; });
    __syncthreads();
    const count_t end = passed + runs.total;
    const auto find = [&](count_t rank) {
      const auto own_rank = static_cast<int>(rank - passed);
      const int tile = detail::partition_point(1, step::tiles, [&](int n) { return run_ranks[n] <= own_rank; }) - 1;
      return tile_start{index, first_tile + tile, own_rank - run_ranks[tile]};
    };
#pragma unroll 1
    for (count_t n = (passed >> ranks.shift) + thread_index(); n < ranks.count && n << ranks.shift < end;
         n += number_threads) {
      if (ranks[n] < passed || ranks[n] >= end) continue;
      const tile_start found = find(ranks[n]);
      const count_t tile_first = segment.source.begin + count_t{found.source_tile} * tile_items;
      detail::start_copy(keys + tile_first + segment.source.run_in(found.source_tile).start + found.skip, sample + n);
    }
#pragma unroll 1
    for (count_t n = ceil_div(passed, tile_items) + (number_threads - 1 - thread_index()); n * tile_items < end;
         n += number_threads) {
      starts[n] = find(n * tile_items);
    }
    passed = end;
    __syncthreads();
  }
}

// Neighbouring buckets share sectors, so siblings' tiles that come from the same part of their parent should be read at
// the same time. The parent is cut into slices, and each sibling's block schedules some.
template <class Code>
__device__ void schedule_tiles(const number_level<Code>& level, const number_segment<Code>& segment, int index) {
  static_assert(most_digits <= 2 * number_threads);
  const number_segment<Code>* const siblings = level.segments + segment.first_sibling;
  const int slices = ceil_div(segment.source.tiles, segment.siblings);
#pragma unroll 1
  for (int slice = index - segment.first_sibling; slice < slices; slice += segment.siblings) {
    item_range own[2]{};
    // The tiles in earlier slices, in the upper half, and in this one.
    count_t sums = 0;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (2 * thread_index() + i >= segment.siblings) continue;
      const number_segment<Code>& sibling = siblings[2 * thread_index() + i];
      const count_t before = count_t{sibling.tiles} * slice / slices;
      own[i] = {sibling.first_tile + before, count_t{sibling.tiles} * (slice + 1) / slices - before};
      sums += before << 32 | own[i].count;
    }
    const auto scanned = block::scan<number_threads>(sums, number_threads, plus{});
    int* slot = level.schedule + siblings->first_tile + (scanned.total >> 32) +
                (thread_index() == 0 ? 0 : scanned.before & 0xffff'ffff);
    for (const item_range& tiles : own) {
#pragma unroll 1
      for (int n = 0; n < tiles.count; ++n) *slot++ = static_cast<int>(tiles.begin + n);
    }
    __syncthreads();
  }
}

// Whether equal ranges of codes hold about equal shares of the sample, both one by one and in groups, where chance
// plays less part. The whole block calls it alike; it ends with a barrier.
template <class Order>
__device__ bool is_even(const typename Order::bits* sample, int count, linear_buckets<typename Order::code> buckets,
                        int ways, Order order, int* counts) {
  constexpr int group = 8;
  for (int bucket = thread_index(); bucket < most_digits; bucket += number_threads) counts[bucket] = 0;
  __syncthreads();
#pragma unroll 4
  for (int i = thread_index(); i < count; i += number_threads) atomicAdd(&counts[buckets(order(sample[i]))], 1);
  __syncthreads();
  const auto is_too_many = [](int found, float mean) { return found > mean + 5 * sqrtf(mean); };
  const float mean = static_cast<float>(count) / static_cast<float>(ways);
  bool uneven = false;
  if (thread_index() * group < ways) {
    int sum = 0;
    for (int i = 0; i < group; ++i) {
      sum += counts[thread_index() * group + i];
      uneven |= is_too_many(counts[thread_index() * group + i], mean);
    }
    uneven |= is_too_many(sum, mean * group);
  }
  return __syncthreads_or(uneven) == 0;
}

// Takes the quantiles of the sample. A code that is several of them gets a bucket to itself. Any search tree keeps
// keys in order, so a sample that is only roughly sorted can make buckets uneven, but not wrong.
template <class Code, class QuantileAt>
__device__ void choose_splitters(const number_segment<Code>& segment, QuantileAt quantile_at, Code last, Code* tree) {
  const auto quantile = [&](int n) { return n < segment.ways - 1 ? quantile_at(n) : last; };
  for (int n = thread_index(); n < (1 << tree_depth(segment.ways)) - 1; n += number_threads) {
    const Code code = quantile(n);
    const bool starts_repeats =
        code > 0 && n < segment.ways - 1 && quantile(n + 1) == code && (n == 0 || quantile(n - 1) != code);
    tree[segment.node_of(n)] = starts_repeats ? code - 1 : code;
  }
}

template <class Bits>
struct sampled_arrays {
  const Bits* source;
  const Bits* home;
  const Bits* scratch;
};

// At the first level of equal rows, which no kernel precedes, it also makes the segments and clears the counters.
template <class Order>
__global__ void __launch_bounds__(number_threads, 2)
    sample_kernel(sampled_arrays<typename Order::bits> keys, number_level<typename Order::code> level,
                  number_counters* counters, equal_rows roots, number_sizes sizes, Order order, unsigned seed) {
  using bits = typename Order::bits;
  using code = typename Order::code;
  __shared__ digit_counters digits;
  await_previous_kernel();
  const auto root_tiles = static_cast<int>(ceil_div(roots.length, sizes.tile));
  if (roots.rows > 0 && grid_thread_index() == 0) {
    *counters = {{{level_count::of(roots.rows, roots.rows * root_tiles)}}};
  }
  const int segments = roots.rows > 0 ? static_cast<int>(roots.rows) : counters->levels[level.depth].segments();
#pragma unroll 1
  for (auto index = static_cast<int>(blockIdx.x); index < segments; index += static_cast<int>(gridDim.x)) {
    number_segment<code> segment =
        roots.rows > 0 ? detail::root_segment<code>({index * roots.length, roots.length}, index * root_tiles, sizes)
                       : level.segments[index];
    segment.ways = sizes.ways_for(segment.count, segment.levels);
    const count_t first_bucket = level.first_bucket(index, segment);

    const number_tile<bits, no_value> tile(sizes.capacity);
    const sample_ranks ranks(max(segment.count, 1), segment.ways, sizes.capacity, seed + index);
    const int samples = segment.count == 0 ? 0 : ranks.count;
    tile_start* const starts = level.starts + segment.first_tile;
    if (level.depth == 0) {
      const computed_range<sampled_key<bits>> sample{{keys.source + segment.begin, ranks}};
      detail::copy_in_batches<number_threads, bits>(sample, samples, tile.keys);
      for (int n = thread_index(); n < segment.tiles; n += number_threads) starts[n] = {index, 0, 0};
    } else {
      detail::walk_column(segment, index, sizes.tile, segment.levels % 2 == 0 ? keys.scratch : keys.home, ranks,
                          tile.keys, starts, digits);
      detail::schedule_tiles(level, segment, index);
    }
    block::finish_loads();

    if (samples > 0) {
      const code_range<code> range = detail::range_of(tile.keys, samples, order);
      const bool varies = range.low < range.high;
      segment.linear = linear_buckets<code>::between(range.low, range.high, segment.ways);
      segment.by_splitters =
          !varies || !detail::is_even(tile.keys, samples, segment.linear, segment.ways, order, digits.borrow<int>());
      if (segment.by_splitters) {
        if (segment.levels == 1) segment.ways = sizes.with_margin(segment.ways);
        const auto place_of = [&](int quantile) { return (quantile + 1) * samples / segment.ways; };
        if (varies) {
          tile_sorter<number_shape<bits, no_value>::rows, Order>(tile.keys, samples, range, {}, order, tile.words,
                                                                 digits)
              .run_roughly(segment.ways - 1, place_of);
        }
        detail::choose_splitters(
            segment, [&](int n) { return varies ? order(tile.keys[tile.words[place_of(n)] & index_mask]) : range.low; },
            Order::last, level.splitters + first_bucket);
      }
    }
    for (int n = thread_index(); n <= segment.ways; n += number_threads) level.begins[first_bucket + n] = 0;
    if (thread_index() == 0) {
      // Siblings' blocks may be reading the other members.
      number_segment<code>& stored = level.segments[index];
      if (roots.rows > 0) stored = segment;
      stored.ways = segment.ways;
      stored.by_splitters = segment.by_splitters;
      stored.linear = segment.linear;
    }
    __syncthreads();
  }
}

}  // namespace corank::detail
