// Union, intersection and differences of sorted ranges, with the standard library's treatment of repeated items.
#pragma once

#include "block/merge.cuh"
#include "block/scan.cuh"
#include "detail/call.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "detail/tile_prefix.cuh"
#include "discard.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

template <class Key>
using set_shape = std::conditional_t<sizeof(Key) <= 4, shape<256, 31, 5>, merging_shape<sizeof(Key), 31>>;

// The n-th of some equivalent items in `a` pairs with the n-th in `b`. An operation says which items it keeps; of a
// pair, that from `a`.
template <bool OnlyInA, bool Paired, bool OnlyInB>
struct set_operation {
  __device__ static bool keeps(bool only_in_a, bool only_in_b) {
    return only_in_a ? OnlyInA : only_in_b ? OnlyInB : Paired;
  }

  static count_t most_kept(count_t a_count, count_t b_count) {
    if (OnlyInB) return a_count + b_count;
    return OnlyInA ? a_count : min(a_count, b_count);
  }
};

// For how many of the first `limit` indices `holds` does. Repeats are mostly few, or else fill a whole tile.
template <class Index, class Predicate>
__device__ Index count_repeats(Index limit, Predicate holds) {
  if (limit == 0 || !holds(0)) return 0;
  if (limit == 1 || !holds(1)) return 1;
  return holds(limit - 1) ? limit : detail::gallop(Index{2}, limit - 1, holds);
}

// Moves a cut of the merge so that it parts no pair. The rank stays, or falls by one if a pair would straddle it.
template <class Index, class A, class B, class Compare>
__device__ split<Index> balance(split<Index> cut, A a, B b, exactly<Index> b_count, Compare compare) {
  // The merge takes a's equivalent items first, so only b's next item can lack a partner that lies before the cut.
  if (cut.a == 0 || cut.b == b_count) return cut;
  const auto key = detail::read(b, cut.b);
  const Index from_a =
      detail::count_repeats(cut.a, [&](Index i) { return !compare(detail::read(a, cut.a - 1 - i), key); });
  if (from_a == 0) return cut;
  const Index from_b =
      detail::count_repeats(min(cut.b, from_a), [&](Index i) { return !compare(detail::read(b, cut.b - 1 - i), key); });
  const Index surplus = from_a - from_b;
  const Index wanted = (surplus + 1) / 2;
  const Index partners = detail::count_repeats(min(wanted, b_count - cut.b),
                                               [&](Index i) { return !compare(key, detail::read(b, cut.b + i)); });
  return {cut.a - partners, cut.b + min(partners, surplus / 2)};
}

// A share can grow by one item in balancing, and must still fit a tile.
template <class Shape>
inline constexpr int set_share = Shape::tile - 1;

template <class Shape, class A, class B, class Compare>
__global__ void balance_shares_kernel(A a, count_t a_count, B b, count_t b_count, Compare compare, split<count_t>* cuts,
                                      tile_prefix<count_t> prefix) {
  await_previous_kernel();
  prefix.clear();
  const count_t tile = grid_thread_index();
  if (tile > prefix.tiles) return;
  const count_t rank = min(tile * set_share<Shape>, a_count + b_count);
  const count_t from_a = detail::bracket_tile_rank(rank, set_share<Shape>, 1, a, a_count, b, b_count, compare).low;
  cuts[tile] = detail::balance(split<count_t>{from_a, rank - from_a}, a, b, b_count, compare);
}

// Takes the steps, each an item or a pair, that end within (rank, end]. Bit i of the result says whether taken[i] is
// kept.
template <class Operation, int Items, class T, class Compare>
__device__ __forceinline__ unsigned take_steps(block::run<T> a, block::run<T> b, int rank, int end, Compare compare,
                                               block::registers<T, Items>& taken) {
  static_assert(Items <= 32);
  const split<int> cut = detail::balance(corank::co_rank(rank, a.first, a.count, b.first, b.count, compare), a.first,
                                         b.first, b.count, compare);
  run_reader<T> from_a(a.first, a.count, cut.a);
  run_reader<T> from_b(b.first, b.count, cut.b);
  int left = end - cut.a - cut.b;
  unsigned kept = 0;
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    const bool both = from_a.has_item() & from_b.has_item();
    const bool only_in_a = !from_b.has_item() | (both && compare(from_a.item(), from_b.item()));
    const bool only_in_b = detail::takes_second(from_a, from_b, compare);
    taken[i] = only_in_b ? T(from_b.item()) : T(from_a.item());
    if (!only_in_a && !only_in_b) --left;
    if (i < left && Operation::keeps(only_in_a, only_in_b)) kept |= 1u << i;
    from_a.advance_if(!only_in_b);
    from_b.advance_if(!only_in_a);
  }
  return kept;
}

