// The transpose of a dense matrix of any shape.
#pragma once

#include "block/copy.cuh"
#include "block/storage.cuh"
#include "detail/call.cuh"
#include "execution.cuh"

namespace corank {
namespace detail {

template <class T>
struct transpose_shape {
  static_assert(sizeof(T) <= 512, "corank: a matrix passes through shared memory, so items of 512 bytes at most");
  static constexpr int side = sizeof(T) <= 8 ? 64 : sizeof(T) <= 32 ? 32 : sizeof(T) <= 128 ? 16 : 4;
  static constexpr int threads = min(side * side, 256);
  // Writing part of a 32-byte sector is slow, so each row of the output is cut between tiles where a sector begins.
  static constexpr int sector_bytes = 32;
  static constexpr int sector = sector_bytes % sizeof(T) == 0 ? sector_bytes / sizeof(T) : 1;
  // Up to this size the parts of a sector meet in the L2 cache, and the extra tiles would cost more.
  static constexpr count_t cached_bytes = 8 << 20;
};

// A tile holds `skew` more rows of the input than it writes of any one column, so that its writes begin on sectors.
template <class T>
__global__ void __launch_bounds__(transpose_shape<T>::threads)
    transpose_kernel(const T* in, count_t rows, count_t columns, T* out, unsigned tiles_down, int skew) {
  using shape = transpose_shape<T>;
  constexpr int side = shape::side;
  constexpr int step = shape::threads / side;
  constexpr int pitch = side + 1;
  constexpr int most_rows = round_up(side + shape::sector - 1, step);
  __shared__ block::shared_array<T, most_rows * pitch> tile;
  await_previous_kernel();
  const count_t top = count_t{blockIdx.x % tiles_down} * side - skew;
  const count_t left = count_t{blockIdx.x / tiles_down} * side;
  const int first_row = static_cast<int>(max(-top, 0));
  const int last_row = static_cast<int>(min(rows - top, side + skew));
  const int width = static_cast<int>(min(columns - left, side));
  const int x = thread_index() % side;
  const int y = thread_index() / side;

  const count_t source = (top + y) * columns + left + x;
#pragma unroll
  for (int i = 0; i < most_rows / step; ++i) {
    const int row = y + i * step;
    if (x < width && row >= first_row && row < last_row) {
      detail::start_copy<T, true>(in + (source + i * step * columns), &tile[row * pitch + x]);
    }
  }
  block::finish_loads();

  const auto out_position = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(out) / sizeof(T));
#pragma unroll
  for (int i = 0; i < side / step; ++i) {
    const int column = y + i * step;
    const count_t target = (left + column) * rows + top;
    const int row = x + static_cast<int>((0 - out_position - static_cast<unsigned>(target)) & skew);
    if (column < width && row >= first_row && row < last_row) {
      out[target + row] = tile[row * pitch + column];
    }
  }
}

// A matrix with one short side would leave most of a square tile empty. A block instead takes `span` places along the
// long side, which are contiguous in one of the two matrices: the input if `Tall`.
template <bool Tall, class T>
__global__ void __launch_bounds__(transpose_shape<T>::threads)
    transpose_thin_kernel(const T* in, count_t length, int width, T* out, int span) {
  using shape = transpose_shape<T>;
  constexpr int capacity = shape::side * shape::side;
  __shared__ block::shared_array<T, capacity + capacity / warp_size> tile;
  await_previous_kernel();
  const count_t first = count_t{blockIdx.x} * span;
  const int count = static_cast<int>(min(length - first, span));
  const int span_bits = __ffs(span) - 1;
  const auto padded = [&](int index) -> T& { return tile[index + index / warp_size]; };

  // Calls `move(place in the tile, place in the matrix)` for a thread's items of the tall matrix or of the wide one.
  const auto for_own_items = [&](bool tall, auto move) {
#pragma unroll
    for (int i = 0; i < capacity / shape::threads; ++i) {
      const int index = thread_index() + i * shape::threads;
      const int along = index & (span - 1);
      const int across = index >> span_bits;
      if (tall && index < count * width) move(i, index, first * width + index);
      if (!tall && along < count && across < width) move(i, along * width + across, across * length + first + along);
    }
  };
  block::registers<T, capacity / shape::threads> loaded;
  for_own_items(Tall, [&](int i, int, count_t source) { loaded[i] = in[source]; });
  for_own_items(Tall, [&](int i, int place, count_t) { padded(place) = loaded[i]; });
  __syncthreads();
  for_own_items(!Tall, [&](int, int place, count_t target) { out[target] = padded(place); });
}

}  // namespace detail

// out[c * rows + r] = in[r * columns + c]. The two matrices must not overlap.
template <class T>
void transpose(const execution& where, const T* in, std::int64_t rows, std::int64_t columns, T* out) {
  using detail::count_t;
  using shape = detail::transpose_shape<T>;
  detail::call call("transpose", where);
  const count_t width =
      detail::min(call.checked_count("the number of rows", rows), call.checked_count("the number of columns", columns));
  const count_t length = detail::max(rows, columns);
  if (width == 0) return;
  if (length > PTRDIFF_MAX / count_t{sizeof(T)} / width) call.reject("the matrix exceeds the address space");
  call.require_array("the input", in, rows * columns);
  call.require_array("the output", out, rows * columns);
  call.require_apart(out, rows * columns, in, rows * columns);
  if (!call.begin()) return;

  if (width <= shape::side / 2) {
    const int short_side = static_cast<int>(width);
    const int span = detail::floor_power_of_two(shape::side * shape::side / short_side);
    const count_t blocks = detail::ceil_div(length, span);
    if (rows >= columns) {
      call.launch<detail::transpose_thin_kernel<true, T>>(blocks, shape::threads, in, length, short_side, out, span);
    } else {
      call.launch<detail::transpose_thin_kernel<false, T>>(blocks, shape::threads, in, length, short_side, out, span);
    }
    return;
  }
  const bool on_sectors = rows % shape::sector == 0 && reinterpret_cast<std::uintptr_t>(out) % shape::sector_bytes == 0;
  const bool cached = rows * columns * count_t{sizeof(T)} <= shape::cached_bytes;
  const int skew = on_sectors || cached ? 0 : shape::sector - 1;
  const int tiles_down = call.checked_blocks(detail::ceil_div(rows + skew, shape::side));
  call.launch<detail::transpose_kernel<T>>(tiles_down * detail::ceil_div(columns, shape::side), shape::threads, in,
                                           rows, columns, out, static_cast<unsigned>(tiles_down), skew);
}

}  // namespace corank
