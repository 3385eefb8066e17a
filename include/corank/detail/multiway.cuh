// One pass over memory that merges up to 16 sorted runs at a time.
#pragma once

#include "../block/copy.cuh"
#include "../block/merge.cuh"
#include "../block/scan.cuh"
#include "../functional.cuh"
#include "call.cuh"
#include "shape.cuh"
#include "splitters.cuh"

namespace corank::detail {

// A block's share of up to 16 runs, merged in shared memory by rounds of pairs. The first warp alone keeps the books:
// lane w finds where the share begins in run w, and lane 16 + w where it ends.
template <class T>
class multiway_tile {
  using shape = multiway_shape<T>;
  static_assert(2 * max_ways == warp_size);

 public:
  // Merges share `share` of the group, which begins at splitter `from` unless it is the first.
  template <class Runs, class Out, class Compare>
  __device__ void merge(const Runs& runs, share_layout layout, int group, int share, bool is_last, const splitter* from,
                        Out out, T* samples, Compare& compare) {
    open_cut<T> cut;
    if (warp_index() == 0) {
      if (lane_way() < runs.ways && finds_end() && is_last) {
        cut.known = runs.run(group, lane_way()).count;
      } else if (lane_way() < runs.ways && (finds_end() || share > 0)) {
        cut.open_at(from[finds_end() ? 1 : 0], runs, group, lane_way());
      }
      plan_windows(cut, runs.run(group, min(lane_way(), runs.ways - 1)));
    }
    __syncthreads();
    if (windows_fit()) start_load_windows(runs, group);
    block::finish_loads();
    if (warp_index() == 0) {
      close_cuts(cut, runs.run(group, min(lane_way(), runs.ways - 1)), compare);
      if (lane_index() == 0) limit_ranks(runs.ways, layout, share, is_last);
    }
    __syncthreads();
    if (!in_order_) return copy_unmerged(runs, group, first_rank_, last_rank_, out);

    const count_t position = runs.first_item(group) + first_rank_;
    T* const merged = block::aligned_like(items_.data(), out + position);
    merge_rounds(runs.ways, merged, compare);
    block::store<shape::threads>(merged, ranks_[max_ways], out + position);
    if (samples != nullptr) detail::store_samples<shape::threads>(merged, ranks_[max_ways], position, samples);
  }

 private:
  static constexpr int window_capacity = shape::capacity + shape::stride;

  // All of a run that may belong to the share. It is loaded before the cuts are known.
  struct window {
    count_t first;  // In the run.
    int place;      // In shared memory.
    int count;
    int end;  // Among the items of all windows.
  };

  __device__ static int lane_way() { return lane_index() % max_ways; }
  __device__ static bool finds_end() { return lane_index() >= max_ways; }
  __device__ bool windows_fit() const { return windows_[max_ways - 1].end <= window_capacity; }

  // Keeps a length that only unsorted input gives from overflowing a sum.
  __device__ static int narrowed(count_t length) {
    return length < 0 || length > window_capacity ? window_capacity + 1 : static_cast<int>(length);
  }

  template <class It>
  __device__ void plan_windows(const open_cut<T>& cut, const global_run<It>& run) {
    const count_t known = warp::shuffle(cut.known, lane_index() + max_ways) - cut.known;
    const int open = max(cut.open, warp::shuffle(cut.open, lane_index() + max_ways));
    const int count = narrowed(known < 0 ? known : min(known + open, run.count - cut.known));
    const int end = warp::inclusive_scan(count, max_ways, plus{});
    if (finds_end()) return;
    T* const room = items_.data() + min(end - count, window_capacity) + lane_way() * block::alignment_slack<T>;
    const auto place = static_cast<int>(block::aligned_like(room, run.first + cut.known) - items_.data());
    windows_[lane_way()] = {cut.known, place, count, end};
  }

  // Warps take equal parts of all the windows' items, since one run may hold the whole share.
  template <class Runs>
  __device__ void start_load_windows(const Runs& runs, int group) {
    const int part = round_up(ceil_div(windows_[max_ways - 1].end, shape::threads / warp_size), warp_size);
    const int begin = windows_[lane_way()].end - windows_[lane_way()].count;
    const int skipped = max(warp_index() * part - begin, 0);
    const int taken = min((warp_index() + 1) * part - begin, windows_[lane_way()].count) - skipped;
#pragma unroll 1
    for (unsigned ways = __ballot_sync(all_lanes, taken > 0 && !finds_end()); ways != 0; ways &= ways - 1) {
      const int way = __ffs(ways) - 1;
      const int offset = warp::shuffle(skipped, way);
      block::start_load<warp_size>(runs.run(group, way).first + (windows_[way].first + offset),
                                   warp::shuffle(taken, way), items_.data() + (windows_[way].place + offset));
    }
  }

  template <class It, class Compare>
  __device__ void close_cuts(const open_cut<T>& cut, const global_run<It>& run, Compare& compare) {
    const window& own = windows_[lane_way()];
    const bool loaded = windows_fit();
    const count_t place =
        cut.known + (loaded ? cut.preceding(items_.data() + (own.place + (cut.known - own.first)), compare)
                            : cut.preceding(run.first + cut.known, compare));
    const int end =
        warp::inclusive_scan(narrowed(warp::shuffle(place, lane_index() + max_ways) - place), max_ways, plus{});
    count_t rank = place;
#pragma unroll
    for (int distance = 1; distance < max_ways; distance *= 2) rank += warp::shuffle(rank, lane_index() ^ distance);
    const count_t last_rank = warp::shuffle(rank, max_ways);
    const int total = warp::shuffle(end, max_ways - 1);
    if (!finds_end()) {
      starts_[lane_way()] = own.place + static_cast<int>(place - own.first);
      ranks_[lane_way() + 1] = end;
    }
    if (lane_index() == 0) {
      ranks_[0] = 0;
      first_rank_ = rank;
      last_rank_ = last_rank;
      in_order_ = loaded && total <= shape::capacity;
    }
  }

