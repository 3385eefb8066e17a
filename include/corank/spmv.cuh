// A sparse matrix times a vector, as a segmented reduction of products.
#pragma once

#include "segmented_reduce.cuh"

namespace corank {
namespace detail {

// The matrix is read once, so it must not push the vector out of the caches.
template <class T>
__device__ T read_once(const T* item) {
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
    return __ldcs(item);
  } else {
    return *item;
  }
}

// A read of the vector, which stays where it is written: the compiler would move a plain one down to its use.
template <class T>
__device__ T read_kept(const T* item) {
  if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
    return __ldca(item);
  } else {
    return *item;
  }
}

// Takes the place of plain_items. Small tiles, and few of them, leave most of the on-chip memory to the cache that
// holds the vector. As so few blocks cannot hide one another's waits, each thread has all its reads in flight at once.
template <class Offset, class Column, class Value, class X, class T>
struct entry_products {
  using shape = scaled_shape<detail::shape<256, 15, 3>, sizeof(T)>;
  static constexpr int shared_percent = 28;
  static constexpr count_t worth_a_search_kernel = tiles_worth_a_search_kernel;

  template <class Meanwhile>
  __device__ T* load(const block::window& part, T* products, Meanwhile meanwhile) const {
    const count_t first = part.b_first;
    const int count = part.b_count;
    // One more read lets each warp's begin where a cache line does.
    constexpr int reads = shape::items + 1;
    const int own = thread_index() - static_cast<int>(first % warp_size);
    const auto is_entry = [&](int i) { return (i > 0 || own >= 0) && own < count - i * shape::threads; };
    const Column* const first_column = detail::pinned(columns + (first + own));
    const Value* const first_value = detail::pinned(values + (first + own));
    Column own_columns[reads] = {};
    block::registers<Value, reads> own_values;
#pragma unroll
    for (int i = 0; i < reads; ++i) {
      if (!is_entry(i)) continue;
      own_columns[i] = detail::read_once(first_column + i * shape::threads);
      own_values[i] = detail::read_once(first_value + i * shape::threads);
    }
    meanwhile();
    if (count == 0) return products;
    // Reading x[0] needlessly costs less than conditions, which would split the reads into batches.
    block::registers<X, reads> factors;
#pragma unroll
    for (int i = 0; i < reads; ++i) factors[i] = detail::read_kept(x + own_columns[i]);
    if (warp_index() == 1 && is_clustered(own_columns[0])) prefetch_later_share(part);
#pragma unroll
    for (int i = 0; i < reads; ++i) {
      if (is_entry(i)) products[own + i * shape::threads] = T(own_values[i]) * T(factors[i]);
    }
    return products;
  }

  // Whether most of a warp's reads of the vector share a cache line with another. If not, they keep the L2 cache so
  // busy that prefetching would only add to its load.
  __device__ static bool is_clustered(Column column) {
    const unsigned sharers = __match_any_sync(all_lanes, static_cast<unsigned>(column * sizeof(X) / cache_line_bytes));
    return __popc(__ballot_sync(all_lanes, __popc(sharers) > 1)) > warp_size / 2;
  }

  // One warp calls it. The shares of all blocks, each moved on by the same distance, still cover the matrix.
  __device__ void prefetch_later_share(const block::window& part) const {
    const auto prefetch = [](const auto* array, count_t length, count_t first, int count) {
      if (first < length) block::prefetch<warp_size>(array + first, static_cast<int>(min(length - first, count)));
    };
    prefetch(columns, size.b, part.b_first + ahead.b, part.b_count);
    prefetch(values, size.b, part.b_first + ahead.b, part.b_count);
    prefetch(row_offsets, size.a, part.a_first + ahead.a, part.a_count);
  }

  const Offset* row_offsets;
  const Column* columns;
  const Value* values;
  const X* x;
  split<count_t> size;  // In offsets and entries.
  split<count_t> ahead;
};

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
  call.require_apart(y, rows, x, detail::min(entries, 1));
  call.require_apart(y, rows, columns, entries);
  call.require_apart(y, rows, values, entries);
  using products = detail::entry_products<Offset, Column, Value, X, Y>;
  const std::int64_t tiles = detail::ceil_div(rows + 1 + entries, products::shape::tile);
  const int tiles_ahead = detail::tiles_to_prefetch_ahead(call);
  const products source{row_offsets,
                        columns,
                        values,
                        x,
                        {rows + 1, entries},
                        {rows / tiles * tiles_ahead, entries / tiles * tiles_ahead}};
  detail::reduce_segments(call, source, detail::segment_offsets<const Offset*>{row_offsets, rows + 1, entries}, y, Y(0),
                          plus{});
}

}  // namespace corank
