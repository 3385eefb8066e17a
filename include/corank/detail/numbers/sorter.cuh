// The stable sort of numbers. Levels of up to 512 buckets each cut the input until a block can sort a bucket in shared
// memory. Two levels reach hundreds of millions of items, so the data moves three times whatever its width. Keys of one
// or two bytes have sorts of their own, in narrow.cuh and counting.cuh.
#pragma once

#include <array>
#include <atomic>

#include "../call.cuh"
#include "buckets.cuh"
#include "counting.cuh"
#include "finish.cuh"
#include "narrow.cuh"
#include "order.cuh"
#include "partition.cuh"
#include "sample.cuh"

namespace corank::detail {

// What the device allows, or a test wants.
struct number_limits {
  int capacity;
  int most_ways;
  int blocks;  // That run at once.
};

// The counters, the small arrays of the block's scans, and what the driver takes.
inline constexpr int static_shared_bytes = sizeof(digit_counters) + 768 + 1024;

template <class Shape>
number_limits number_limits_for(const call& call) {
  constexpr int fixed_bytes = static_shared_bytes + Shape::shared_bytes(0);
  constexpr int least_shared_capacity = 2048;
  // Loads wait for free lines of the L1 cache, which gets what shared memory leaves. A large one can spare some more.
  constexpr int spared_bytes = 32 * 1024;
  const int most_bytes = call.multiprocessor_shared_bytes();
  const int all_bytes = most_bytes >= 5 * spared_bytes ? most_bytes - spared_bytes : most_bytes;
  const auto capacity_of = [&](int blocks) {
    const int bytes = min(all_bytes / blocks, call.most_shared_bytes()) - fixed_bytes;
    return min(bytes / Shape::item_bytes / batch_words * batch_words, Shape::rows * Shape::threads);
  };
  int blocks = Shape::blocks;
  while (blocks > 1 && capacity_of(blocks) < min(least_shared_capacity, Shape::rows * Shape::threads)) --blocks;
  const int capacity = capacity_of(blocks);
  return {capacity, min(floor_power_of_two(capacity / 8), most_digits), blocks * call.multiprocessors()};
}

inline unsigned next_sample_seed() {
  static std::atomic<unsigned> calls;
  return ++calls * 0x9e37'79b9u;
}

// Sorts equal rows, or segments given by offsets. It reserves all but the arrays that hold items.
template <class Order, class Value>
class number_sorter {
  using bits = typename Order::bits;
  using code = typename Order::code;
  using shape = number_shape<bits, Value>;
  static constexpr bool is_narrow = sizeof(bits) <= 2;
  static constexpr bool may_count = is_narrow && !Order::is_float && value_bytes<Value> == 0;

 public:
  static number_limits limits_of(const call& call) { return detail::number_limits_for<shape>(call); }

  number_sorter(call& call, equal_rows rows, const number_limits& limits)
      : count_(rows.rows * rows.length),
        longest_(rows.length),
        blocks_(limits.blocks),
        sizes_(sizes_for(count_, limits)) {
    if constexpr (may_count) {
      counts_ = count_ > 0 && counting_sorter<Order>::suits(call, rows);
      if (counts_) counting_ = {call, rows};
    }
    if constexpr (is_narrow) {
      if (moves_items()) narrow_ = {call, rows};
    } else if (moves_items()) {
      levels_ = sizes_.levels_for(longest_);
      reserve_levels(call, rows.rows, levels_ == 1 ? most_ways() : sizes_.ways_for(longest_, levels_));
    }
  }

  // A small range is not worth the launches: there a long segment is sorted by one block.
  template <class Offsets>
  number_sorter(call& call, const segment_offsets<Offsets>& offsets, const number_limits& limits)
      : count_(offsets.item_count), longest_(count_), blocks_(limits.blocks), sizes_(sizes_for(count_, limits)) {
    static_assert(!is_narrow);
    constexpr count_t small_tiles = 4;
    if (count_ <= small_tiles * limits.capacity || offsets.count == 1) return;
    levels_ = sizes_.levels_for(longest_);
    reserve_levels(call, offsets.count - 1, most_ways());
    votes_ = call.reserve<int>(order_votes);
  }

  // Whether the items need more arrays than the source and the result.
  bool moves_items() const { return !counts_ && count_ > 0 && longest_ > sizes_.capacity; }

