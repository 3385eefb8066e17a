// Finds the code that has a given rank in each row, and splits the rows at it without changing the order on either
// side.
//
// Each pass counts a row's candidates in 2048 ranges of codes, and keeps the range that holds the rank. The first also
// notes each tile's least code, so that a search for a low rank reads little after it.
#pragma once

#include "../call.cuh"
#include "plan.cuh"
#include "tile_sort.cuh"

namespace corank::detail {

inline constexpr int select_bits = 11;
inline constexpr int select_bins = 1 << select_bits;

// A tile is what a warp loads at once.
inline constexpr int select_rows = 16;
inline constexpr int select_tile = select_rows * warp_size;

template <class Code>
struct selection {
  code_range<Code> candidates;  // One code in the end.
  count_t rank;                 // Among the candidates, by code and then by index.
  count_t count;                // Of the candidates.
  code_range<Code> seen;        // Of the candidates that a pass has met so far.
  unsigned arrived;
};

struct side_counts {
  __device__ side_counts operator+(const side_counts& other) const { return {less + other.less, equal + other.equal}; }

  count_t less;
  count_t equal;
};

// Each row is shared among `pieces` blocks, and each of those among its warps.
template <class Order>
struct select_view {
  using code = typename Order::code;

  __device__ count_t row() const { return blockIdx.x / pieces; }
  __device__ int piece() const { return static_cast<int>(blockIdx.x % pieces); }

  // Calls visit(tile, keys, count) for the warp's tiles in order, but not for those whose codes all exceed `bound`.
  // A lane has every 32nd key.
  template <class Visit>
  __device__ __forceinline__ void each_tile(code bound, Visit visit) const {
    const count_t own_warp = piece() * number_warps + warp_index();
    const count_t last = tiles * (own_warp + 1) / (pieces * number_warps);
#pragma unroll 1
    for (count_t first = tiles * own_warp / (pieces * number_warps); first < last; first += warp_size) {
      const count_t own = first + lane_index();
      unsigned wanted =
          __ballot_sync(all_lanes, own < last && (bound == Order::last || least[row() * tiles + own] <= bound));
#pragma unroll 1
      for (; wanted != 0; wanted &= wanted - 1) {
        const count_t tile = first + __ffs(static_cast<int>(wanted)) - 1;
        const auto count = static_cast<int>(min(all.length - tile * select_tile, select_tile));
        const typename Order::bits* const from = keys + (row() * all.length + tile * select_tile);
        typename Order::bits loaded[select_rows];
        if (count == select_tile) {
#pragma unroll
          for (int i = 0; i < select_rows; ++i) loaded[i] = from[i * warp_size + lane_index()];
        } else {
#pragma unroll
          for (int i = 0; i < select_rows; ++i) loaded[i] = from[min(i * warp_size + lane_index(), count - 1)];
        }
        visit(tile, loaded, count);
      }
    }
  }

  const typename Order::bits* keys;
  equal_rows all;
  count_t tiles;  // Of one row.
  int pieces;
  Order order;
  code* least;                  // For each tile.
  selection<code>* selections;  // For each row.
  unsigned long long* bins;     // For each row, if it has several pieces.
  side_counts* sides;           // For each piece, its warps' and then their sum.
};

template <class Code>
__device__ void widen_atomically(code_range<Code>* range, code_range<Code> by) {
  using word = std::conditional_t<sizeof(Code) == 8, unsigned long long, unsigned>;
  atomicMin(reinterpret_cast<word*>(&range->low), by.low);
  atomicMax(reinterpret_cast<word*>(&range->high), by.high);
}

template <class Order>
__global__ void start_selections_kernel(select_view<Order> view, count_t rank) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  if (index < view.all.rows) view.selections[index] = {{0, Order::last}, rank, view.all.length, {Order::last, 0}, 0};
  if (view.pieces > 1 && index < view.all.rows * select_bins) view.bins[index] = 0;
}

