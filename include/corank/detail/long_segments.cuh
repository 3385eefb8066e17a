// Reduction of segments that are long on average: a team of warps for each needs no search and no shared tile.
#pragma once

#include "../block/scan.cuh"
#include "../functional.cuh"
#include "call.cuh"
#include "segments.cuh"
#include "vector_total.cuh"

namespace corank::detail {

// Of floating-point numbers, a minimum must keep the first of two zeros.
template <class Op, class T>
inline constexpr bool known_to_commute =
    (std::is_same_v<Op, plus> && std::is_arithmetic_v<T>) ||
    ((std::is_same_v<Op, minimum> || std::is_same_v<Op, maximum>) && std::is_integral_v<T>);

template <class Op, class T>
inline constexpr bool known_to_commute<commutative<Op>, T> = true;

template <class In, class T, class Op>
inline constexpr bool suits_long_segments = loads_vectors<In> && sizeof(T) <= 16 && known_to_commute<Op, T>;

// Lane 0 gets the values of the first `active` lanes, combined.
template <class T, class Op>
__device__ T warp_total(T value, int active, Op& op) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    const T later = warp::shuffle_down(value, distance);
    if (lane_index() + distance < active) value = op(value, later);
  }
  return value;
}

inline constexpr int long_segment_thread_bits = 8;
inline constexpr int long_segment_threads = 1 << long_segment_thread_bits;

// The first of each `team` threads, a power of two from 32, gets the total of that team's `count` items, or `total` if
// there are none. The whole block calls it; it holds a barrier, and another must precede the next call.
template <class T, class Item, class Op>
__device__ T total_by_team(const Item* items, int count, int team, T total, Op& op) {
  constexpr int batch = sizeof(Item) >= 4 ? 8 : 2;
  __shared__ block::shared_array<T, long_segment_threads / warp_size> warp_totals;
  const vector_parts<Item> parts(items, count);
  const auto* const vectors = reinterpret_cast<const vector_t*>(items + parts.head);
  const int member = thread_index() & (team - 1);
  if (member < parts.loose) total = T(items[parts.loose_index(member)]);
#pragma unroll 1
  for (int first = member; first < parts.vectors; first += batch * team) {
    // Reading the last one again costs less than conditions, which would make each read wait for the one before.
    vector_t loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) loaded[i] = vectors[min(first + i * team, parts.vectors - 1)];
    T sum = detail::total_of_vector<T, Item>(loaded[0], op);
#pragma unroll
    for (int i = 1; i < batch; ++i) {
      const T more = detail::total_of_vector<T, Item>(loaded[i], op);
      if (first + i * team < parts.vectors) sum = op(sum, more);
    }
    total = first >= team || first < parts.loose ? T(op(total, sum)) : sum;
  }
  const int active = min(max(parts.vectors, parts.loose), team);
  total = detail::warp_total(total, min(active - (member & -warp_size), warp_size), op);
  if (team == warp_size) return total;
  if (lane_index() == 0) warp_totals[warp_index()] = total;
  __syncthreads();
  if (member >= warp_size) return total;
  const int active_warps = ceil_div(active, warp_size);
  return detail::warp_total(warp_totals[warp_index() + (lane_index() < active_warps ? lane_index() : 0)], active_warps,
                            op);
}

// The segment that holds `item`, if one does. The whole block calls it alike.
template <class Offsets>
__device__ unsigned segment_of(count_t item, const segment_offsets<Offsets>& offsets) {
  unsigned low = 1;
  for (auto high = static_cast<unsigned>(offsets.count - 1); low < high;) {
    const unsigned step = ceil_div(high - low, long_segment_threads);
    const unsigned probe = low + (threadIdx.x + 1) * step - 1;
    low += step * __syncthreads_count(probe < high && offsets[probe] <= item);
    high = min(high, low + step - 1);
  }
  return low - 1;
}

// The range is cut at every multiple of `length`. A segment at least that long is left to the blocks of the cuts in it,
// each of which takes the items up to the next; the first takes those before it too.
template <class T>
struct pieces {
  __device__ count_t first_cut(count_t begin) const { return ceil_div(begin, length); }

  int length;
  T* totals;           // For each cut.
  unsigned* finished;  // How many of a segment's pieces are, at its first cut.
};

template <class Item, class T, class Offsets, class Out, class Op>
__global__ void __launch_bounds__(long_segment_threads, 4)
    reduce_long_segments_kernel(const Item* items, segment_offsets<Offsets> offsets, int team_bits, Out out, T init,
                                Op op, pieces<T> cut_up) {
  admit_next_kernel();
  // A segment that would keep its team for longer waits for the whole block.
  constexpr int most_bytes_a_thread = 512;
  const int team = 1 << team_bits;
  const int longest = min(team * (most_bytes_a_thread / int{sizeof(Item)}), cut_up.length - 1);
  const count_t first_segment = count_t{blockIdx.x} << (long_segment_thread_bits - team_bits);
  const count_t own = first_segment + (thread_index() >> team_bits);
  const count_t own_begin = offsets[min(own, offsets.count - 1)];
  const count_t own_length = offsets[min(own + 1, offsets.count - 1)] - own_begin;
  const bool too_long = own_length > longest;
  const int count = too_long ? 0 : static_cast<int>(max(own_length, 0));
  const T own_total = detail::total_by_team(items + own_begin, count, team, init, op);
  if ((thread_index() & (team - 1)) == 0 && !too_long && own + 1 < offsets.count) {
    out[own] = count > 0 ? T(op(init, own_total)) : init;
  }
  if (__syncthreads_or(too_long) == 0) return;

  const count_t last_segment = min(first_segment + (long_segment_threads >> team_bits), offsets.count - 1);
#pragma unroll 1
  for (count_t segment = first_segment; segment < last_segment; ++segment) {
    const count_t begin = offsets[segment];
    const count_t length = offsets[segment + 1] - begin;
    if (length >= cut_up.length) {
      if (thread_index() == 0) cut_up.finished[cut_up.first_cut(begin)] = 0;
    } else if (length > longest) {
      const T total = detail::total_by_team(items + begin, static_cast<int>(length), long_segment_threads, init, op);
      if (thread_index() == 0) out[segment] = op(init, total);
      __syncthreads();
    }
  }
}

