// One pass over memory that merges up to 16 sorted runs at a time.
//
// An exact co-rank among many runs takes too long to find, so shares are only nearly equal. The last of every `stride`
// items of a run is a sample. In the merged order of all samples, every so many is a splitter, at which a share ends.
// Counting a run's samples up to a splitter places the cut in that run to within a stride, which bounds a share's size;
// the block that merges the share finds the exact cuts.
#pragma once

#include "../block/copy.cuh"
#include "../block/merge.cuh"
#include "../block/scan.cuh"
#include "../functional.cuh"
#include "call.cuh"
#include "shape.cuh"

namespace corank::detail {

inline constexpr int max_ways = 16;

template <class T>
struct multiway_shape : merging_shape<sizeof(T), 43> {
  using base = merging_shape<sizeof(T), 43>;
  // Each pair of runs is merged by whole threads, and so may leave one of them partly idle.
  static constexpr int capacity = (base::threads - max_ways / 2) * base::items;
  // A longer stride means fewer samples to rank, but shares that fill less of the tile.
  static constexpr int stride = min(floor_power_of_two(capacity / (sizeof(T) <= 8 ? 48 : 32)), 128);

  static constexpr int samples_per_share(int ways) { return (capacity - (ways - 1) * (stride - 1)) / stride; }
};

struct splitter {
  int samples_up_to[max_ways];  // In each run, the splitter itself included.
  int run;
};

template <class It>
struct global_run {
  It first;
  count_t count;
};

// Runs of one length, side by side in one range, merged in groups of `ways`. The length is a multiple of the stride.
template <class It>
struct regular_runs {
  __device__ global_run<It> run(int group, int way) const {
    const count_t first = min((count_t{group} * ways + way) * length, count);
    return {items + first, min(length, count - first)};
  }

  __device__ int first_sample(int group, int way) const {
    return static_cast<int>(min((count_t{group} * ways + way) * samples_per_run, samples));
  }

  __device__ count_t first_item(int group) const { return count_t{group} * ways * length; }
  __host__ __device__ int samples_per_group() const {
    return static_cast<int>(min(count_t{ways} * samples_per_run, samples));
  }

  It items;
  count_t count;
  count_t length;
  int ways;
  int samples_per_run;
  int samples;
  int groups;
};

// One group of runs that lie anywhere.
template <class It>
struct listed_runs {
  static constexpr int groups = 1;

  __device__ global_run<It> run(int, int way) const { return runs[way]; }
  __device__ int first_sample(int, int way) const { return first_samples[way]; }
  __device__ count_t first_item(int) const { return 0; }
  __host__ __device__ int samples_per_group() const { return samples; }

