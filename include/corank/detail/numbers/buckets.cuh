// What becomes of segments and buckets: the next level's segments, or jobs for the last kernel.
#pragma once

#include "../call.cuh"
#include "../segments.cuh"
#include "plan.cuh"

namespace corank::detail {

// One vote for each of a warp's worth of blocks, so that none needs clearing first.
inline constexpr int order_votes = warp_size;

template <class Offsets>
__global__ void check_offsets_kernel(segment_offsets<Offsets> offsets, int* votes, number_counters* counters) {
  await_previous_kernel();
  if (grid_thread_index() == 0) *counters = {};
  bool descends = false;
  for (count_t n = grid_thread_index() + 1; n < offsets.count; n += count_t{gridDim.x} * blockDim.x) {
    descends |= offsets[n] < offsets[n - 1];
  }
  const int vote = __syncthreads_or(descends);
  if (thread_index() == 0) votes[blockIdx.x] = vote;
}

// Lists the caller's segments that no block can hold. Offsets out of order would overfill the lists, and list nothing.
template <class Code, class Offsets>
__global__ void list_roots_kernel(segment_offsets<Offsets> offsets, const int* votes, number_level<Code> level,
                                  number_counters* counters, number_sizes sizes) {
  await_previous_kernel();
  const count_t index = grid_thread_index();
  if (__any_sync(all_lanes, votes[lane_index()]) != 0 || index + 1 >= offsets.count) return;
  const item_range range{offsets[index], offsets[index + 1] - offsets[index]};
  if (range.count <= sizes.capacity) return;
  const level_count before{
      atomicAdd(&counters->levels[0].packed, level_count::of(1, ceil_div(range.count, sizes.tile)))};
  level.segments[before.segments()] = detail::root_segment<Code>(range, before.tiles(), sizes);
}

struct finish_lists {
  finish_job* jobs;
  item_range* overflows;
  int most_pieces;  // Of one bucket. Each must find its own start in the column.
};

// Reserves `wanted` for each thread from a counter, and returns the thread's first.
template <class Count>
__device__ Count reserve_in_block(Count* reserved, Count wanted) {
  __shared__ Count first;
  const auto scanned = block::scan<most_digits>(wanted, most_digits, plus{});
  if (thread_index() == 0) first = atomicAdd(reserved, scanned.total);
  __syncthreads();
  return first + (thread_index() == 0 ? 0 : scanned.before);
}

// A block for each segment, and a thread for each of its buckets.
template <class Code>
__global__ void __launch_bounds__(most_digits)
    list_buckets_kernel(number_level<Code> level, number_level<Code> next, finish_lists lists,
                        number_counters* counters, number_sizes sizes) {
  __shared__ count_t begins[most_digits + 1];
  await_previous_kernel();
  const auto index = static_cast<int>(blockIdx.x);
  if (index >= counters->levels[level.depth].segments()) return;
  const number_segment<Code> segment = level.segments[index];
  if (segment.count == 0) return;
  const count_t first_bucket = level.first_bucket(index, segment);
  const int bucket = thread_index();
  const bool exists = bucket < segment.ways;
  if (exists) begins[bucket + 1] = static_cast<count_t>(level.begins[first_bucket + bucket + 1]);
  if (bucket == 0) begins[0] = 0;
  __syncthreads();
  const auto items_in = [&](int first, int width) { return begins[min(first + width, segment.ways)] - begins[first]; };
  count_t count = exists ? items_in(bucket, 1) : 0;
  const count_t begin = exists ? segment.begin + begins[bucket] : 0;

  if (segment.levels > 1) {
    const auto tiles = static_cast<int>(ceil_div(count, sizes.tile));
    const level_count before{
        detail::reserve_in_block(&counters->levels[next.depth].packed, level_count::of(exists ? 1 : 0, tiles))};
    if (!exists) return;
    next.segments[before.segments()] = {begin,
                                        count,
                                        level.column_of(segment, bucket, 1),
                                        before.tiles(),
                                        tiles,
                                        before.segments() - bucket,
                                        segment.ways,
                                        segment.levels - 1,
                                        0,
                                        false,
                                        {}};
    return;
  }

  // A job takes the largest aligned group of buckets that fits.
  int width = 1;
  while (exists && width < segment.ways && items_in(bucket & -(2 * width), 2 * width) <= sizes.tile) width *= 2;
  count = exists && bucket % width == 0 ? items_in(bucket, width) : 0;
  const column source = level.column_of(segment, bucket, min(width, segment.ways - bucket));

  bool overflows = count > sizes.capacity;
  if (overflows && segment.by_splitters && bucket < segment.ways - 1) {
    const Code* const tree = level.splitters + first_bucket;
    overflows = tree[segment.node_of(bucket)] != (bucket == 0 ? 0 : tree[segment.node_of(bucket - 1)] + 1);
  }
  if (overflows) lists.overflows[atomicAdd(&counters->overflows, 1)] = {begin, count};

  const count_t piece = max(ceil_div(ceil_div(count, sizes.capacity), lists.most_pieces), 1) * sizes.capacity;
  finish_job* job =
      lists.jobs + detail::reserve_in_block(&counters->jobs, static_cast<unsigned>(ceil_div(count, piece)));
#pragma unroll 1
  for (count_t skip = 0; skip < count; skip += piece) {
    *job++ = {source, skip, begin + skip, min(count - skip, piece), overflows};
  }
}

}  // namespace corank::detail