// A row of one piece makes all its passes in one launch. Otherwise the last block to arrive ends the pass.
template <class Order>
__global__ void __launch_bounds__(number_threads, 4) select_kernel(select_view<Order> view, bool is_first) {
  using code = typename Order::code;
  constexpr int own_bins = select_bins / number_threads;
  __shared__ unsigned counts[select_bins];
  await_previous_kernel();
  selection<code>& state = view.selections[view.row()];
#pragma unroll 1
  for (;; is_first = false) {
    const code_range<code> range = state.candidates;
    const count_t rank = state.rank;
    if (range.low == range.high) return;
    const int shift = max(detail::bit_width(range.high - range.low) - select_bits, 0);
    for (int bin = thread_index(); bin < select_bins; bin += number_threads) counts[bin] = 0;
    __syncthreads();
    code_range<code> seen{Order::last, 0};
    view.each_tile(range.high, [&](count_t tile, const auto& keys, int count) {
      code_range<code> own{Order::last, 0};
#pragma unroll
      for (int i = 0; i < select_rows; ++i) {
        const code found = view.order(keys[i]);
        if (found - range.low > range.high - range.low || i * warp_size + lane_index() >= count) continue;
        atomicAdd(&counts[(found - range.low) >> shift], 1);
        own = {min(own.low, found), max(own.high, found)};
      }
      seen = {min(seen.low, own.low), max(seen.high, own.high)};
      if (!is_first) return;
      const code least = detail::warp_minimum(own.low);
      if (lane_index() == 0) view.least[view.row() * view.tiles + tile] = least;
    });
    seen = detail::block_range(seen);

    unsigned long long* const bins = view.bins + view.row() * select_bins;
    if (view.pieces > 1) {
      for (int bin = thread_index(); bin < select_bins; bin += number_threads) {
        if (counts[bin] != 0) atomicAdd(bins + bin, counts[bin]);
      }
      if (thread_index() == 0) detail::widen_atomically(&state.seen, seen);
      __threadfence();
      __syncthreads();
      bool is_last = false;
      if (thread_index() == 0) {
        __threadfence();
        is_last = atomicInc(&state.arrived, view.pieces - 1) + 1 == static_cast<unsigned>(view.pieces);
        __threadfence();
      }
      if (__syncthreads_or(is_last) == 0) return;
      seen = {__ldcg(&state.seen.low), __ldcg(&state.seen.high)};
    }
    count_t own[own_bins];
    count_t sum = 0;
#pragma unroll
    for (int i = 0; i < own_bins; ++i) {
      const int bin = thread_index() * own_bins + i;
      sum += own[i] = view.pieces > 1 ? static_cast<count_t>(atomicExch(bins + bin, 0)) : counts[bin];
    }
    const count_t earlier = block::scan<number_threads>(sum, number_threads, plus{}).before;
    count_t left = rank - (thread_index() == 0 ? 0 : earlier);
#pragma unroll
    for (int i = 0; i < own_bins; ++i) {
      if (left >= 0 && left < own[i]) {
        const code low = range.low + (static_cast<code>(thread_index() * own_bins + i) << shift);
        const code high = low + min<code>(seen.high - low, (code{1} << shift) - 1);
        state = {{max(low, seen.low), high}, left, own[i], {Order::last, 0}, 0};
      }
      left -= own[i];
    }
    if (view.pieces > 1) return;
    __syncthreads();
  }
}

template <class Order>
__global__ void __launch_bounds__(number_threads, 4) count_sides_kernel(select_view<Order> view) {
  __shared__ side_counts of_warps[number_warps];
  await_previous_kernel();
  const auto pivot = view.selections[view.row()].candidates.low;
  side_counts own{0, 0};
  view.each_tile(pivot, [&](count_t, const auto& keys, int count) {
    unsigned both = 0;
#pragma unroll
    for (int i = 0; i < select_rows; ++i) {
      const auto found = view.order(keys[i]);
      if (i * warp_size + lane_index() < count) both += found < pivot ? 1 : found == pivot ? 0x10000 : 0;
    }
    both = warp_sum(both);
    own = own + side_counts{both & 0xffff, both >> 16};
  });
  side_counts* const sides = view.sides + count_t{blockIdx.x} * (number_warps + 1);
  if (lane_index() == 0) sides[warp_index()] = of_warps[warp_index()] = own;
  __syncthreads();
  if (thread_index() > 0) return;
  for (int other = 1; other < number_warps; ++other) own = own + of_warps[other];
  sides[number_warps] = own;
}

