// The distinct items of a range in order, as NumPy's unique gives them: with first indices, an inverse, and counts.
#pragma once

#include "detail/call.cuh"
#include "detail/copy_sort.cuh"
#include "discard.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

inline constexpr int unique_rows = 16;
inline constexpr int unique_tile = unique_rows * number_threads;

// Sorted keys, in which a head is an item that follows none equivalent to it.
template <class Key, class Compare>
struct sorted_groups {
  // A mask of the heads in each of the warp's rows, which are consecutive. Returns their number.
  __device__ __forceinline__ unsigned find_heads(count_t first, unsigned (&heads)[unique_rows]) {
    bool own[unique_rows];
#pragma unroll unrolling < Key>
    for (int row = 0; row < unique_rows; ++row) {
      const count_t index = min(first + row * warp_size + lane_index(), count - 1);
      own[row] = compare(keys[max(index - 1, 0)], keys[index]);
    }
    unsigned found = 0;
#pragma unroll
    for (int row = 0; row < unique_rows; ++row) {
      const count_t index = first + row * warp_size + lane_index();
      found += __popc(heads[row] = __ballot_sync(all_lanes, index < count && (own[row] || index == 0)));
    }
    return found;
  }

  __device__ static count_t warp_first() {
    return count_t{blockIdx.x} * unique_tile + warp_index() * unique_rows * warp_size;
  }

  const Key* keys;
  count_t count;
  Compare compare;
  count_t* heads_before;  // For each tile, and then the total.
};

template <class Key, class Compare>
__global__ void __launch_bounds__(number_threads) count_heads_kernel(sorted_groups<Key, Compare> groups) {
  await_previous_kernel();
  unsigned heads[unique_rows];
  const unsigned found = groups.find_heads(groups.warp_first(), heads);
  const unsigned total = detail::block_sum<number_threads>(lane_index() == 0 ? found : 0).total;
  if (thread_index() == 0) groups.heads_before[blockIdx.x] = total;
}

// One block, since the tiles are thousands of times fewer than the items.
template <int Threads, class Count>
__global__ void __launch_bounds__(Threads) scan_heads_kernel(count_t* heads, count_t tiles, Count out_count) {
  constexpr int own_tiles = 8;
  await_previous_kernel();
  count_t passed = 0;
  for (count_t base = 0; base < tiles; base += Threads * own_tiles) {
    const count_t first = base + thread_index() * own_tiles;
    unsigned own[own_tiles];
    unsigned sum = 0;
#pragma unroll
    for (int i = 0; i < own_tiles; ++i) sum += own[i] = first + i < tiles ? static_cast<unsigned>(heads[first + i]) : 0;
    const auto scanned = detail::block_sum<Threads>(sum);
    count_t next = passed + scanned.before;
#pragma unroll
    for (int i = 0; i < own_tiles; ++i) {
      if (first + i < tiles) heads[first + i] = next;
      next += own[i];
    }
    passed += scanned.total;
    __syncthreads();
  }
  if (thread_index() == 0) out_count[0] = passed;
}

template <class Out, class Firsts, class Inverse, class Counts>
struct unique_outputs {
  Out items;
  Firsts first_indices;
  Inverse inverse;
  Counts counts;
};

template <class Key, class Compare, class Outputs>
__global__ void __launch_bounds__(number_threads)
    write_groups_kernel(sorted_groups<Key, Compare> groups, const std::uint64_t* indices, Outputs out) {
  __shared__ std::uint16_t starts[unique_tile];
  await_previous_kernel();
  const count_t tile_first = count_t{blockIdx.x} * unique_tile;
  const count_t earlier = groups.heads_before[blockIdx.x];
  unsigned heads[unique_rows];
  const unsigned found = groups.find_heads(groups.warp_first(), heads);
  const auto scanned = detail::block_sum<number_threads>(lane_index() == warp_size - 1 ? found : 0);
  unsigned passed = scanned.before;
#pragma unroll
  for (int row = 0; row < unique_rows; ++row) {
    const count_t index = groups.warp_first() + row * warp_size + lane_index();
    const int through = static_cast<int>(passed + __popc(heads[row] << (warp_size - 1 - lane_index())));
    if ((heads[row] >> lane_index() & 1) != 0) starts[through - 1] = static_cast<std::uint16_t>(index - tile_first);
    if (detail::is_wanted(out.inverse) && index < groups.count) {
      detail::put(out.inverse, static_cast<count_t>(indices[index]), [&] { return earlier + through - 1; });
    }
    passed += __popc(heads[row]);
  }
  __syncthreads();

  const auto total = static_cast<int>(scanned.total);
#pragma unroll 4
  for (int group = thread_index(); group < total; group += number_threads) {
    const count_t start = tile_first + starts[group];
    detail::put(out.items, earlier + group, [&] { return groups.keys[start]; });
    detail::put(out.first_indices, earlier + group, [&] { return indices[start]; });
    detail::put(out.counts, earlier + group, [&] {
      if (group + 1 < total) return count_t{starts[group + 1] - starts[group]};
      const count_t tile_end = min(tile_first + unique_tile, groups.count);
      return detail::gallop(tile_end, groups.count,
                            [&](count_t index) { return !groups.compare(groups.keys[start], groups.keys[index]); }) -
             start;
    });
  }
}

