// The transpose of a dense matrix of any shape.
#pragma once

#include "block/copy.cuh"
#include "block/storage.cuh"
#include "detail/call.cuh"
#include "execution.cuh"

namespace corank {
namespace detail {

// Up to this size both matrices fit the L2 cache, where the time goes to instructions rather than to memory.
inline constexpr count_t cached_matrix_bytes = 8 << 20;

// A tile of the input.
template <class T, bool Cached>
struct transpose_shape {
  static_assert(sizeof(T) <= 512, "corank: a matrix passes through shared memory, so items of 512 bytes at most");
  static constexpr int size = sizeof(T);
  static constexpr int height = size <= 4 ? 128 : size <= 8 ? 64 : size <= 32 ? 32 : size <= 128 ? 16 : 4;
  static constexpr int width = size <= 2 ? 128 / size : min(height, 32);
  static constexpr int threads = min(height * width, Cached&& size > 4 ? 256 : 512);
  // Writing part of a sector to memory is slow, so each row of the output is cut between tiles where a sector begins.
  static constexpr int sector = !Cached && sector_bytes % size == 0 ? sector_bytes / size : 1;
};

// Neighbouring blocks take neighbouring tiles along the `fast` side, which has `fast_tiles`.
struct tile_order {
  unsigned fast_tiles;
  bool down_is_fast;
};

// A tile holds `skew` more rows of the input than it writes of any one column, so that its writes begin on sectors.
template <bool Cached, class T>
__global__ void __launch_bounds__(transpose_shape<T, Cached>::threads)
    transpose_kernel(const T* in, count_t rows, count_t columns, T* out, tile_order order, int skew) {
  using shape = transpose_shape<T, Cached>;
  constexpr int pitch = shape::width + 1;
  __shared__ block::shared_array<T, (shape::height + shape::sector - 1) * pitch> tile;
  if constexpr (Cached) skew = 0;
  const unsigned fast = blockIdx.x % order.fast_tiles;
  const unsigned slow = blockIdx.x / order.fast_tiles;
  const count_t top = count_t{order.down_is_fast ? fast : slow} * shape::height - skew;
  const count_t left = count_t{order.down_is_fast ? slow : fast} * shape::width;
  const int first_row = static_cast<int>(max(-top, 0));
  const int last_row = static_cast<int>(min(rows - top, shape::height + skew));
  const int width = static_cast<int>(min(columns - left, shape::width));

  if (const int column = thread_index() % shape::width; column < width) {
    constexpr int step = shape::threads / shape::width;
    int row = first_row + thread_index() / shape::width;
    const T* from = in + ((top + row) * columns + left + column);
#pragma unroll 4
    for (; row < last_row; row += step, from += step * columns) {
      detail::start_copy<T, !Cached>(from, &tile[row * pitch + column]);
    }
  }
  block::finish_loads();

  constexpr int step = shape::threads / shape::height;
  int column = thread_index() / shape::height;
  T* to = out + ((left + column) * rows + top);
#pragma unroll 4
  for (; column < width; column += step, to += step * rows) {
    const auto position = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(to)) / unsigned{sizeof(T)};
    const int row = thread_index() % shape::height + static_cast<int>((0 - position) & skew);
    if (row >= first_row && row < last_row) to[row] = tile[row * pitch + column];
  }
}

template <bool Cached, class T>
void transpose_in_tiles(call& call, const T* in, count_t rows, count_t columns, T* out) {
  using shape = transpose_shape<T, Cached>;
  const bool on_sectors = rows % shape::sector == 0 && reinterpret_cast<std::uintptr_t>(out) % sector_bytes == 0;
  const int skew = on_sectors ? 0 : shape::sector - 1;
  const count_t down = ceil_div(rows + skew, shape::height);
  const count_t across = ceil_div(columns, shape::width);
  // Tiles side by side share cache lines of the input, so one must follow before the L2 cache has dropped the other's.
  constexpr count_t longest_column_bytes = 4 << 20;
  const bool down_is_fast = rows * shape::width * shape::size <= longest_column_bytes;
  const tile_order order{static_cast<unsigned>(down_is_fast ? down : across), down_is_fast};
  call.launch<transpose_kernel<Cached, T>>(down * across, shape::threads, in, rows, columns, out, order, skew);
}

inline constexpr int thin_thread_bits = 8;

template <class T>
inline constexpr int thin_capacity = 24 * 1024 / sizeof(T);

// A matrix with one short side would leave much of its tiles empty. A block instead takes 2^span_bits places along the
// long side, which are contiguous in one of the two matrices: the input if `Tall`. An even width is padded by one in
// shared memory, for which `reciprocal` is 2^32 / width, rounded up, and otherwise 0.
template <bool Tall, class T>
__global__ void __launch_bounds__(1 << thin_thread_bits)
    transpose_thin_kernel(const T* in, count_t length, int width, T* out, int span_bits, unsigned reciprocal) {
  constexpr int threads = 1 << thin_thread_bits;
  __shared__ block::shared_array<T, thin_capacity<T>> tile;
  const count_t first = count_t{blockIdx.x} << span_bits;
  const int count = static_cast<int>(min(length - first, 1 << span_bits));

  // Each calls `move(item in the matrix, item in the tile)` for a thread's items.
  const auto in_tall = [&](auto* matrix, auto move) {
    matrix += first * width;
#pragma unroll 4
    for (int index = thread_index(); index < count * width; index += threads) {
      move(matrix + index, &tile[index + __umulhi(index, reciprocal)]);
    }
  };
  const auto in_wide = [&](auto* matrix, auto move) {
    const int bits = min(span_bits, thin_thread_bits);
    const int step = threads >> bits;
#pragma unroll 1
    for (int along = thread_index() & ((1 << bits) - 1); along < count; along += threads) {
      int across = thread_index() >> bits;
      auto* item = matrix + (across * length + first + along);
      T* const row = &tile[along * (width | 1)];
#pragma unroll 4
      for (; across < width; across += step, item += step * length) move(item, row + across);
    }
  };
  const auto load = [](const T* global, T* shared) { detail::start_copy<T, !Tall>(global, shared); };
  const auto store = [](T* global, const T* shared) { *global = *shared; };
  Tall ? in_tall(in, load) : in_wide(in, load);
  block::finish_loads();
  Tall ? in_wide(out, store) : in_tall(out, store);
}

}  // namespace detail

