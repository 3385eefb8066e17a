// The sort of keys of one or two bytes: a radix sort with a pass for each byte, from the lower.
//
// Writing part of a sector costs several times as much as writing all of it. So a block takes all the shared memory
// that there is, to make each digit's run long, and every warp's writes begin where a sector does.
#pragma once

#include "../call.cuh"
#include "plan.cuh"
#include "tasks.cuh"

namespace corank::detail {

inline constexpr int byte_digits = 256;

template <class Value>
struct narrow_shape {
  static constexpr int item_bytes = sizeof(unsigned) + value_bytes<Value>;
  static constexpr int threads = 1024;
  static constexpr int rows = min(round_up(200 / item_bytes, batch_rows), 32);
  // A warp writes so many rows of one digit's run at once, which is all of it if the digits are even.
  static constexpr int write_rows = rows * threads / byte_digits / warp_size + 1;
  static constexpr int most_writes = 3 * byte_digits;
};

// How equal rows are cut into tiles, and tiles into groups that one block counts.
struct narrow_layout {
  __device__ item_range tile_at(count_t row, int tile) const {
    const count_t rank = count_t{tile} * tile_items;
    return {row * all.length + rank, min(all.length - rank, tile_items)};
  }

  equal_rows all;
  int tile_items;
  int tiles;  // Of one row, as are the groups.
  int group_tiles;
  int groups;
  unsigned* in_group;  // For each tile and digit, the items in the group's earlier tiles.
  unsigned* of_group;  // For each group and digit, its items.
  count_t* in_row;     // Their sums over a row's earlier groups, and after those over all. Null if the groups are few.
  unsigned* taken;
};

// A byte of the code of a word's key, which is its lower half.
template <class Order>
struct code_byte {
  __device__ unsigned operator()(unsigned word) const {
    return (order(static_cast<typename Order::bits>(word)) << 2 >> shift) & (byte_digits - 1) * 4;
  }

  __device__ code_byte again() const { return {{pinned(order.flipped), order.infinity}, shift}; }

  Order order;
  int shift;
};

template <class Order>
__global__ void __launch_bounds__(byte_digits)
    count_bytes_kernel(const typename Order::bits* keys, narrow_layout layout, code_byte<Order> digit_of) {
  __shared__ unsigned counts[byte_digits];
  const auto count = [&](unsigned key) {
    atomicAdd(reinterpret_cast<unsigned*>(reinterpret_cast<char*>(counts) + digit_of(key)), 1);
  };
  await_previous_kernel();
  if (grid_thread_index() == 0) *layout.taken = 0;
  const count_t row = blockIdx.x / layout.groups;
  const auto group = static_cast<int>(blockIdx.x % layout.groups);
  counts[thread_index()] = 0;
#pragma unroll 1
  for (int tile = group * layout.group_tiles; tile < min((group + 1) * layout.group_tiles, layout.tiles); ++tile) {
    layout.in_group[(row * layout.tiles + tile) * byte_digits + thread_index()] = counts[thread_index()];
    __syncthreads();
    const item_range range = layout.tile_at(row, tile);
    detail::each_narrow_key<byte_digits>(keys + range.begin, static_cast<int>(range.count), count);
    __syncthreads();
  }
  layout.of_group[count_t{blockIdx.x} * byte_digits + thread_index()] = counts[thread_index()];
}

// A thread's part of the groups, in the column of one digit.
struct group_part {
  __device__ group_part(const narrow_layout& layout, count_t row, int digit, int part, int parts)
      : counts(layout.of_group + row * layout.groups * byte_digits + digit),
        first(layout.groups * part / parts),
        last(layout.groups * (part + 1) / parts) {}

  // Of the groups before `limit`, and of all.
  __device__ block::scanned<count_t> sums(int limit) const {
    block::scanned<count_t> result{0, 0};
#pragma unroll 16
    for (int group = first; group < last; ++group) {
      const unsigned count = counts[group * byte_digits];
      result = {result.before + (group < limit ? count : 0), result.total + count};
    }
    return result;
  }

