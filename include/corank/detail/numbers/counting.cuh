// The sort of integers of one or two bytes that have no values. Equal ones cannot be told apart, so it is enough to
// count each, and to write it out that often.
#pragma once

#include "../call.cuh"
#include "plan.cuh"

namespace corank::detail {

inline constexpr int counting_threads = 512;

template <class Order>
struct code_counts {
  static constexpr int codes = Order::last + 1;
  // A block counts one slice of the codes.
  static constexpr int slice = min(codes, 16 * 1024);
  static constexpr int slices = codes / slice;
  // Groups of codes have a count of their own, after the codes', so that each can be scanned by itself.
  static constexpr int group = 256;
  static constexpr int groups = codes / group;
  static constexpr int cells_a_row = codes + groups;

  __device__ unsigned long long* of_row(count_t row) const { return cells + row * cells_a_row; }

  equal_rows all;
  unsigned long long* cells;  // After the scan, a code's holds the place that follows its last item.
  Order order;
};

template <class Order>
__global__ void clear_counts_kernel(code_counts<Order> counts) {
  await_previous_kernel();
  if (grid_thread_index() < counts.all.rows * counts.cells_a_row) counts.cells[grid_thread_index()] = 0;
}

// The blocks for all slices of one piece of a row run together, and so share its reads.
template <class Order>
__global__ void __launch_bounds__(counting_threads)
    count_codes_kernel(const typename Order::bits* keys, code_counts<Order> counts, int pieces, int piece_items) {
  extern __shared__ unsigned slice_counts[];
  for (int n = thread_index(); n <= counts.slice; n += counting_threads) slice_counts[n] = 0;
  await_previous_kernel();
  __syncthreads();
  const unsigned first_code = blockIdx.x % counts.slices * counts.slice;
  const count_t row = blockIdx.x / counts.slices / pieces;
  const count_t rank = count_t{piece_items} * (blockIdx.x / counts.slices % pieces);
  detail::each_narrow_key<counting_threads>(
      keys + (row * counts.all.length + rank), static_cast<int>(min(counts.all.length - rank, piece_items)),
      [&](auto key) {
        // Other slices' codes go to one spare counter, which is quicker than a branch.
        atomicAdd(&slice_counts[min<unsigned>(counts.order(key) ^ first_code, counts.slice)], 1);
      });
  __syncthreads();
  unsigned long long* const cells = counts.of_row(row);
  for (int n = thread_index(); n < counts.slice; n += counting_threads) {
    const unsigned of_warp = warp_sum(slice_counts[n]);
    if (slice_counts[n] != 0) atomicAdd(cells + first_code + n, slice_counts[n]);
    if (lane_index() == 0 && of_warp != 0) atomicAdd(cells + counts.codes + (first_code + n) / counts.group, of_warp);
  }
}

template <class Order>
__global__ void scan_counts_kernel(code_counts<Order> counts) {
  await_previous_kernel();
  unsigned long long* const cells = counts.of_row(blockIdx.x / counts.groups);
  const auto group = static_cast<int>(blockIdx.x % counts.groups);
  unsigned long long& own = cells[group * counts.group + thread_index()];
  const unsigned long long of_group = thread_index() < group ? cells[counts.codes + thread_index()] : 0;
  const unsigned long long earlier_groups = block::scan<counts.group>(of_group, counts.group, plus{}).total;
  __syncthreads();
  const unsigned long long earlier = block::scan<counts.group>(own, counts.group, plus{}).before;
  own += earlier_groups + (thread_index() == 0 ? 0 : earlier);
}

// Each thread fills aligned vectors, of which a row may have only a part of the first and the last.
template <class Order>
__global__ void __launch_bounds__(counting_threads)
    write_codes_kernel(code_counts<Order> counts, typename Order::bits* keys, int pieces, int piece_items) {
  using bits = typename Order::bits;
  constexpr int width = items_per_vector<bits>;
  await_previous_kernel();
  const count_t row = blockIdx.x / pieces;
  keys += row * counts.all.length;
  const auto* const ends = reinterpret_cast<const count_t*>(counts.of_row(row));
  const count_t first = count_t{piece_items} * (blockIdx.x % pieces) - misalignment(keys) / int{sizeof(bits)};
  const count_t last = min(first + piece_items, counts.all.length);
  count_t place = first + thread_index() * width;
  const auto passed = [&](count_t item) { return [=](int code) { return ends[code] <= item; }; };
  int code = detail::partition_point(0, counts.codes - 1, passed(place));
  count_t end = ends[code];
  const auto key_at = [&](count_t item) {
    if (end <= item) end = ends[code = detail::gallop(code + 1, counts.codes - 1, passed(item))];
    return counts.order.key_of(code);
  };
#pragma unroll 1
  for (; place < last; place += counting_threads * width) {
    const unsigned repeated = key_at(place) * (~0u / Order::last);
    if (place >= 0 && place + width <= end) {
      *reinterpret_cast<vector_t*>(keys + place) = {repeated, repeated, repeated, repeated};
      continue;
    }
#pragma unroll 1
    for (count_t item = max(place, 0); item < min(place + width, last); ++item) keys[item] = key_at(item);
  }
}

template <class Order>
class counting_sorter {
  using bits = typename Order::bits;
  using counts_t = code_counts<Order>;
  static constexpr int shared_bytes = (counts_t::slice + 1) * sizeof(unsigned);

 public:
  // In shorter rows, going through the codes would take longer than sorting.
  static bool suits(const call& call, equal_rows rows) {
    return rows.length >= 192 * counts_t::codes && call.most_shared_bytes() >= shared_bytes;
  }

  counting_sorter() = default;
  counting_sorter(call& call, equal_rows rows)
      : rows_(rows), cells_(call.reserve<unsigned long long>(rows.rows * counts_t::cells_a_row)) {}

  void run(call& call, const bits* source, bits* result, Order order) const {
    const counts_t counts{rows_, call[cells_], order};
    call.launch_each<clear_counts_kernel<Order>>(rows_.rows * counts_t::cells_a_row, counts);

    const int counted = piece_items(call.multiprocessors() * 3 / counts_t::slices);
    const auto to_count = static_cast<int>(ceil_div(rows_.length, counted));
    call.allow_shared_memory<count_codes_kernel<Order>>(shared_bytes);
    call.launch_with_shared<count_codes_kernel<Order>>(rows_.rows * to_count * counts_t::slices, counting_threads,
                                                       shared_bytes, source, counts, to_count, counted);
    call.launch<scan_counts_kernel<Order>>(rows_.rows * counts_t::groups, counts_t::group, counts);

    const int written = piece_items(call.multiprocessors() * 16);
    const auto to_write = static_cast<int>(ceil_div(rows_.length + items_per_vector<bits>, written));
    call.launch<write_codes_kernel<Order>>(rows_.rows * to_write, counting_threads, counts, result, to_write, written);
  }

 private:
  int piece_items(count_t pieces) const {
    const count_t even = ceil_div(rows_.rows * rows_.length, max(pieces, 1));
    return static_cast<int>(min(round_up(even, counting_threads * items_per_vector<bits>), 1 << 30));
  }

  equal_rows rows_{};
  scratch_array<unsigned long long> cells_{};
};

}  // namespace corank::detail
