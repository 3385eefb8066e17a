// A loop over the items of ragged segments in which every block has the same amount of work.
#pragma once

#include "block/storage.cuh"
#include "detail/call.cuh"
#include "detail/segments.cuh"
#include "detail/shape.cuh"
#include "detail/shares.cuh"
#include "execution.cuh"
#include "functional.cuh"

namespace corank {
namespace detail {

using for_each_shape = shape<256, 16, 6>;

template <class Offsets>
using segment_shares = merge_shares<for_each_shape, segment_offsets<Offsets>, item_indices, less>;

template <class Offsets, class Function>
__global__ void __launch_bounds__(for_each_shape::threads)
    for_each_in_segments_kernel(segment_shares<Offsets> shares, Function function) {
  constexpr int threads = for_each_shape::threads;
  __shared__ int boundaries[for_each_shape::tile + block::window_slack<segment_shares<Offsets>::grain>];
  const share own = shares.of_block();
  const block::window& part = own.window;
  const segment_offsets<Offsets>& offsets = shares.a;
  for (int n = thread_index(); n < part.a_count; n += threads) {
    boundaries[n] = static_cast<int>(clamp(offsets[part.a_first + n] - part.b_first, 0, part.b_count));
  }
  __syncthreads();

  const split<int> from = corank::co_rank(part.skip, boundaries, part.a_count, item_indices{}, part.b_count);
  const split<int> to = corank::co_rank(part.skip + own.count, boundaries, part.a_count, item_indices{}, part.b_count);
  int passed = from.a;
  for (int item = from.b + thread_index(); item < to.b; item += threads) {
    passed = detail::partition_point(passed, to.a, [&](int n) { return boundaries[n] <= item; });
    const count_t segment = part.a_first + passed - 1;
    const count_t index = part.b_first + item;
    if (segment >= 0 && segment < offsets.count - 1) function(index, segment, index - offsets[segment]);
  }
}

}  // namespace detail

// Calls `function(index, segment, rank)` on the device, with three std::int64_t, once for each index below
// `index_limit` that lies in a segment [offsets[k], offsets[k + 1]); `rank` counts from the segment's start.
// Neighbouring threads get neighbouring indices. The limit may exceed the last offset, which the host need not know.
template <class Offsets, class Function>
void for_each_in_segments(const execution& where, Offsets offsets_first, Offsets offsets_last, std::int64_t index_limit,
                          Function function) {
  detail::call call("for_each_in_segments", where);
  const detail::segment_offsets<Offsets> offsets{offsets_first, call.checked_segments(offsets_first, offsets_last) + 1,
                                                 call.checked_count("the limit of indices", index_limit)};
  detail::run_on_shares<detail::for_each_in_segments_kernel<Offsets, Function>, detail::for_each_shape>(
      call, offsets, offsets.count, detail::item_indices{}, index_limit, less{}, function);
}

}  // namespace corank