  const unsigned* counts;
  int first;
  int last;
};

// A block takes a sector's worth of digits in one row.
inline constexpr int scanned_digits = sector_bytes / sizeof(unsigned);

template <int Threads>
__global__ void __launch_bounds__(Threads) scan_groups_kernel(narrow_layout layout) {
  constexpr int parts = Threads / scanned_digits;
  __shared__ count_t sums[Threads];
  await_previous_kernel();
  const count_t row = blockIdx.x / (byte_digits / scanned_digits);
  const auto digit = static_cast<int>(blockIdx.x * scanned_digits % byte_digits) + thread_index() % scanned_digits;
  const group_part own(layout, row, digit, thread_index() / scanned_digits, parts);
  sums[thread_index()] = own.sums(0).total;
  __syncthreads();
  count_t sum = 0;
#pragma unroll 4
  for (int other = thread_index() % scanned_digits; other < thread_index(); other += scanned_digits) sum += sums[other];
  count_t* const cells = layout.in_row + row * (layout.groups + 1) * byte_digits + digit;
#pragma unroll 4
  for (int group = own.first; group < own.last; ++group) {
    cells[group * byte_digits] = sum;
    sum += own.counts[group * byte_digits];
  }
  if (own.last == layout.groups && own.first < own.last) cells[layout.groups * byte_digits] = sum;
}

// For the first 256 threads, the items with the thread's digit in the row's earlier groups, and in all. The whole block
// calls it alike; it may hold a barrier.
template <int Threads>
__device__ block::scanned<count_t> sums_of_digit(const narrow_layout& layout, count_t row, int group,
                                                 block::scanned<count_t>* shared) {
  block::scanned<count_t> result{0, 0};
  if (layout.in_row != nullptr) {
    const count_t* const cells = layout.in_row + row * (layout.groups + 1) * byte_digits + thread_index();
    if (thread_index() < byte_digits) result = {cells[group * byte_digits], cells[layout.groups * byte_digits]};
    return result;
  }
  const group_part own(layout, row, thread_index() % byte_digits, thread_index() / byte_digits, Threads / byte_digits);
  shared[thread_index()] = own.sums(group);
  __syncthreads();
  for (int other = thread_index(); other < Threads && thread_index() < byte_digits; other += byte_digits) {
    result = {result.before + shared[other].before, result.total + shared[other].total};
  }
  return result;
}

// A digit's run, placed as if its writes began with the tile's first.
struct alignas(16) output_run {
  count_t first;  // In the output, and in the tile.
  int place;
  std::uint16_t begin;  // Where it really lies in the tile.
  std::uint16_t end;
};

// Writes a lane's items of a run, from `offset` on. Returns whether they are in their old order.
template <int Rows, class Bits, class Value, class OutValue>
__device__ __forceinline__ bool write_run(output_run run, int offset, const unsigned* words, const Value* values,
                                          const arrays<Bits, OutValue>& to) {
  constexpr bool has_values = value_bytes<Value> > 0;
  const int rank = run.place + offset - run.begin;
  const auto exists = [&](int row) {
    return static_cast<unsigned>(rank + row * warp_size) < static_cast<unsigned>(run.end - run.begin);
  };
  words += run.place + offset;
  unsigned own[Rows];
  block::registers<Value, Rows> own_values;
  bool in_order = true;
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    own[row] = exists(row) ? words[row * warp_size] : 0;
    const unsigned earlier = exists(row) && (row > 0 || rank != 0) ? words[row * warp_size - 1] : 0;
    in_order &= earlier <= own[row];
    if constexpr (has_values) own_values[row] = values[own[row] >> 16];
  }
  Bits* const out_keys = to.keys + (run.first + offset);
  OutValue* const out_values = to.values + (run.first + offset);
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    if (exists(row) && (!has_values || to.keys != nullptr)) out_keys[row * warp_size] = static_cast<Bits>(own[row]);
    if constexpr (std::is_integral_v<Value>) {
      // Marking the values as not needed again saves a few percent.
      if (exists(row)) __stcs(out_values + row * warp_size, static_cast<OutValue>(own_values[row]));
    } else if constexpr (has_values) {
      if (exists(row)) out_values[row * warp_size] = own_values[row];
    }
  }
  return in_order;
}

