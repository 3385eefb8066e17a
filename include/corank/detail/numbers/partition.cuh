// One level of the number sort. Each block orders one tile by bucket, and writes it back in one piece.
//
// Sending each bucket's few items to their place would write parts of sectors, which halves a card's bandwidth, and
// would need the buckets counted first. Here the next kernel collects them instead: reading parts of sectors is cheap.
#pragma once

#include "../call.cuh"
#include "../shape.cuh"
#include "plan.cuh"
#include "tasks.cuh"

namespace corank::detail {

template <class Code>
__device__ tile_task<Code> describe_tile(const number_level<Code>& level, int number, int tile_items) {
  const int tile = level.depth == 0 ? number : level.schedule[number];
  const tile_start start = level.starts[tile];
  const number_segment<Code>& segment = level.segments[start.segment];
  const int own_tile = tile - segment.first_tile;
  const count_t rank = count_t{own_tile} * tile_items;
  column source = segment.source;
  if (level.depth > 0 && own_tile + 1 < segment.tiles) source.tiles = level.starts[tile + 1].source_tile + 1;
  return {source,
          {start.source_tile, start.skip},
          segment.begin + rank,
          static_cast<unsigned>(rank),
          static_cast<int>(min(segment.count - rank, tile_items)),
          tile,
          static_cast<std::int16_t>(segment.levels),
          static_cast<std::int16_t>(segment.ways),
          segment.by_splitters,
          level.first_bucket(start.segment, segment),
          segment.linear};
}

// Saves the blocks of the next kernel three loads that wait for each other.
template <class Code>
__global__ void describe_tiles_kernel(number_level<Code> level, const number_counters* counters, int tile_items) {
  await_previous_kernel();
  if (grid_thread_index() >= counters->levels[level.depth].tiles()) return;
  level.tasks[grid_thread_index()] = detail::describe_tile(level, static_cast<int>(grid_thread_index()), tile_items);
}

// The words of a batch of keys, by a search among splitters.
template <class Order>
__device__ __forceinline__ void search_splitters(const typename Order::bits* keys, int first, Order order,
                                                 const typename Order::code* tree, typename Order::code root, int depth,
                                                 unsigned* words) {
  using code = typename Order::code;
  constexpr unsigned size = sizeof(code);
  const auto base = static_cast<unsigned>(__cvta_generic_to_shared(tree));
  code codes[batch_rows];
  unsigned nodes[batch_rows];  // As addresses.
#pragma unroll
  for (int i = 0; i < batch_rows; ++i) {
    codes[i] = order(keys[first + i * warp_size]);
    nodes[i] = base + (root < codes[i] ? 3 * size : 2 * size);
  }
  const unsigned left = pinned(0 - base);
  const unsigned right = pinned(size - base);
#pragma unroll 1
  for (int step = 1; step < depth; ++step) {
#pragma unroll
    for (int i = 0; i < batch_rows; ++i) {
      const code splitter = *static_cast<const code*>(__cvta_shared_to_generic(nodes[i]));
      nodes[i] = 2 * nodes[i] + (splitter < codes[i] ? right : left);
    }
  }
  constexpr unsigned scale = (1u << index_bits) / size;
#pragma unroll
  for (int i = 0; i < batch_rows; ++i) {
    words[i] = nodes[i] * scale + (first - base * scale - (1u << index_bits << depth)) + i * warp_size;
  }
}

template <class Order, class Value>
__global__ void __launch_bounds__(number_threads, resident_blocks<number_shape<typename Order::bits, Value>>())
    partition_kernel(number_arrays<typename Order::bits, Value, Value> items, number_level<typename Order::code> level,
                     number_counters* counters, number_sizes sizes, Order order) {
  using bits = typename Order::bits;
  using code = typename Order::code;
  using tile_t = number_tile<bits, Value>;
  using task_t = tile_task<code>;
  __shared__ digit_counters digits;
  await_previous_kernel();
  const auto fetch = [&](count_t number, task_t& task) {
    if (level.tasks != nullptr) return detail::start_fetch(level.tasks[number], task);
    task = detail::describe_tile(level, static_cast<int>(number), sizes.tile);
  };
  const auto partition = [&](const task_t& task) {
    const int count = task.count;
    const int depth = tree_depth(task.ways);
    code* const tree = digits.borrow<code>(tile_t::borrowed_bytes);
    if (task.by_splitters) {
      for (int node = thread_index() + 1; node < 1 << depth; node += number_threads) {
        detail::start_copy(level.splitters + task.first_bucket + node, tree + node);
      }
    }
    tile_t tile(sizes.capacity);
    if (level.depth == 0) {
      tile.start_load(items.source, task.first, count, [rank = task.rank](int place) { return rank + place; });
    } else {
      column_place from = task.from;
      tile.start_gather(items.written_by(task.levels + 1), task.source, sizes.tile, from, count, digits);
    }
    own_words<number_threads, number_shape<bits, Value>::rows> own(count);
    own.pad(tile.keys, count, order.key_of(Order::last));
    block::finish_loads();

    if (task.by_splitters) {
      own.fill_batches([&, root = tree[1]](int first, unsigned* words) {
        detail::search_splitters(tile.keys, first, order, tree, root, depth, words);
      });
      __syncthreads();
    } else {
      own.fill(
          [&, linear = task.linear](int place) { return (linear(order(tile.keys[place])) << index_bits) + place; });
    }
    own.template pass<crowds::few_digits>(bit_field(index_bits, depth), 1 << depth, digits, tile.words);

    const int ways = task.ways;
    std::uint16_t* const row = level.table + count_t{task.tile} * level.row_length;
    unsigned long long* const begins = level.begins + task.first_bucket;
#pragma unroll 1
    for (int bucket = thread_index(); bucket < level.row_length; bucket += number_threads) {
      const int start = bucket == 0 ? 0 : min(digits.end_of(min(bucket, ways) - 1), count);
      row[bucket] = static_cast<std::uint16_t>(start);
      if (bucket <= ways) atomicAdd(begins + bucket, start);
    }
    const int padded = round_up(count, batch_words);
    if (!detail::ascend(tile.words, padded)) detail::sort_by_network<number_threads>(tile.words, padded, less{});
    tile.store(items.written_by(task.levels), task.first, count, true);
  };
  detail::share_tasks<task_t>(&counters->tiles_taken[level.depth], counters->levels[level.depth].tiles(), fetch,
                              partition);
}

inline constexpr int transposed_side = 64;

// Reading a column of the table takes a line of the L1 cache for each entry, and loads wait for lines to come free.
template <class Code>
__global__ void __launch_bounds__(number_threads)
    transpose_table_kernel(number_level<Code> level, const number_counters* counters) {
  constexpr int side = transposed_side;
  __shared__ std::uint16_t square[side][side + 2];
  await_previous_kernel();
  const int tiles = counters->levels[level.depth].tiles();
  const int across = ceil_div(level.row_length, side);
  const auto first_tile = static_cast<int>(blockIdx.x / across * side);
  const auto first_bucket = static_cast<int>(blockIdx.x % across * side);
  if (first_tile >= tiles) return;
  // Each thread moves two entries at once.
  const int pair = 2 * lane_index();
#pragma unroll
  for (int tile = warp_index(); tile < side; tile += number_warps) {
    const count_t from =
        count_t{min(first_tile + tile, tiles - 1)} * level.row_length + min(first_bucket + pair, level.row_length - 2);
    reinterpret_cast<unsigned&>(square[tile][pair]) = reinterpret_cast<const unsigned&>(level.table[from]);
  }
  __syncthreads();
  for (int bucket = warp_index(); bucket < min(side, level.row_length - first_bucket); bucket += number_warps) {
    const count_t to = count_t{first_bucket + bucket} * level.most_tiles + first_tile + pair;
    reinterpret_cast<ushort2&>(level.transposed[to]) = {square[pair][bucket], square[pair + 1][bucket]};
  }
}

}  // namespace corank::detail