// The items up to the selected rank keep their order, but for that one, which follows them. Each goes to its place in
// a row of `out_length`, with its index if there is an array for those. So do the later items, if the rows are whole.
template <class Order>
__global__ void __launch_bounds__(number_threads, 4)
    split_rows_kernel(select_view<Order> view, count_t rank, arrays<typename Order::bits, std::uint32_t> out,
                      count_t out_length) {
  await_previous_kernel();
  const auto pivot = view.selections[view.row()].candidates.low;
  const count_t earlier_ties = view.selections[view.row()].rank;
  const side_counts* const sides = view.sides + view.row() * view.pieces * (number_warps + 1);
  side_counts passed{0, 0};
  for (int piece = thread_index(); piece < view.piece(); piece += number_threads) {
    passed = passed + sides[piece * (number_warps + 1) + number_warps];
  }
  passed = block::scan<number_threads>(passed, number_threads, plus{}).total;
  for (int other = 0; other < warp_index(); ++other) passed = passed + sides[view.piece() * (number_warps + 1) + other];

  const bool whole = out_length == view.all.length;
  const unsigned earlier_lanes = (1u << lane_index()) - 1;
  view.each_tile(whole ? Order::last : pivot, [&](count_t tile, const auto& keys, int count) {
#pragma unroll
    for (int i = 0; i < select_rows; ++i) {
      const bool exists = i * warp_size + lane_index() < count;
      const auto found = view.order(keys[i]);
      const unsigned less = __ballot_sync(all_lanes, exists && found < pivot);
      const unsigned equal = __ballot_sync(all_lanes, exists && found == pivot);
      if (!whole && (less | equal) == 0) continue;
      const count_t index = tile * select_tile + i * warp_size + lane_index();
      const count_t ties = passed.equal + __popc(equal & earlier_lanes);
      const count_t before = passed.less + __popc(less & earlier_lanes) + min(ties, earlier_ties);
      count_t place = rank + 1 + index - before - (ties > earlier_ties ? 1 : 0);
      if (found < pivot || (found == pivot && ties < earlier_ties)) place = before;
      if (found == pivot && ties == earlier_ties) place = rank;
      if (exists && place < out_length) {
        out.keys[view.row() * out_length + place] = keys[i];
        if (out.values != nullptr) out.values[view.row() * out_length + place] = static_cast<std::uint32_t>(index);
      }
      passed = passed + side_counts{__popc(less), __popc(equal)};
    }
  });
}

template <class Order>
class selector {
  using code = typename Order::code;

 public:
  // A shorter row is quicker sorted.
  static constexpr count_t least_length = 2048;

  selector(call& call, equal_rows rows)
      : rows_(rows),
        tiles_(ceil_div(rows.length, select_tile)),
        pieces_(pieces_for(call, rows.rows, tiles_)),
        least_(call.reserve<code>(rows.rows * tiles_)),
        selections_(call.reserve<selection<code>>(rows.rows)),
        bins_(call.reserve<unsigned long long>(pieces_ > 1 ? rows.rows * select_bins : 0)),
        sides_(call.reserve<side_counts>(rows.rows * pieces_ * (number_warps + 1))) {}

  select_view<Order> select(call& call, const typename Order::bits* keys, count_t rank, Order order) const {
    const select_view<Order> view{keys,        rows_,       tiles_, pieces_, order, call[least_], call[selections_],
                                  call[bins_], call[sides_]};
    call.launch_each<start_selections_kernel<Order>>(rows_.rows * (pieces_ > 1 ? select_bins : 1), view, rank);
    const int launches = pieces_ > 1 ? ceil_div(8 * int{sizeof(*keys)}, select_bits) : 1;
    for (int pass = 0; pass < launches; ++pass)
      call.launch<select_kernel<Order>>(blocks(), number_threads, view, pass == 0);
    return view;
  }

  void split(call& call, const typename Order::bits* keys, count_t rank, Order order,
             arrays<typename Order::bits, std::uint32_t> out, count_t out_length) const {
    const select_view<Order> view = select(call, keys, rank, order);
    call.launch<count_sides_kernel<Order>>(blocks(), number_threads, view);
    call.launch<split_rows_kernel<Order>>(blocks(), number_threads, view, rank, out, out_length);
  }

  count_t blocks() const { return rows_.rows * pieces_; }

 private:
  static int pieces_for(const call& call, count_t rows, count_t tiles) {
    constexpr count_t blocks_at_once = 4;
    const count_t to_fill = call.multiprocessors() * blocks_at_once / max(rows, 1);
    return static_cast<int>(max(min(to_fill, tiles / number_warps), ceil_div(tiles, 1 << 22) + (tiles == 0 ? 1 : 0)));
  }

  equal_rows rows_;
  count_t tiles_;
  int pieces_;
  scratch_array<code> least_;
  scratch_array<selection<code>> selections_;
  scratch_array<unsigned long long> bins_;
  scratch_array<side_counts> sides_;
};

}  // namespace corank::detail
