// Splitting the merge of up to 16 sorted runs into shares that each fit a tile.
//
// An exact co-rank among many runs takes too long to find, so shares are only nearly equal. The last of every `stride`
// items of a run is a sample. In the merged order of all samples, every so many is a splitter, at which a share ends.
// Counting a run's samples up to a splitter places the cut in that run to within a stride, which bounds a share's size;
// the block that merges the share finds the exact cuts.
#pragma once

#include "../block/scan.cuh"
#include "../block/storage.cuh"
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

  __device__ int way_of(int sample) const { return sample / samples_per_run % ways; }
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
  __device__ int way_of(int sample) const {
    return detail::partition_point(0, ways, [&](int way) { return first_samples[way + 1] <= sample; });
  }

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

inline constexpr int short_search = 2 * warp_size - 1;

// The end of the samples for which `holds` does, among `short_search` from `first`. A search of a fixed length takes
// half the instructions.
template <class T, class Predicate>
__device__ int end_of_few_samples(const T* samples, int first, Predicate holds) {
#pragma unroll unrolling < T>
  for (int step = warp_size; step > 0; step /= 2) {
    if (holds((samples + (step - 1))[first])) first += step;
  }
  return first;
}

// The end of the samples of a run, [first, last), for which `holds` does, given that it lies in [low, high].
template <class T, class Predicate>
__device__ int end_of_samples(const T* samples, int first, int last, int low, int high, Predicate holds) {
  if (high - low > short_search || last - first < short_search) {
    return detail::partition_point(low, high, [&](int i) { return holds(samples[i]); });
  }
  return detail::end_of_few_samples(samples, min(low, last - short_search), holds);
}

inline constexpr int splitter_threads = 256;

// Each thread ranks one sample among those of its group, and records it if it is a splitter. The block first places
// each warp's first sample, its mark, in every run; two marks leave only a short search for the samples between them.
template <class T, class Runs, class Compare>
__global__ void __launch_bounds__(splitter_threads)
    find_splitters_kernel(const __grid_constant__ Runs runs, share_layout layout, const T* samples, splitter* splitters,
                          Compare compare) {
  constexpr int marks = splitter_threads / warp_size + 1;
  __shared__ int places[marks][max_ways];
  __shared__ int counts[max_ways][splitter_threads];
  await_previous_kernel();
  const auto sample_at = [&](int offset) {
    return static_cast<int>(min(count_t{blockIdx.x} * splitter_threads + offset, runs.samples - 1));
  };
  // The end of the samples of the run [first, last) that are up to sample `own`, which is `key`, in the merge.
  const auto place_of = [&](int own, const T& key, int first, int last, int low, int high) {
    if (own >= last)
      return detail::end_of_samples(samples, first, last, low, high, [&](const T& x) { return !compare(key, x); });
    if (own >= first) return own + 1;
    return detail::end_of_samples(samples, first, last, low, high, [&](const T& x) { return compare(x, key); });
  };
  if (const int way = thread_index() / marks; way < runs.ways) {
    const int mark = sample_at(thread_index() % marks * warp_size);
    const int group = mark / runs.samples_per_group();
    const int first = runs.first_sample(group, way);
    const int last = runs.first_sample(group, way + 1);
    places[thread_index() % marks][way] = place_of(mark, T(samples[mark]), first, last, first, last);
  }
  __syncthreads();

  const int index = sample_at(thread_index());
  const int group = index / runs.samples_per_group();
  const T key = samples[index];
  const int own_way = runs.way_of(index);
  const bool after_mark = runs.first_sample(group, own_way) <= sample_at(warp_index() * warp_size);
  const bool before_mark = sample_at((warp_index() + 1) * warp_size) < runs.first_sample(group, own_way + 1);
  int rank = 0;
  const auto note = [&](int way, int count) {
    counts[way][thread_index()] = count;
    rank += count;
  };
  // Usually both marks are in the warp's own run, and close together in all others. Lane w looks at run w.
  const int lane_way = min(lane_index(), runs.ways - 1);
  const int lane_first = runs.first_sample(group, lane_way);
  const int lane_last = runs.first_sample(group, lane_way + 1);
  const int lane_low = places[warp_index()][lane_way];
  if (__all_sync(all_lanes, after_mark && before_mark && lane_last - lane_first >= short_search &&
                                places[warp_index() + 1][lane_way] - lane_low <= short_search)) {
    const auto search = [&](int way, auto holds) {
      const int from = warp::shuffle(min(lane_low, lane_last - short_search), way);
      note(way, detail::end_of_few_samples(samples, from, holds) - warp::shuffle(lane_first, way));
    };
#pragma unroll 1
    for (int way = 0; way < own_way; ++way) search(way, [&](const T& x) { return !compare(key, x); });
    note(own_way, index + 1 - warp::shuffle(lane_first, own_way));
#pragma unroll 1
    for (int way = own_way + 1; way < runs.ways; ++way) search(way, [&](const T& x) { return compare(x, key); });
  } else {
#pragma unroll 1
    for (int way = 0, first = runs.first_sample(group, 0); way < runs.ways; ++way) {
      const int last = runs.first_sample(group, way + 1);
      const int low = after_mark ? places[warp_index()][way] : first;
      const int high = before_mark ? places[warp_index() + 1][way] : last;
      note(way, place_of(index, key, first, last, low, high) - first);
      first = last;
    }
  }
  if (grid_thread_index() >= runs.samples || rank % layout.samples_per_share != 0) return;
  splitter& found = splitters[count_t{group} * layout.shares_per_group + rank / layout.samples_per_share];
  found.run = own_way;
  for (int way = 0; way < runs.ways; ++way) found.samples_up_to[way] = counts[way][thread_index()];
}

// Where a share begins or ends in one run: `known` items lie before it, and those of the next `open` that precede
// `key`.
template <class T>
struct open_cut {
  template <class It, class Compare>
  __device__ int preceding(It open_items, Compare& compare) const {
    return detail::partition_point(0, open, [&](int i) {
      const T item = detail::read(open_items, i);
      return from_earlier_run ? !compare(key[0], item) : compare(item, key[0]);
    });
  }

  // An inconsistent order can leave a splitter unwritten, so none of its fields is trusted.
  template <class Runs>
  __device__ void open_at(const splitter& at, const Runs& runs, int group, int way) {
    constexpr int stride = multiway_shape<T>::stride;
    const count_t count = runs.run(group, way).count;
    known = clamp(count_t{at.samples_up_to[way]} * stride, 0, count);
    const int key_way = clamp(at.run, 0, runs.ways - 1);
    const auto key_run = runs.run(group, key_way);
    const count_t key_index = count_t{at.samples_up_to[key_way]} * stride - 1;
    if (way == key_way || key_index < 0 || key_index >= key_run.count) return;
    open = static_cast<int>(min(count - known, stride - 1));
    from_earlier_run = way < key_way;
    key[0] = detail::read(key_run.first, key_index);
  }

  count_t known = 0;
  int open = 0;
  bool from_earlier_run = false;
  block::registers<T, 1> key;
};

// Writes the samples among `count` items that will lie from `position` on in the next pass's input.
template <int Threads, class T>
__device__ void store_samples(const T* items, int count, count_t position, T* samples) {
  constexpr int stride = multiway_shape<T>::stride;
  const int first = stride - 1 - static_cast<int>(position % stride);
  for (int i = first + thread_index() * stride; i < count; i += Threads * stride)
    samples[(position + i) / stride] = items[i];
}

}  // namespace corank::detail