// out[c * rows + r] = in[r * columns + c]. The two matrices must not overlap.
template <class T>
void transpose(const execution& where, const T* in, std::int64_t rows, std::int64_t columns, T* out) {
  using detail::count_t;
  constexpr count_t size = sizeof(T);
  detail::call call("transpose", where);
  const count_t width =
      detail::min(call.checked_count("the number of rows", rows), call.checked_count("the number of columns", columns));
  const count_t length = detail::max(rows, columns);
  if (width == 0) return;
  if (length > PTRDIFF_MAX / size / width) call.reject("the matrix exceeds the address space");
  call.require_array("the input", in, rows * columns);
  call.require_array("the output", out, rows * columns);
  call.require_apart(out, rows * columns, in, rows * columns);
  if (!call.begin()) return;

  constexpr count_t least_span_bytes = 256;
  if (const auto span = static_cast<int>(detail::thin_capacity<T> / (width | 1)); span * size >= least_span_bytes) {
    constexpr int threads = 1 << detail::thin_thread_bits;
    const int bits = detail::ceil_log2(span + 1) - 1;
    const count_t blocks = detail::ceil_div(length, count_t{1} << bits);
    const auto side = static_cast<int>(width);
    const unsigned reciprocal = side % 2 == 1 ? 0 : UINT_MAX / side + 1;
    if (rows >= columns) {
      call.launch<detail::transpose_thin_kernel<true, T>>(blocks, threads, in, length, side, out, bits, reciprocal);
    } else {
      call.launch<detail::transpose_thin_kernel<false, T>>(blocks, threads, in, length, side, out, bits, reciprocal);
    }
  } else if (rows * columns * size <= detail::cached_matrix_bytes) {
    detail::transpose_in_tiles<true>(call, in, rows, columns, out);
  } else {
    detail::transpose_in_tiles<false>(call, in, rows, columns, out);
  }
}

}  // namespace corank