  // Sorted input puts each share's start within these limits, which keep shares from overlapping in any case.
  __device__ void limit_ranks(int ways, share_layout layout, int share, bool is_last) {
    const auto limit = [&](count_t& rank, count_t index) {
      const count_t least = index * layout.samples_per_share * shape::stride;
      const count_t limited = clamp(rank, least, least + (ways - 1) * (shape::stride - 1));
      if (limited != rank) in_order_ = false;
      rank = limited;
    };
    limit(first_rank_, share);
    if (!is_last) limit(last_rank_, share + 1);
  }

  // In each round, pair p gets the threads from p + (its first rank) / items on, which are always enough.
  template <class Compare>
  __device__ void merge_rounds(int ways, T* merged, Compare& compare) {
    int width = 1;
#pragma unroll 1
    do {
      int pair = 0;
#pragma unroll
      for (int step = max_ways / 4; step > 0; step /= 2) {
        const int next = pair + step;
        if (2 * width * next < ways && ranks_[2 * width * next] < (thread_index() - next + 1) * shape::items)
          pair = next;
      }
      const int way = 2 * width * pair;
      const int begin = ranks_[way];
      const int middle = ranks_[way + width];
      const int end = ranks_[way + 2 * width];
      const int rank = (thread_index() - pair - begin / shape::items) * shape::items;
      const block::run<T> a{width == 1 ? items_.data() + starts_[way] : merged + begin, middle - begin};
      const block::run<T> b{width == 1 ? items_.data() + starts_[way + 1] : merged + middle, end - middle};

      const int left = end - begin - rank;
      block::registers<opaque_t<T>, shape::items> own;
      if (left > 0) block::merge_to_registers(a.opaque(), b.opaque(), rank, compare_opaque<T, Compare>{compare}, own);
      __syncthreads();
      if (left > 0) block::spill(own, left, detail::opaque(merged) + (begin + rank));
      __syncthreads();
      width *= 2;
    } while (width < ways);
  }

  // Cuts that cross or overflow mean that the input was not in order. The output still gets real items, since a later
  // pass will show them to the comparator.
  template <class Runs, class Out>
  __device__ static void copy_unmerged(const Runs& runs, int group, count_t first, count_t last, Out out) {
    count_t run_rank = 0;
    for (int way = 0; way < runs.ways; ++way) {
      const auto run = runs.run(group, way);
      for (count_t i = max(first, run_rank) + thread_index(); i < min(last, run_rank + run.count);
           i += shape::threads) {
        out[runs.first_item(group) + i] = detail::read(run.first, i - run_rank);
      }
      run_rank += run.count;
    }
  }

  block::shared_array<T, window_capacity + max_ways * block::alignment_slack<T> + shape::items> items_;
  window windows_[max_ways];
  int starts_[max_ways];     // Of each run's part of the share, in shared memory.
  int ranks_[max_ways + 1];  // The sums of those parts' lengths.
  count_t first_rank_;
  count_t last_rank_;
  bool in_order_;
};

template <class T, class Runs, class Out, class Compare>
__global__ void __launch_bounds__(multiway_shape<T>::threads, resident_blocks<multiway_shape<T>>())
    multiway_kernel(const __grid_constant__ Runs runs, share_layout layout, const splitter* splitters, Out out,
                    T* next_samples, Compare compare) {
  __shared__ multiway_tile<T> tile;
  await_previous_kernel();
  const int group = static_cast<int>(blockIdx.x / layout.shares_per_group);
  const int share = static_cast<int>(blockIdx.x % layout.shares_per_group);
  const int last_share = (runs.first_sample(group, runs.ways) - runs.first_sample(group, 0)) / layout.samples_per_share;
  if (share > last_share) return;
  tile.merge(runs, layout, group, share, share == last_share, splitters + blockIdx.x, out, next_samples, compare);
}

template <class T, class Runs>
share_layout layout_for(const Runs& runs) {
  const int samples_per_share = multiway_shape<T>::samples_per_share(runs.ways);
  return {samples_per_share, runs.samples_per_group() / samples_per_share + 1};
}

// Merges each group of `runs`, whose samples are in `samples`. If asked, leaves the output's own samples there.
template <class T, class Runs, class Out, class Compare>
void merge_groups(call& call, const Runs& runs, T* samples, bool sample_output, splitter* splitters, Out out,
                  Compare compare) {
  const share_layout layout = detail::layout_for<T>(runs);
  call.launch<find_splitters_kernel<T, Runs, Compare>>(ceil_div(runs.samples, splitter_threads), splitter_threads, runs,
                                                       layout, samples, splitters, compare);
  call.launch<multiway_kernel<T, Runs, Out, Compare>>(count_t{runs.groups} * layout.shares_per_group,
                                                      multiway_shape<T>::threads, runs, layout, splitters, out,
                                                      sample_output ? samples : nullptr, compare);
}

// How many ways the next pass should merge, so that `runs` become one in the fewest passes, all about as wide.
inline int ways_for(count_t runs) {
  const int levels = max(ceil_log2(runs), 1);
  return static_cast<int>(min(count_t{1} << ceil_div(levels, ceil_div(levels, ceil_log2(max_ways))), runs));
}

}  // namespace corank::detail
