// Finishing the segments that a reduction has cut into parts.
#pragma once

#include "../block/scan.cuh"
#include "call.cuh"
#include "tile_prefix.cuh"

namespace corank::detail {

// The total of some consecutive items, from the last head of a segment among them, if any.
template <class T>
struct open_total {
  __device__ bool has_head() const { return head[0] != 0; }

  T value;
  int head[max(alignof(T) / sizeof(int),
               1)];  // The other words are zeros in place of padding, which would be published.
};

template <class Op>
struct restart_at_heads {
  template <class T>
  __device__ open_total<T> operator()(const open_total<T>& earlier, const open_total<T>& later) {
    if (later.has_head()) return later;
    return {T(op(earlier.value, later.value)), {earlier.head[0]}};
  }

  Op op;
};

// What a tile leaves undone: only its first boundary can end a segment that began in an earlier tile.
template <class T>
struct tile_ends {
  open_total<T> last;
  T first;          // The total of that segment's items in this tile, if it has any.
  count_t segment;  // That segment, or -1 if there is none.
  bool first_has_items;
};

// A kernel fills `ends` for every tile, and one of its blocks clears `prefix`.
template <class T>
struct carries {
  tile_ends<T>* ends;
  tile_prefix<open_total<T>> prefix;
};

template <class T>
inline constexpr int carry_threads = sizeof(T) <= 64 ? 256 : warp_size;

// A scan with one tile for each thread.
template <class T, class Out, class Op>
__global__ void __launch_bounds__(carry_threads<T>)
    carry_segments_kernel(carries<T> left, count_t tiles, Out out, T init, Op op) {
  constexpr int threads = carry_threads<T>;
  await_previous_kernel();
  const count_t tile = grid_thread_index();
  const tile_ends<T> own = left.ends[min(tile, tiles - 1)];
  restart_at_heads<Op> carry{op};
  const auto scanned =
      block::scan<threads>(own.last, static_cast<int>(min(tiles - tile + thread_index(), threads)), carry);
  open_total<T> before = left.prefix.template exchange<threads>(blockIdx.x, scanned.total, carry);
  if (tile >= tiles || own.segment < 0) return;
  if (thread_index() > 0) before = blockIdx.x == 0 ? scanned.before : carry(before, scanned.before);
  const T total = op(init, before.value);
  out[own.segment] = own.first_has_items ? T(op(total, own.first)) : total;
}

// Reserves what carrying between `tiles` tiles takes, and later launches it.
template <class T>
class carrier {
  using prefix = tile_prefix<open_total<T>>;

 public:
  carrier(call& call, count_t tiles)
      : tiles_(tiles),
        blocks_(call.checked_blocks(ceil_div(tiles, carry_threads<T>))),
        ends_(call.reserve<tile_ends<T>>(tiles)),
        words_(call.reserve<typename prefix::word>(prefix::words_for(blocks_))) {}

  carries<T> view(const call& call) const { return {call[ends_], {call[words_], blocks_}}; }

  template <class Out, class Op>
  void launch(call& call, Out out, const T& init, Op op) const {
    if (tiles_ <= 1) return;
    call.launch<carry_segments_kernel<T, Out, Op>>(blocks_, carry_threads<T>, view(call), tiles_, out, init, op);
  }

 private:
  count_t tiles_;
  int blocks_;
  scratch_array<tile_ends<T>> ends_;
  scratch_array<typename prefix::word> words_;
};

}  // namespace corank::detail