  template <class OutValue>
  void run(call& call, const number_arrays<bits, Value, OutValue>& items, equal_rows rows, Order order) const {
    if (count_ == 0) return;
    if constexpr (may_count) {
      if (counts_) return counting_.run(call, items.source.keys, items.result.keys, order);
    }
    if constexpr (is_narrow) {
      if (moves_items()) return narrow_.run(call, items, order);
    }
    row_jobs direct{0, rows, 1, {}};
    if (levels_ == 0) {
      direct.rows_a_job = static_cast<int>(max(sizes_.tile / rows.length, 1));
      direct.count = ceil_div(rows.rows, direct.rows_a_job);
      if (direct.rows_a_job > 1) direct.packing = packed_rows::of_length(static_cast<int>(rows.length));
    }
    if constexpr (!is_narrow) partition(call, items, rows, order);
    finish(call, items, direct, order);
  }

  template <class Offsets>
  void run(call& call, const number_arrays<bits, Value, Value>& items, const segment_offsets<Offsets>& offsets,
           Order order) const {
    if (levels_ > 0) {
      call.launch<check_offsets_kernel<Offsets>>(order_votes, 1024, offsets, call[votes_], call[counters_]);
      call.launch_each<list_roots_kernel<code, Offsets>>(offsets.count - 1, offsets, call[votes_], level_at(call, 0),
                                                         call[counters_], sizes_);
    }
    partition(call, items, {0, 0}, order);
    finish(call, items, segment_jobs<Offsets>{offsets.count - 1, offsets, {}}, order);
  }

 private:
  static constexpr int buckets_a_segment = number_level<code>::buckets_a_segment;

  struct level_memory {
    count_t most_segments;
    count_t most_tiles;
    int row_length;
    scratch_array<number_segment<code>> segments;
    scratch_array<tile_start> starts;
    scratch_array<int> schedule;
    scratch_array<tile_task<code>> tasks;
    scratch_array<std::uint16_t> table;
    scratch_array<std::uint16_t> transposed;
    scratch_array<unsigned long long> begins;
    scratch_array<code> splitters;
  };

  static number_sizes sizes_for(count_t count, const number_limits& limits) {
    const count_t share = round_up(ceil_div(count + 1, limits.blocks), 8 * batch_words);
    return {limits.capacity, static_cast<int>(min(share, limits.capacity)), limits.most_ways};
  }

  int most_ways() const { return sizes_.with_margin(sizes_.ways_for(longest_, 1)); }

  // The device decides how many segments and tiles there are, within the bounds here.
  void reserve_levels(call& call, count_t roots, int root_ways) {
    const count_t buckets = ceil_div(count_, sizes_.bucket_items());
    const count_t pieces = count_ / sizes_.capacity;
    count_t segments = min(roots, pieces);
    count_t all_segments = 0;
    for (int depth = 0; depth < levels_; ++depth) {
      const count_t tiles = call.checked_blocks(round_up(count_ / sizes_.tile + segments, transposed_side));
      const count_t entries = segments * buckets_a_segment + tiles * number_level<code>::buckets_a_tile;
      // A row has each bucket's start and the last one's end, in whole sectors. The device may round to one more way.
      const int row = round_up((depth == 0 ? root_ways : most_ways()) + 2, sector_bytes / 2);
      const bool is_large = tiles > 2 * blocks_ + transposed_side;
      memory_[depth] = {segments,
                        tiles,
                        row,
                        call.reserve<number_segment<code>>(segments),
                        call.reserve<tile_start>(tiles),
                        call.reserve<int>(depth > 0 ? tiles : 0),
                        call.reserve<tile_task<code>>(is_large ? tiles : 0),
                        call.reserve<std::uint16_t>(tiles * row),
                        call.reserve<std::uint16_t>(tiles > 16 * blocks_ && depth + 1 < levels_ ? tiles * row : 0),
                        call.reserve<unsigned long long>(entries),
                        call.reserve<code>(entries)};
      all_segments += segments;
      // By ways_for(), a segment of b final buckets has at most sqrt(b) + b / planned_ways() + 2 children.
      const count_t parents = depth == 0 ? min(segments, buckets / sizes_.most_ways + 1) : segments;
      const double sum_of_roots = std::sqrt(static_cast<double>(parents) * static_cast<double>(buckets + parents));
      segments = static_cast<count_t>(sum_of_roots) + buckets / sizes_.planned_ways() + 4 * parents;
    }
    counters_ = call.reserve<number_counters>(1);
    jobs_ = call.reserve<finish_job>(2 * buckets + all_segments * buckets_a_segment + pieces);
    overflows_ = call.reserve<item_range>(pieces);
  }