  global_run<It> runs[max_ways];
  int first_samples[max_ways + 1];
  int ways;
  int samples;
};

struct share_layout {
  int samples_per_share;
  int shares_per_group;
};

// Each thread ranks one sample among those of its group, and records it if it is a splitter.
template <class T, class Runs, class Compare>
__global__ void find_splitters_kernel(const __grid_constant__ Runs runs, share_layout layout, const T* samples,
                                      splitter* splitters, Compare compare) {
  static_assert(2 * max_ways == warp_size);
  await_previous_kernel();
  const int index = static_cast<int>(min(grid_thread_index(), runs.samples - 1));
  const int group = index / runs.samples_per_group();
  // The end of the samples in [first, last) of another run that precede sample `own`.
  const auto end_of_preceding = [&](int own, int first, int last) {
    const T key = samples[own];
    if (last <= own) return detail::partition_point(first, last, [&](int i) { return !compare(key, samples[i]); });
    return detail::partition_point(first, last, [&](int i) { return compare(samples[i], key); });
  };

  // A warp's samples are usually neighbours in one run. Then its first and last, which half the lanes each seek in
  // one run a lane, leave only a short search for those between.
  const int lane_way = min(lane_index() % max_ways, runs.ways - 1);
  const int lane_first = runs.first_sample(group, lane_way);
  const int lane_last = runs.first_sample(group, lane_way + 1);
  const int warp_first = warp::shuffle(index, 0);
  const int warp_last = warp::shuffle(index, warp_size - 1);
  const bool holds_warp = lane_first <= warp_first && warp_last < lane_last;
  const bool in_one_run = __any_sync(all_lanes, holds_warp);
  int bound = 0;
  if (in_one_run && !holds_warp)
    bound = end_of_preceding(lane_index() < max_ways ? warp_first : warp_last, lane_first, lane_last);

  splitter found{};
  int rank = 0;
#pragma unroll
  for (int way = 0; way < max_ways; ++way) {
    if (way >= runs.ways) continue;
    const int first = in_one_run ? warp::shuffle(lane_first, way) : runs.first_sample(group, way);
    const int last = in_one_run ? warp::shuffle(lane_last, way) : runs.first_sample(group, way + 1);
    const int low = in_one_run ? warp::shuffle(bound, way) : first;
    const int high = in_one_run ? warp::shuffle(bound, max_ways + way) : last;
    const bool own_run = first <= index && index < last;
    if (own_run) found.run = way;
    found.samples_up_to[way] = (own_run ? index + 1 : end_of_preceding(index, low, high)) - first;
    rank += found.samples_up_to[way];
  }
  if (grid_thread_index() < runs.samples && rank % layout.samples_per_share == 0) {
    splitters[count_t{group} * layout.shares_per_group + rank / layout.samples_per_share] = found;
  }
}

// One warp finds how many items of run `way` lie up to a splitter. An inconsistent order can leave a splitter
// unwritten, so none of its fields is trusted.
template <class T, class Runs, class Compare>
__device__ count_t cut_run(const Runs& runs, int group, int way, const splitter& at, Compare& compare) {
  constexpr int stride = multiway_shape<T>::stride;
  const auto own = runs.run(group, way);
  const count_t known = clamp(count_t{at.samples_up_to[way]} * stride, 0, own.count);
  const int key_way = clamp(at.run, 0, runs.ways - 1);
  const auto key_run = runs.run(group, key_way);
  const count_t key_index = count_t{at.samples_up_to[key_way]} * stride - 1;
  if (way == key_way || key_index < 0 || key_index >= key_run.count) return known;

  const T key = detail::read(key_run.first, key_index);
  const int open = static_cast<int>(min(own.count - known, stride - 1));
  constexpr int per_lane = ceil_div(stride, warp_size);
  block::registers<T, per_lane> items;
#pragma unroll
  for (int i = 0; i < per_lane; ++i) {
    const int offset = i * warp_size + lane_index();
    if (offset < open) items[i] = detail::read(own.first, known + offset);
  }
  int preceding = 0;
#pragma unroll
  for (int i = 0; i < per_lane; ++i) {
    const bool precedes =
        i * warp_size + lane_index() < open && (way < key_way ? !compare(key, items[i]) : compare(items[i], key));
    preceding += __popc(__ballot_sync(all_lanes, precedes));
  }
  return known + preceding;
}

// Writes the samples among `count` items that will lie from `position` on in the next pass's input.
template <int Threads, class T>
__device__ void store_samples(const T* items, int count, count_t position, T* samples) {
  constexpr int stride = multiway_shape<T>::stride;
  const int first = stride - 1 - static_cast<int>(position % stride);
  for (int i = first + thread_index() * stride; i < count; i += Threads * stride)
    samples[(position + i) / stride] = items[i];
}

// A block's share of up to 16 runs, merged in shared memory by rounds of pairs.
template <class T>
class multiway_tile {
  using shape = multiway_shape<T>;
  static constexpr int warps = shape::threads / warp_size;