// A block for each cut. They search while the kernel above drains, and usually find nothing to do. Whichever finishes a
// segment's last piece combines them all, always in the same order.
template <class Item, class T, class Offsets, class Out, class Op>
__global__ void __launch_bounds__(long_segment_threads, 4)
    reduce_pieces_kernel(const Item* items, segment_offsets<Offsets> offsets, Out out, T init, Op op,
                         pieces<T> cut_up) {
  const count_t cut = count_t{blockIdx.x} * cut_up.length;
  const unsigned segment = detail::segment_of(cut, offsets);
  const count_t begin = offsets[segment];
  const count_t end = offsets[segment + 1];
  if (end - begin < cut_up.length || cut < begin || cut >= end) {
    if (blockIdx.x == 0) await_previous_kernel();  // So that this kernel's end means that of both.
    return;
  }
  const count_t first = cut - cut_up.length >= begin ? cut : begin;
  const auto count = static_cast<int>(min(cut + cut_up.length, end) - first);
  T total = detail::total_by_team(items + first, count, long_segment_threads, init, op);

  await_previous_kernel();
  const count_t first_cut = cut_up.first_cut(begin);
  const auto piece_count = static_cast<int>(cut_up.first_cut(end) - first_cut);
  bool is_last = false;
  if (thread_index() == 0) {
    cut_up.totals[blockIdx.x] = total;
    __threadfence();
    is_last = atomicAdd(&cut_up.finished[first_cut], 1) + 1 == static_cast<unsigned>(piece_count);
    __threadfence();
  }
  if (__syncthreads_or(is_last) == 0) return;
  const T* const totals = cut_up.totals + first_cut;
  total = totals[min(thread_index(), piece_count - 1)];
  for (int i = thread_index() + long_segment_threads; i < piece_count; i += long_segment_threads) {
    total = op(total, totals[i]);
  }
  total = block::scan<long_segment_threads>(total, min(piece_count, long_segment_threads), op).total;
  if (thread_index() == 0) out[segment] = op(init, total);
}

// Up to this size a second launch would add a third to the time. There is none, so one block takes all of a segment.
inline constexpr count_t one_launch_bytes = 8 << 20;
inline constexpr count_t least_piece_bytes = 64 * 1024;

// Whether equal shares would be slower, as far as the host can tell from the counts.
inline bool are_long_segments(const call& call, count_t bytes, count_t segments) {
  if (segments == 0) return false;
  const count_t average = bytes / segments;
  // Of a small input, a warp for every segment runs at once, however short they are.
  if (bytes <= 256 * 1024 && segments <= 16 * call.multiprocessors()) return true;
  if (bytes <= one_launch_bytes) return average >= 512 && average <= 256 * 1024;
  return average >= 2048 && segments >= call.multiprocessors() * 3 / 4;
}

template <class Item, class Offsets, class Out, class T, class Op>
void reduce_long_segments(call& call, const Item* items, const segment_offsets<Offsets>& offsets, Out out,
                          const T& init, Op op) {
  constexpr count_t size = sizeof(Item);
  constexpr int bytes_a_thread = 256;
  constexpr int most_cuts = 1024;
  const count_t segments = call.checked_blocks(offsets.count - 1);
  const count_t average = offsets.item_count / segments;
  const int team_bits =
      clamp(ceil_log2(average * size / bytes_a_thread), ceil_log2(warp_size), long_segment_thread_bits);
  const bool one_launch = offsets.item_count * size <= one_launch_bytes;
  const count_t piece = max(2 * average, offsets.item_count / most_cuts);
  const int length = one_launch ? INT_MAX : static_cast<int>(clamp(piece, least_piece_bytes / size, 1 << 29));
  const count_t cuts = one_launch ? 0 : ceil_div(offsets.item_count, length);
  const auto totals = call.reserve<T>(cuts);
  const auto finished = call.reserve<unsigned>(cuts);
  if (!call.begin()) return;
  const pieces<T> cut_up{length, call[totals], call[finished]};
  call.launch<reduce_long_segments_kernel<Item, T, Offsets, Out, Op>>(
      ceil_div(segments, long_segment_threads >> team_bits), long_segment_threads, items, offsets, team_bits, out, init,
      op, cut_up);
  call.launch<reduce_pieces_kernel<Item, T, Offsets, Out, Op>>(cuts, long_segment_threads, items, offsets, out, init,
                                                               op, cut_up);
}

}  // namespace corank::detail