  number_level<code> level_at(const call& call, int depth) const {
    const level_memory& memory = memory_[depth];
    return {depth,
            memory.row_length,
            static_cast<int>(memory.most_tiles),
            call[memory.segments],
            call[memory.starts],
            call[memory.schedule],
            memory.tasks.bytes > 0 ? call[memory.tasks] : nullptr,
            call[memory.table],
            memory.transposed.bytes > 0 ? call[memory.transposed] : nullptr,
            call[memory.begins],
            call[memory.splitters]};
  }

  template <auto Kernel, class Shape = shape, class... Arguments>
  void launch_tiles(call& call, count_t blocks, const Arguments&... arguments) const {
    // The same limit in every call, since other threads may be about to launch the kernel.
    call.allow_shared_memory<Kernel>(
        min(Shape::shared_bytes(Shape::rows * Shape::threads), call.most_shared_bytes() - static_shared_bytes));
    call.launch_with_shared<Kernel>(blocks, number_threads, Shape::shared_bytes(sizes_.capacity), arguments...);
  }

  template <class OutValue>
  void partition(call& call, const number_arrays<bits, Value, OutValue>& items, equal_rows roots, Order order) const {
    const sampled_arrays<bits> keys{items.source.keys, items.home.keys, items.scratch.keys};
    const number_arrays<bits, Value, Value> moved{items.source, items.home, items.scratch, {}};
    for (int depth = 0; depth < levels_; ++depth, roots = {0, 0}) {
      const number_level<code> level = level_at(call, depth);
      const level_memory& memory = memory_[depth];
      launch_tiles<sample_kernel<Order>, number_shape<bits, no_value>>(call, min(memory.most_segments, blocks_), keys,
                                                                       level, call[counters_], roots, sizes_, order,
                                                                       next_sample_seed());
      if (level.tasks != nullptr) {
        call.launch_each<describe_tiles_kernel<code>>(memory.most_tiles, level, call[counters_], sizes_.tile);
      }
      launch_tiles<partition_kernel<Order, Value>>(call, min(memory.most_tiles, blocks_), moved, level, call[counters_],
                                                   sizes_, order);
      if (level.transposed != nullptr) {
        call.launch<transpose_table_kernel<code>>(
            memory.most_tiles / transposed_side * ceil_div(level.row_length, transposed_side), number_threads, level,
            call[counters_]);
      }
      call.launch<list_buckets_kernel<code>>(
          memory.most_segments, most_digits, level, level_at(call, min(depth + 1, levels_ - 1)),
          finish_lists{call[jobs_], call[overflows_], blocks_}, call[counters_], sizes_);
    }
  }

  template <class OutValue, class Direct>
  void finish(call& call, const number_arrays<bits, Value, OutValue>& items, const Direct& direct, Order order) const {
    number_counters* const counters = levels_ > 0 ? call[counters_] : nullptr;
    launch_tiles<finish_kernel<Order, Value, OutValue, Direct>>(call, levels_ > 0 ? blocks_ : direct.count, items,
                                                                direct, call[jobs_], counters, sizes_, order);
    if constexpr (!is_narrow) {
      if (!moves_items()) return;
      call.launch<merge_overflows_kernel<Order, Value, OutValue, Direct>>(
          min(levels_ > 0 ? count_ / sizes_.capacity : direct.count, blocks_ / 2 + 1), overflow_threads, items, direct,
          call[overflows_], counters, sizes_.capacity, order);
    }
  }

  count_t count_;
  count_t longest_;
  int blocks_;
  number_sizes sizes_;
  int levels_ = 0;
  std::array<level_memory, number_counters::most_levels> memory_{};
  scratch_array<number_counters> counters_{};
  scratch_array<finish_job> jobs_{};
  scratch_array<item_range> overflows_{};
  scratch_array<int> votes_{};
  narrow_sorter<Order, Value> narrow_;
  bool counts_ = false;
  std::conditional_t<may_count, counting_sorter<Order>, no_value> counting_;
};

}  // namespace corank::detail