template <class Shape, class Operation, class A, class B, class Out, class Count, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    set_operation_kernel(A a, B b, Out out, count_t most_kept, Count out_count, Compare compare,
                         const split<count_t>* cuts, tile_prefix<count_t> prefix, int tiles_ahead) {
  using key = common_value_t<A, B>;
  constexpr bool writes = !std::is_same_v<Out, discard_t>;
  __shared__ block::shared_array<key, Shape::tile + 2 * block::alignment_slack<key> + Shape::items> storage;
  await_previous_kernel();
  const int tile = static_cast<int>(blockIdx.x);
  const split<count_t> from = cuts[tile];
  const split<count_t> to = cuts[tile + 1];
  const int count = static_cast<int>(to.a + to.b - from.a - from.b);
  const block::window part = block::window_between(from.a + from.b, count, {from.a, from.a}, {to.a, to.a});
  const auto loaded = block::start_load_window<Shape::threads>(part, a, b, storage.data());
  if (tiles_ahead < prefix.tiles - tile) {
    const split<count_t> first = cuts[tile + tiles_ahead];
    const split<count_t> last = cuts[tile + tiles_ahead + 1];
    block::prefetch<Shape::threads>(a + first.a, static_cast<int>(clamp(last.a - first.a, 0, Shape::tile)));
    block::prefetch<Shape::threads>(b + first.b, static_cast<int>(clamp(last.b - first.b, 0, Shape::tile)));
  }
  block::finish_loads();

  const int first = thread_index() * Shape::items;
  block::registers<opaque_t<key>, Shape::items> taken;
  unsigned kept = 0;
  if (first < count) {
    kept = detail::take_steps<Operation>(loaded.a.opaque(), loaded.b.opaque(), first, min(first + Shape::items, count),
                                         compare_opaque<key, Compare>{compare}, taken);
  }
  const auto places = block::scan<Shape::threads>(__popc(kept), Shape::threads, plus{});
  if constexpr (writes) {
    auto* place = detail::opaque(storage.data()) + (first == 0 ? 0 : places.before);
#pragma unroll
    for (int i = 0; i < Shape::items; ++i) {
      if ((kept >> i & 1) != 0) *place++ = taken[i];
    }
  }
  const count_t exchanged = prefix.exchange<Shape::threads>(tile, places.total, plus{});
  // Only unsorted input can exceed most_kept.
  const count_t kept_before_tile = tile == 0 ? 0 : min(exchanged, most_kept);
  if (tile == prefix.tiles - 1 && first == 0) out_count[0] = min(kept_before_tile + places.total, most_kept);
  if constexpr (writes) {
    const int stored = static_cast<int>(min(most_kept - kept_before_tile, places.total));
    block::store<Shape::threads>(storage.data(), stored, out + kept_before_tile);
  }
}

template <class Operation, class A, class B, class Out, class Count, class Compare>
void run_set_operation(const char* name, const execution& where, A a_first, A a_last, B b_first, B b_last, Out out,
                       Count out_count, Compare compare) {
  using shape = set_shape<common_value_t<A, B>>;
  using prefix_t = tile_prefix<count_t>;
  call call(name, where);
  const count_t a_count = call.checked_length("the first range", a_first, a_last);
  const count_t b_count = call.checked_length("the second range", b_first, b_last);
  const count_t most_kept = Operation::most_kept(a_count, b_count);
  // The output may be shorter than most_kept, so only its first item is known to be in use.
  call.require_apart(out, min(most_kept, 1), a_first, a_count);
  call.require_apart(out, min(most_kept, 1), b_first, b_count);
  call.require_array("the output", out, most_kept);
  call.require_array("the output's count", out_count, 1);
  call.require_holds<Count>("the output's count", most_kept);

  const int tiles = call.checked_blocks(max(ceil_div(a_count + b_count, set_share<shape>), 1));
  const auto cuts = call.reserve<split<count_t>>(tiles + count_t{1});
  const auto words = call.reserve<prefix_t::word>(prefix_t::words_for(tiles));
  if (!call.begin()) return;
  const prefix_t prefix{call[words], tiles};
  call.launch_each<balance_shares_kernel<shape, A, B, Compare>>(tiles + count_t{1}, a_first, a_count, b_first, b_count,
                                                                compare, call[cuts], prefix);
  call.launch<set_operation_kernel<shape, Operation, A, B, Out, Count, Compare>>(
      tiles, shape::threads, a_first, b_first, out, most_kept, out_count, compare, call[cuts], prefix,
      tiles_to_prefetch_ahead(call));
}

}  // namespace detail

// Each of these writes what its namesake in the standard library would to `out`, which may be corank::discard, and
// the number of items to `*out_count`, on the device.

template <class A, class B, class Out, class Count, class Compare = less>
void set_union(const execution& where, A a_first, A a_last, B b_first, B b_last, Out out, Count out_count,
               Compare compare = {}) {
  detail::run_set_operation<detail::set_operation<true, true, true>>("set_union", where, a_first, a_last, b_first,
                                                                     b_last, out, out_count, compare);
}

template <class A, class B, class Out, class Count, class Compare = less>
void set_intersection(const execution& where, A a_first, A a_last, B b_first, B b_last, Out out, Count out_count,
                      Compare compare = {}) {
  detail::run_set_operation<detail::set_operation<false, true, false>>("set_intersection", where, a_first, a_last,
                                                                       b_first, b_last, out, out_count, compare);
}

template <class A, class B, class Out, class Count, class Compare = less>
void set_difference(const execution& where, A a_first, A a_last, B b_first, B b_last, Out out, Count out_count,
                    Compare compare = {}) {
  detail::run_set_operation<detail::set_operation<true, false, false>>("set_difference", where, a_first, a_last,
                                                                       b_first, b_last, out, out_count, compare);
}

template <class A, class B, class Out, class Count, class Compare = less>
void set_symmetric_difference(const execution& where, A a_first, A a_last, B b_first, B b_last, Out out,
                              Count out_count, Compare compare = {}) {
  detail::run_set_operation<detail::set_operation<true, false, true>>("set_symmetric_difference", where, a_first,
                                                                      a_last, b_first, b_last, out, out_count, compare);
}

}  // namespace corank