 public:
  // Merges share `share` of the group, which begins at splitter `from` unless it is the first.
  template <class Runs, class Out, class Compare>
  __device__ void merge(const Runs& runs, share_layout layout, int group, int share, bool is_last, const splitter* from,
                        Out out, T* samples, Compare& compare) {
    for (int way = warp_index(); way < runs.ways; way += warps) {
      const count_t first = share == 0 ? 0 : detail::cut_run<T>(runs, group, way, *from, compare);
      const count_t last =
          is_last ? runs.run(group, way).count : detail::cut_run<T>(runs, group, way, from[1], compare);
      if (lane_index() == 0) {
        firsts_[way] = first;
        lasts_[way] = last;
      }
    }
    __syncthreads();

    // Lane w of every warp keeps the books of run w.
    const bool has_run = lane_index() < runs.ways;
    const count_t first = has_run ? firsts_[lane_index()] : 0;
    const count_t length = has_run ? lasts_[lane_index()] - first : 0;
    const count_t rank = warp::sum(first);
    const count_t position = runs.first_item(group) + rank;
    const int count = length < 0 || length > shape::capacity ? shape::capacity + 1 : static_cast<int>(length);
    const int end = warp::inclusive_scan(count, max_ways, plus{});
    const int total = warp::shuffle(end, max_ways - 1);

    // Sorted input puts each share's start within these limits, which keep shares from overlapping in any case.
    const auto limited = [&](count_t start, count_t index) {
      const count_t least = index * layout.samples_per_share * shape::stride;
      return clamp(start, least, least + (runs.ways - 1) * (shape::stride - 1));
    };
    if (total > shape::capacity || rank != limited(rank, share) ||
        (!is_last && rank + total != limited(rank + total, share + 1))) {
      const count_t end_rank = rank + warp::sum(length);
      return copy_unmerged(runs, group, limited(rank, share), is_last ? end_rank : limited(end_rank, share + 1), out);
    }

    int start = 0;
    if (has_run) {
      T* const room = items_.data() + (end - count) + lane_index() * block::alignment_slack<T>;
      start = static_cast<int>(block::aligned_like(room, runs.run(group, lane_index()).first + first) - items_.data());
    }
    for (int way = warp_index(); way < runs.ways; way += warps) {
      block::start_load<warp_size>(runs.run(group, way).first + firsts_[way], warp::shuffle(count, way),
                                   items_.data() + warp::shuffle(start, way));
    }
    block::finish_loads();

    T* const merged = block::aligned_like(items_.data(), out + position);
    merge_rounds(runs.ways, start, count, end - count + static_cast<int>(merged - items_.data()), compare);
    block::store<shape::threads>(merged, total, out + position);
    if (samples != nullptr) detail::store_samples<shape::threads>(merged, total, position, samples);
  }

 private:
  // Lane w passes where run w starts, its length, and where a merge that begins with it goes.
  template <class Compare>
  __device__ void merge_rounds(int ways, int start, int count, int destination, Compare& compare) {
    int width = 1;
#pragma unroll 1
    do {
      // A pair is kept by the lane of its first run, and gets whole threads, in order.
      const bool keeps_pair = (lane_index() & (2 * width - 1)) == 0 && lane_index() < max_ways;
      const int partner_count = warp::shuffle(count, lane_index() + width);
      const int pair_count = keeps_pair ? count + partner_count : 0;
      const int pair_threads = ceil_div(pair_count, shape::items);
      const int threads_end = warp::inclusive_scan(pair_threads, max_ways, plus{});
      int way = 0;
      for (int next = 2 * width; next < ways; next += 2 * width) {
        if (thread_index() >= warp::shuffle(threads_end, next - 1)) way = next;
      }
      const int rank = (thread_index() - warp::shuffle(threads_end - pair_threads, way)) * shape::items;
      const block::run<T> a{items_.data() + warp::shuffle(start, way), warp::shuffle(count, way)};
      const block::run<T> b{items_.data() + warp::shuffle(start, way + width), warp::shuffle(partner_count, way)};
      T* const place = items_.data() + warp::shuffle(destination, way) + rank;

      const int left = a.count + b.count - rank;
      block::registers<opaque_t<T>, shape::items> own;
      if (left > 0) block::merge_to_registers(a.opaque(), b.opaque(), rank, compare_opaque<T, Compare>{compare}, own);
      __syncthreads();
      if (left > 0) block::spill(own, left, detail::opaque(place));
      __syncthreads();
      start = destination;
      count = pair_count;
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

  block::shared_array<T, shape::capacity + max_ways * block::alignment_slack<T> + shape::items> items_;
  count_t firsts_[max_ways];
  count_t lasts_[max_ways];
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
  call.launch_each<find_splitters_kernel<T, Runs, Compare>>(runs.samples, runs, layout, samples, splitters, compare);
  call.launch<multiway_kernel<T, Runs, Out, Compare>>(count_t{runs.groups} * layout.shares_per_group,
                                                      multiway_shape<T>::threads, runs, layout, splitters, out,
                                                      sample_output ? samples : nullptr, compare);
}

// How many ways the next pass should merge, so that `runs` become one in the fewest passes, all about as wide.
inline int ways_for(count_t runs, int most) {
  const int levels = max(ceil_log2(runs), 1);
  return static_cast<int>(min(count_t{1} << ceil_div(levels, ceil_div(levels, ceil_log2(most))), runs));
}

}  // namespace corank::detail
