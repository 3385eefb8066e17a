// The last steps of the number sort: a block sorts each bucket, and the rare bucket that no block holds is merged.
#pragma once

#include "../../co_rank.cuh"
#include "../call.cuh"
#include "../segments.cuh"
#include "../shape.cuh"
#include "buckets.cuh"
#include "order.cuh"
#include "tasks.cuh"
#include "tile_sort.cuh"

namespace corank::detail {

// The caller's segments as jobs that read the source. Equal rows go several to a job.
struct row_jobs {
  __device__ item_range operator[](count_t job) const {
    const count_t first = job * rows_a_job;
    return {first * all.length, min(all.rows - first, rows_a_job) * all.length};
  }

  __device__ unsigned index_of(count_t place) const {
    return static_cast<unsigned>(place - packing.row_of(place) * all.length);
  }

  count_t count;
  equal_rows all;
  int rows_a_job;
  packed_rows packing;
};

template <class Offsets>
struct segment_jobs {
  __device__ item_range operator[](count_t job) const { return {offsets[job], offsets[job + 1] - offsets[job]}; }
  __device__ static unsigned index_of(count_t place) { return static_cast<unsigned>(place); }

  count_t count;
  segment_offsets<Offsets> offsets;
  packed_rows packing;
};

// Without counters nothing has been partitioned, and a segment that no block holds overflows.
template <class Order, class Value, class OutValue, class Direct>
__global__ void __launch_bounds__(number_threads, resident_blocks<number_shape<typename Order::bits, Value>>())
    finish_kernel(number_arrays<typename Order::bits, Value, OutValue> items, Direct direct, const finish_job* jobs,
                  number_counters* counters, number_sizes sizes, Order order) {
  using bits = typename Order::bits;
  __shared__ digit_counters digits;
  await_previous_kernel();
  const count_t listed = counters == nullptr ? 0 : counters->jobs;
  const auto fetch = [&](count_t number, finish_job& job) {
    if (number < listed) return detail::start_fetch(jobs[number], job);
    const item_range range = direct[number - listed];
    const bool overflows = range.count > sizes.capacity;
    job = {{}, 0, range.begin, overflows && counters != nullptr ? 0 : range.count, overflows};
  };
  const auto finish = [&](const finish_job& job) {
    const bool is_direct = sizeof(bits) <= 2 || job.source.starts == nullptr;
    column_place from{0, job.skip};
#pragma unroll 1
    for (count_t done = 0; done < job.count; done += sizes.capacity) {
      if (done > 0) __syncthreads();
      const auto count = static_cast<int>(min(job.count - done, sizes.capacity));
      number_tile<bits, Value> tile(sizes.capacity);
      if (is_direct) {
        tile.start_load(items.source, job.begin + done, count,
                        [&](int place) { return direct.index_of(done + place); });
      } else {
        tile.start_gather(items.scratch, job.source, sizes.tile, from, count, digits);
      }
      block::finish_loads();

      const auto range = detail::range_of(tile.keys, count, order);
      const bool varies = range.low < range.high;
      if (varies) {
        tile_sorter<number_shape<bits, Value>::rows, Order>(tile.keys, count, range, direct.packing, order, tile.words,
                                                            digits)
            .run(Order::is_float && is_direct);
      }
      if constexpr (std::is_same_v<Value, OutValue>) {
        tile.store(detail::either(job.overflows, items.home, items.result), job.begin + done, count, varies);
      } else if (job.overflows) {
        tile.store(items.home, job.begin + done, count, varies);
      } else {
        tile.store(items.result, job.begin + done, count, varies);
      }
    }
  };
  detail::share_tasks<finish_job>(counters == nullptr ? nullptr : &counters->jobs_taken, listed + direct.count, fetch,
                                  finish);
}

inline constexpr int overflow_threads = 1024;

template <class Bits, class Value, class OutValue>
__device__ void move_item(const arrays<Bits, Value>& from, count_t source, const arrays<Bits, OutValue>& to,
                          count_t place) {
  if (to.keys != nullptr) to.keys[place] = from.keys[source];
  if constexpr (value_bytes<Value> > 0) to.values[place] = from.values[source];
}

// Merges each pair of sorted runs of `width` items in a range.
template <class Order, class Value>
__device__ void merge_pairs(const arrays<typename Order::bits, Value>& from,
                            const arrays<typename Order::bits, Value>& to, item_range range, count_t width,
                            Order order) {
  constexpr int share = 16;
  static_assert(batch_words % share == 0);
  const count_t end = range.begin + range.count;
#pragma unroll 1
  for (count_t rank = thread_index() * share; rank < range.count; rank += overflow_threads * share) {
    const count_t left = range.begin + rank / (2 * width) * (2 * width);
    const count_t middle = min(left + width, end);
    const count_t right = min(middle + width, end);
    count_t place = range.begin + rank;
    const split<count_t> cut = corank::co_rank(place - left, from.keys + left, middle - left, from.keys + middle,
                                               right - middle, by_code<Order>{order});
    count_t a = left + cut.a;
    count_t b = middle + cut.b;
#pragma unroll 1
    for (const count_t last = min(place + share, right); place < last; ++place) {
      const bool take_b = b < right && (a == middle || order(from.keys[b]) < order(from.keys[a]));
      detail::move_item(from, take_b ? b++ : a++, to, place);
    }
  }
}

// Sampling makes such buckets few and small whatever the keys, so one block each is enough.
template <class Order, class Value, class OutValue, class Direct>
__global__ void __launch_bounds__(overflow_threads)
    merge_overflows_kernel(number_arrays<typename Order::bits, Value, OutValue> items, Direct direct,
                           const item_range* overflows, const number_counters* counters, int capacity, Order order) {
  await_previous_kernel();
  const count_t count = counters == nullptr ? direct.count : counters->overflows;
#pragma unroll 1
  for (count_t n = blockIdx.x; n < count; n += gridDim.x) {
    const item_range range = counters == nullptr ? direct[n] : overflows[n];
    if (range.count <= capacity) continue;
    auto from = items.home;
    auto to = items.scratch;
    bool in_order = true;
    for (count_t seam = (thread_index() + count_t{1}) * capacity; seam < range.count;
         seam += count_t{overflow_threads} * capacity) {
      in_order &= order(from.keys[range.begin + seam - 1]) <= order(from.keys[range.begin + seam]);
    }
    if (__syncthreads_and(in_order) == 0) {
#pragma unroll 1
      for (count_t width = capacity; width < range.count; width *= 2) {
        detail::merge_pairs(from, to, range, width, order);
        __syncthreads();
        const auto merged = to;
        to = from;
        from = merged;
      }
    }
    if (from.keys == items.result.keys && static_cast<void*>(from.values) == items.result.values) continue;
    for (count_t place = range.begin + thread_index(); place < range.begin + range.count; place += overflow_threads) {
      detail::move_item(from, place, items.result, place);
    }
  }
}

}  // namespace corank::detail