// Null source values stand for the items' indices in their rows, and null result keys are not written.
template <class Order, class Value, class OutValue>
__global__ void __launch_bounds__(narrow_shape<Value>::threads, 1)
    scatter_bytes_kernel(arrays<typename Order::bits, Value> from, arrays<typename Order::bits, OutValue> to,
                         narrow_layout layout, code_byte<Order> digit_of) {
  using bits = typename Order::bits;
  using shape = narrow_shape<Value>;
  constexpr bool has_values = value_bytes<Value> > 0;
  constexpr int threads = shape::threads;
  constexpr int write_items = shape::write_rows * warp_size;
  constexpr int aligned_items = sector_bytes / sizeof(bits);
  __shared__ warp_counters<threads, byte_digits> counters;
  __shared__ output_run runs[byte_digits];
  __shared__ std::uint8_t digit_of_write[shape::most_writes];
  alignas(cache_line_bytes) extern __shared__ vector_t number_tile_memory[];
  auto* const words = reinterpret_cast<unsigned*>(number_tile_memory);
  await_previous_kernel();

  count_t known_row = -1;
  count_t digit_first = 0;  // Where the thread's digit begins in that row's output.
  const auto scatter = [&](count_t number) {
    const count_t row = static_cast<unsigned>(number) / layout.tiles;
    const auto tile = static_cast<int>(number - row * layout.tiles);
    const item_range range = layout.tile_at(row, tile);
    const auto count = static_cast<int>(range.count);
    // The keys wait in the words' place until all are in registers, and the values arrive while those are sorted.
    bits* const keys = block::aligned_like(reinterpret_cast<bits*>(words), from.keys + range.begin);
    Value* values = reinterpret_cast<Value*>(words + layout.tile_items);
    block::start_load<threads>(from.keys + range.begin, count, keys);
    own_words<threads, shape::rows> own(count);
    own.pad(keys, count, digit_of.order.key_of(Order::last));

    const bool has_digit = thread_index() < byte_digits;
    const unsigned in_group = has_digit ? layout.in_group[number * byte_digits + thread_index()] : 0;
    const auto in_row = detail::sums_of_digit<threads>(layout, row, tile / layout.group_tiles,
                                                       counters.template borrow<block::scanned<count_t>>());
    if (row != known_row) {
      // In two parts, each of whose sums fits 32 bits.
      constexpr int low_bits = 20;
      const count_t low = detail::block_sum<threads>(in_row.total & ((1 << low_bits) - 1)).before;
      __syncthreads();
      const count_t high = detail::block_sum<threads>(static_cast<unsigned>(in_row.total >> low_bits)).before;
      digit_first = row * layout.all.length + (high << low_bits) + low;
      known_row = row;
    }
    block::finish_loads();
    if constexpr (has_values) {
      values = detail::start_load_values<threads>(from.values, range.begin, count, values,
                                                  [&](int place) { return tile * layout.tile_items + place; });
    }
    own.fill([&](int place) { return keys[place]; });
    own.template pass<crowds::few_digits, true>(digit_of, byte_digits, counters, words);

    const auto begin_of = [&](int digit) { return digit < byte_digits ? min(counters.begin_of(digit), count) : count; };
    const int begin = begin_of(thread_index());
    const int end = begin_of(thread_index() + 1);
    const count_t first = digit_first + in_row.before + in_group;
    const auto lead = static_cast<int>(first & (aligned_items - 1));
    const int own_writes = begin < end ? ceil_div(lead + end - begin, write_items) : 0;
    const auto writes = detail::block_sum<threads>(own_writes);
    if (has_digit) {
      const int back = lead + static_cast<int>(writes.before) * write_items;
      runs[thread_index()] = {first - back, begin - back, static_cast<std::uint16_t>(begin),
                              static_cast<std::uint16_t>(end)};
#pragma unroll 1
      for (int n = 0; n < own_writes; ++n)
        digit_of_write[writes.before + n] = static_cast<std::uint8_t>(thread_index());
    }
    block::finish_loads();

    for (bool settled = false;; settled = true) {
      bool unstable = false;
#pragma unroll 1
      for (int write = warp_index(); write < static_cast<int>(writes.total); write += threads / warp_size) {
        unstable |= !detail::write_run<shape::write_rows>(runs[digit_of_write[write]],
                                                          write * write_items + lane_index(), words, values, to);
      }
      if (settled || __syncthreads_or(unstable) == 0) break;
      detail::sort_by_network<threads>(words, round_up(count, batch_words), [&](unsigned a, unsigned b) {
        return digit_of(a) != digit_of(b) ? digit_of(a) < digit_of(b) : a < b;
      });
    }
  };
  detail::share_tasks<count_t>(
      layout.taken, layout.all.rows * layout.tiles, [](count_t number, count_t& task) { task = number; }, scatter);
}