// In two steps, so that a caller may size the outputs by the count.
template <class It, class Compare, bool Indexed>
class unique_finder {
  using key = value_t<It>;
  using index = std::conditional_t<Indexed, std::uint64_t, no_value>;

 public:
  unique_finder(call& call, count_t count)
      : count_(count),
        tiles_(ceil_div(count, unique_tile)),
        copy_(call, {1, count}),
        heads_(call.reserve<count_t>(tiles_)) {}

  template <class Count>
  void count(call& call, It first, Compare compare, Count out_count) {
    constexpr int threads = 1024;
    sorted_ = copy_.run(call, first, compare);
    const auto found = groups(call, compare);
    call.launch<count_heads_kernel<key, decltype(found.compare)>>(tiles_, number_threads, found);
    call.launch<scan_heads_kernel<threads, Count>>(1, threads, call[heads_], tiles_, out_count);
  }

  template <class Outputs>
  void write(call& call, Compare compare, const Outputs& out) const {
    const auto found = groups(call, compare);
    call.launch<write_groups_kernel<key, decltype(found.compare), Outputs>>(
        tiles_, number_threads, found, reinterpret_cast<const std::uint64_t*>(sorted_.values), out);
  }

 private:
  // Numbers are compared as they were sorted, with all NaNs alike.
  auto groups(const call& call, Compare compare) const {
    const auto order = [&] {
      if constexpr (is_number_array<It, Compare>) {
        return by_code<order_t<key, Compare>>{detail::order_of<key>(compare)};
      } else {
        return detail::on_device<key>(compare);
      }
    }();
    return sorted_groups<key, std::remove_const_t<decltype(order)>>{sorted_.keys, count_, order, call[heads_]};
  }

  count_t count_;
  count_t tiles_;
  sorted_copy<It, Compare, index, true> copy_;
  scratch_array<count_t> heads_;
  arrays<key, index> sorted_{};
};

}  // namespace detail

// Of each set of equivalent items, in sorted order, writes the first to `out`, its index to `first_indices` and the
// set's size to `counts`; the number of sets goes to `*out_count`. inverse[i] is the set of item i. The items need not
// be sorted, and are only read. All outputs but the count may be corank::discard.
template <class It, class Out, class Firsts, class Inverse, class Counts, class Count, class Compare = less>
void unique(const execution& where, It first, It last, Out out, Firsts first_indices, Inverse inverse, Counts counts,
            Count out_count, Compare compare = {}) {
  constexpr bool indexed = !std::is_same_v<Firsts, discard_t> || !std::is_same_v<Inverse, discard_t>;
  detail::call call("unique", where);
  const auto count = call.checked_length("the range", first, last);
  call.require_array("the output", out, count);
  call.require_array("the output of first indices", first_indices, count);
  call.require_array("the inverse", inverse, count);
  call.require_array("the output of counts", counts, count);
  call.require_array("the output's count", out_count, 1);
  call.require_holds<Firsts>("the output of first indices", detail::max(count - 1, 0));
  call.require_holds<Inverse>("the inverse", detail::max(count - 1, 0));
  call.require_holds<Counts>("the output of counts", count);
  call.require_holds<Count>("the output's count", count);
  detail::unique_finder<It, Compare, indexed> finder(call, count);
  if (!call.begin()) return;
  finder.count(call, first, compare, out_count);
  finder.write(call, compare,
               detail::unique_outputs<Out, Firsts, Inverse, Counts>{out, first_indices, inverse, counts});
}

}  // namespace corank
