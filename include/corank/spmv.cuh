// A sparse matrix times a vector. Warps take equal shares of entries and rows together, and walk through them in
// registers, which leaves shared memory to the vector.
#pragma once

#include <cstring>

#include "block/search.cuh"
#include "detail/call.cuh"
#include "detail/row_walk.cuh"
#include "detail/segment_carry.cuh"
#include "detail/segments.cuh"
#include "detail/vector_slice.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

inline constexpr int spmv_threads = 1024;
inline constexpr int spmv_warps = spmv_threads / warp_size;
inline constexpr int most_spmv_share = UINT16_MAX;

// With shorter shares, a block would take longer to fill its slice of the vector than the slice saves.
inline constexpr int least_share_for_a_slice = 1024;

template <class T, int Items>
__device__ block::registers<T, Items> zeros() {
  block::registers<T, Items> items;
  memset(static_cast<void*>(items.items), 0, sizeof items);
  return items;
}

// Reads `count` items, if that is positive, and makes the others zero. The matrix is read once, so it must not push the
// vector out of the caches.
template <int Items, class T>
__device__ __forceinline__ void read_once(const T* first, int count, bool aligned, block::registers<T, Items>& items) {
  if constexpr (packs_into_vectors<T> && Items % items_per_vector<T> == 0) {
    // With words of another size, the compiler moves them after the read, and so waits for it.
    using words = std::conditional_t<sizeof(T) == 8, ulonglong2, vector_t>;
    if (aligned && count >= Items) {
#pragma unroll
      for (int i = 0; i < Items; i += items_per_vector<T>) {
        const auto bits = __ldcs(reinterpret_cast<const words*>(first + i));
        memcpy(static_cast<void*>(&items[i]), &bits, sizeof bits);
      }
      return;
    }
  }
  items = detail::zeros<T, Items>();
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    if (i < count) items[i] = first[i];
  }
}

// A warp's share of the merge of the rows' ends with the entries. `probes` lanes search for each of the block's cuts:
// more would take fewer rounds, but cost more than the rounds do. The whole block calls it alike; it holds a barrier.
template <class Offsets>
__device__ block::window find_rows(const segment_offsets<Offsets>& ends, int share, int own_warp) {
  constexpr int probe_bits = 3;
  constexpr int probes = 1 << probe_bits;
  __shared__ count_t rows_before[spmv_warps + 1];
  const auto rank_of = [&](int cut) {
    return min((count_t{blockIdx.x} * spmv_warps + cut) * share, ends.count + ends.item_count);
  };
  if (own_warp * warp_size <= spmv_warps * probes) {
    const int cut = thread_index() / probes;
    const int step = thread_index() % probes + 1;
    const count_t rank = rank_of(min(cut, spmv_warps));
    count_t passed = 0;
    for (int bits = (63 - __clzll(ends.count)) / probe_bits * probe_bits; bits >= 0; bits -= probe_bits) {
      const count_t probe = passed + (count_t{step} << bits) - 1;
      const bool reached = step < probes && probe < ends.count && ends[probe] + probe < rank;
      const unsigned votes = __ballot_sync(all_lanes, reached) >> (lane_index() & -probes);
      passed += count_t{__popc(votes % (1u << probes))} << bits;
    }
    if (step == 1 && cut <= spmv_warps) {
      rows_before[cut] = clamp(passed, max(rank - ends.item_count, 0), min(rank, ends.count));
    }
  }
  __syncthreads();
  const count_t first = rows_before[own_warp];
  const count_t last = rows_before[own_warp + 1];
  const count_t rank = rank_of(own_warp);
  return block::window_between(rank, static_cast<int>(rank_of(own_warp + 1) - rank), {first, first}, {last, last});
}

// Each warp's first row lacks the sums that earlier warps have left open. Adds those of the block's own warps, and
// leaves the rest to the next kernel. The whole block calls it alike; it holds a barrier.
template <class Y>
__device__ void join_warps(const block::window& part, const Y& open_sum, Y* y, tile_ends<Y>& left) {
  __shared__ block::shared_array<Y, spmv_warps> open_sums;
  __shared__ count_t first_rows[spmv_warps];
  if (lane_index() == 0) {
    open_sums[warp_index()] = open_sum;
    first_rows[warp_index()] = part.a_count > 0 ? part.a_first : -1;
  }
  __syncthreads();
  if (warp_index() != 0) return;
  static_assert(spmv_warps == warp_size);
  const count_t row = first_rows[lane_index()];
  const Y own = row >= 0 ? y[row] : Y(0);
  const open_total<Y> through =
      warp::inclusive_scan(open_total<Y>{open_sums[lane_index()], {row >= 0}}, warp_size, restart_at_heads<plus>{});
  open_total<Y> before = warp::shuffle_up(through, 1);
  if (lane_index() == 0) before = {Y(0), {}};
  const open_total<Y> last = warp::shuffle(through, warp_size - 1);
  const Y sum = before.value + own;
  if (row >= 0) y[row] = sum;
  if (!last.has_head() ? lane_index() == 0 : row >= 0 && !before.has_head()) {
    left = {last, sum, blockIdx.x > 0 ? row : -1, true};
  }
}

template <class Offset, class Column, class Value>
struct sparse_rows {
  count_t rows;
  count_t entries;
  const Offset* offsets;
  const Column* columns;
  const Value* values;
};