// Reserves all but the arrays that hold items.
template <class Order, class Value>
class narrow_sorter {
  using bits = typename Order::bits;
  using shape = narrow_shape<Value>;

 public:
  narrow_sorter() = default;

  narrow_sorter(call& call, equal_rows rows) : blocks_(call.multiprocessors()) {
    constexpr int fixed_bytes = sizeof(warp_counters<shape::threads, byte_digits>) + byte_digits * sizeof(output_run) +
                                shape::most_writes + 768;
    constexpr int counting_blocks = 8;
    capacity_ = min((call.most_shared_bytes() - fixed_bytes) / shape::item_bytes, shape::rows * shape::threads);
    const count_t wanted = max(ceil_div(rows.rows * rows.length, blocks_), 2 * shape::threads);
    count_t tiles = ceil_div(rows.length, min<count_t>(capacity_ / batch_words * batch_words, wanted));
    // So that the last turn keeps all blocks busy.
    if (tiles > 16 * blocks_) tiles = round_up(tiles, blocks_);
    layout_.all = rows;
    layout_.tile_items = static_cast<int>(round_up(ceil_div(rows.length, tiles), batch_words));
    layout_.tiles = call.checked_blocks(ceil_div(rows.length, layout_.tile_items));
    const count_t all_tiles = call.checked_blocks(rows.rows * layout_.tiles);
    layout_.group_tiles = static_cast<int>(ceil_div(all_tiles, call.multiprocessors() * counting_blocks));
    layout_.groups = ceil_div(layout_.tiles, layout_.group_tiles);
    in_group_ = call.reserve<unsigned>(all_tiles * byte_digits);
    of_group_ = call.reserve<unsigned>(rows.rows * layout_.groups * byte_digits);
    // Each block adds up the groups itself if they are few, or if it does so only once.
    const bool scans = layout_.groups > 16 && all_tiles > blocks_;
    in_row_ = call.reserve<count_t>(scans ? rows.rows * (layout_.groups + 1) * byte_digits : 0);
    taken_ = call.reserve<unsigned>(1);
  }

  template <class OutValue>
  void run(call& call, const number_arrays<bits, Value, OutValue>& items, Order order) const {
    if constexpr (sizeof(bits) == 2) {
      pass(call, items.source, items.scratch, {order, 0});
      pass(call, items.scratch, items.result, {order, 8});
    } else if (items.source.keys != items.result.keys) {
      pass(call, items.source, items.result, {order, 0});
    } else {
      const count_t count = layout_.all.rows * layout_.all.length;
      call.copy(items.scratch.keys, items.source.keys, count);
      if constexpr (value_bytes<Value> > 0) call.copy(items.scratch.values, items.source.values, count);
      pass(call, items.scratch, items.result, {order, 0});
    }
  }

 private:
  template <class OutValue>
  void pass(call& call, const arrays<bits, Value>& from, const arrays<bits, OutValue>& to,
            code_byte<Order> digit_of) const {
    constexpr int scan_threads = 512;
    constexpr auto scatter = scatter_bytes_kernel<Order, Value, OutValue>;
    narrow_layout layout = layout_;
    layout.in_group = call[in_group_];
    layout.of_group = call[of_group_];
    layout.in_row = in_row_.bytes > 0 ? call[in_row_] : nullptr;
    layout.taken = call[taken_];
    const count_t rows = layout.all.rows;
    call.launch<count_bytes_kernel<Order>>(rows * layout.groups, byte_digits, from.keys, layout, digit_of);
    if (layout.in_row != nullptr) {
      call.launch<scan_groups_kernel<scan_threads>>(rows * (byte_digits / scanned_digits), scan_threads, layout);
    }
    const auto bytes_for = [](int items) { return items * shape::item_bytes + int{vector_bytes}; };
    call.allow_shared_memory<scatter>(bytes_for(capacity_));
    call.launch_with_shared<scatter>(min(rows * layout.tiles, blocks_), shape::threads, bytes_for(layout.tile_items),
                                     from, to, layout, digit_of);
  }

  int blocks_ = 0;
  int capacity_ = 0;
  narrow_layout layout_{};
  scratch_array<unsigned> in_group_{};
  scratch_array<unsigned> of_group_{};
  scratch_array<count_t> in_row_{};
  scratch_array<unsigned> taken_{};
};

}  // namespace corank::detail