template <class Offset, class Column, class Value, class X, class Y>
__global__ void __launch_bounds__(spmv_threads, 1) spmv_kernel(sparse_rows<Offset, Column, Value> matrix, const X* x,
                                                               Y* y, int share, int slice_capacity, carries<Y> left) {
  constexpr int items = max(max(sizeof(Column), sizeof(Value)), max(sizeof(X), sizeof(Y))) <= 4 ? 8 : 4;
  using walk_t = row_walk<items, Offset, Y>;
  static_assert(most_spmv_share <= walk_t::most_rows);
  __shared__ typename walk_t::storage storage[spmv_warps];
  admit_next_kernel();
  if (blockIdx.x == 0) left.prefix.clear_by_block();
  const int own_warp = warp::shuffle(warp_index(), 0);  // The shuffle shows the compiler that all lanes agree.
  const auto in_no_row = static_cast<count_t>(matrix.offsets[0]);
  const block::window part = detail::find_rows(
      segment_offsets<const Offset*>{matrix.offsets + 1, matrix.rows, matrix.entries}, share, own_warp);

  // Entries count from `origin`, where a cache line begins. The share's are [begin, end).
  const count_t origin = part.b_first & -warp_size;
  const int end = static_cast<int>(part.b_first - origin) + part.b_count;
  const auto begin = static_cast<int>(clamp(in_no_row, part.b_first, origin + end) - origin);
  const int own = lane_index() * items;
  const bool aligned = misalignment(matrix.columns) == 0 && misalignment(matrix.values) == 0;
  const auto read = [&](const auto* array, int start, auto& to) {
    detail::read_once(array + (origin + own) + start, end - own - start, aligned, to);
  };
  // Lanes past the end read the vector at column 0: conditions would split the reads into batches.
  block::registers<Column, items> columns;
  read(matrix.columns, 0, columns);
  walk_t walk(matrix.offsets + part.a_first, y + part.a_first, part.a_count, storage[own_warp]);
  const auto slice = vector_slice<X, Column>::template around<spmv_threads>(
      x, columns[0], own < end, count_t{share} * spmv_warps, slice_capacity);

  // A share without entries still takes one step, for its empty rows.
#pragma unroll 1
  for (int start = 0; start < max(end, 1); start += walk_t::step_size) {
    auto factors = detail::zeros<X, items>();
    if (!slice.empty()) {
#pragma unroll
      for (int i = 0; i < items; ++i) factors[i] = slice.read(x, columns[i]);
    } else if (end > 0) {
#pragma unroll
      for (int i = 0; i < items; ++i) factors[i] = x[columns[i]];
    }
    block::registers<Value, items> values;
    read(matrix.values, start, values);
    read(matrix.columns, start + walk_t::step_size, columns);
    walk.mark(static_cast<unsigned>(origin) + start);
    block::registers<Y, items> products;
#pragma unroll
    for (int i = 0; i < items; ++i) products[i] = Y(values[i]) * Y(factors[i]);
    if (start < begin || start + walk_t::step_size > end) {
#pragma unroll
      for (int i = 0; i < items; ++i) {
        if (start + own + i < begin || start + own + i >= end) products[i] = Y(0);
      }
    }
    walk.add_up(products);
  }
  detail::join_warps(part, walk.close(), y, left.ends[blockIdx.x]);
}

// How many of `total` rows and entries each warp takes. One block fills a multiprocessor, so blocks come in whole
// waves.
inline int spmv_share(const call& call, count_t total) {
  constexpr int least_share = 256;
  const count_t wave = count_t{call.multiprocessors()} * spmv_warps;
  return static_cast<int>(max(ceil_div(total, wave * ceil_div(total, wave * most_spmv_share)), least_share));
}

template <class Offset, class Column, class Value, class X, class Y>
void multiply(call& call, const sparse_rows<Offset, Column, Value>& matrix, const X* x, Y* y, int share) {
  constexpr auto kernel = spmv_kernel<Offset, Column, Value, X, Y>;
  const count_t blocks = ceil_div(matrix.rows + matrix.entries, count_t{share} * spmv_warps);
  const carrier<Y> carry(call, blocks);
  if (!call.begin()) return;
  // The rest is for the walks, and for the L1 cache, which needs a line for every read in flight.
  const int most_slice_bytes = call.most_shared_bytes() / 2 - 5 * 1024;
  const int slice_bytes = share < least_share_for_a_slice ? 0 : most_slice_bytes;
  call.allow_shared_memory<kernel>(most_slice_bytes);
  call.launch_with_shared<kernel>(blocks, spmv_threads, slice_bytes, matrix, x, y, share, slice_bytes / int{sizeof(X)},
                                  carry.view(call));
  carry.launch(call, y, Y(0), plus{});
}

}  // namespace detail

// y = A x, computed in the type of y, for a matrix in compressed sparse rows: row r has the entries from
// row_offsets[r] up to row_offsets[r + 1] of `columns` and `values`. Every column must be an index into `x`.
template <class Offset, class Column, class Value, class X, class Y>
void spmv(const execution& where, std::int64_t rows, std::int64_t entries, const Offset* row_offsets,
          const Column* columns, const Value* values, const X* x, Y* y) {
  detail::call call("spmv", where);
  call.checked_count("the number of entries", entries);
  call.require_array("the array of row offsets", row_offsets, call.checked_count("the number of rows", rows) + 1);
  call.require_array("the array of columns", columns, entries);
  call.require_array("the array of values", values, entries);
  call.require_array("x", x, entries);
  call.require_array("the output", y, rows);
  call.require_apart(y, rows, row_offsets, rows + 1);
  call.require_apart(y, rows, x, detail::min(entries, 1));
  call.require_apart(y, rows, columns, entries);
  call.require_apart(y, rows, values, entries);
  if (rows == 0) return;
  detail::multiply(call, detail::sparse_rows<Offset, Column, Value>{rows, entries, row_offsets, columns, values}, x, y,
                   detail::spmv_share(call, rows + entries));
}

}  // namespace corank
