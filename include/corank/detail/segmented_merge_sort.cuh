// The merge sort of every segment of a range. Blocks sort equal tiles whatever the segments' lengths; only segments
// that cross from one tile to the next are then merged, each in as many passes as it needs.
#pragma once

#include "../block/merge.cuh"
#include "../block/sort.cuh"
#include "call.cuh"
#include "segments.cuh"
#include "shape.cuh"

namespace corank::detail {

template <class T>
using segmented_sort_shape = merging_shape<sizeof(T), 31>;

// What lies at the seam before a tile: the segment that crosses it, or an empty one there.
struct seam {
  count_t begin;
  count_t end;
  count_t offsets_passed;
  int passes;  // Each moves the segment between the caller's array and the buffer; it must end in the former.
};

// For each pass, the seams whose segments take part in it.
struct pass_lists {
  // Each listed seam is a job. Jobs are numbered through all the lists, one pass after another.
  struct counters {
    unsigned long long taken;
    alignas(cache_line_bytes) unsigned long long done;
    alignas(cache_line_bytes) unsigned listed[warp_size];
  };

  __device__ unsigned* list(int pass) const { return seams + pass * tiles; }

  counters* jobs;
  unsigned* seams;
  count_t tiles;
  int passes;
};

template <class Shape, class Offsets>
__global__ void find_seams_kernel(segment_offsets<Offsets> offsets, seam* seams, pass_lists lists) {
  await_previous_kernel();
  const count_t tile = grid_thread_index();
  if (tile == 0) lists.jobs->taken = lists.jobs->done = 0;
  if (tile < warp_size) lists.jobs->listed[tile] = 0;
  if (tile > lists.tiles) return;
  const count_t item = min(tile * Shape::tile, offsets.item_count);
  const count_t passed = offsets.passed_by(item, 0, offsets.count);
  seam found{item, item, passed, 0};
  if (passed > 0 && passed < offsets.count && offsets[passed - 1] < item) {
    found.begin = offsets[passed - 1];
    found.end = offsets[passed];
    found.passes = 64 - __clzll((found.end - 1) / Shape::tile - found.begin / Shape::tile);
  }
  seams[tile] = found;
}

// The segments of a tile, as block::sort_segments wants them. Items in no segment are joined to nothing.
template <class Shape>
class tile_segments {
  static_assert(Shape::items <= 32);

 public:
  // The whole block calls it alike; it holds a barrier, and another must precede any use.
  template <class Offsets>
  __device__ void describe(const segment_offsets<Offsets>& offsets, const seam& before, const seam& after,
                           count_t tile_first, int count) {
    const auto in_tile = [&](count_t index) { return static_cast<int>(clamp(offsets[index] - tile_first, 0, count)); };
    const int first = thread_index() * Shape::items;
    const auto joins_up_to = [&](int end) { return block::joins_of_first(min(end - first, Shape::items)); };
    joins_[thread_index()] =
        static_cast<unsigned>(joins_up_to(in_tile(offsets.count - 1)) & ~joins_up_to(in_tile(0) + 1));
    at_first_[thread_index()] = {first, first};
    __syncthreads();

    const count_t last = min(after.offsets_passed, offsets.count - 1);
    for (count_t index = max(before.offsets_passed - 1, 0) + thread_index(); index < last;) {
      const block::segment found{in_tile(index), in_tile(index + 1)};
      count_t steps = 1;
      if (found.begin < found.end) {
        note(found);
      } else {
        // There may be any number of empty segments in one place.
        steps = detail::gallop(steps, ceil_div(last - index, Shape::threads),
                               [&](count_t step) { return in_tile(index + step * Shape::threads + 1) <= found.end; });
      }
      index += steps * Shape::threads;
    }
  }

  __device__ block::joins_t own_joins() const { return joins_[thread_index()]; }
  __device__ block::segment at_first_of(int thread) const { return at_first_[thread]; }

 private:
  __device__ void note(block::segment found) {
    const int last = found.end - 1;
    atomicAnd(&joins_[last / Shape::items], ~(1u << last % Shape::items));
    for (int thread = ceil_div(found.begin, Shape::items); thread <= last / Shape::items; ++thread) {
      at_first_[thread] = found;
    }
  }

  unsigned joins_[Shape::threads];
  block::segment at_first_[Shape::threads];
};

template <class Shape, class It, class Offsets, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    sort_segment_tiles_kernel(It range, segment_offsets<Offsets> offsets, const seam* seams, pass_lists lists,
                              value_t<It>* buffer, Compare compare) {
  using item = value_t<It>;
  __shared__ block::shared_array<item, Shape::tile + block::alignment_slack<item> + Shape::items> storage;
  __shared__ tile_segments<Shape> segments;
  await_previous_kernel();
  const count_t first = count_t{blockIdx.x} * Shape::tile;
  const int count = static_cast<int>(min(offsets.item_count - first, Shape::tile));
  item* const items = block::aligned_like(storage.data(), range + first);
  block::start_load<Shape::threads>(range + first, count, items);
  const seam& before = seams[blockIdx.x];
  const seam& after = seams[blockIdx.x + 1];
  if (const int pass = thread_index(); pass < min(before.passes, lists.passes)) {
    lists.list(pass)[atomicAdd(&lists.jobs->listed[pass], 1)] = blockIdx.x;
  }
  segments.describe(offsets, before, after, first, count);
  block::finish_loads();
  block::sort_segments<Shape::threads, Shape::items>(
      items, count, segments.own_joins(), [&](int thread) { return segments.at_first_of(thread); }, compare);

  const int kept_from = before.passes % 2 == 0 ? 0 : static_cast<int>(min(before.end - first, count));
  const int kept_to = after.passes % 2 == 0 ? count : static_cast<int>(max(after.begin - first, kept_from));
  block::store<Shape::threads>(items, kept_from, buffer + first);
  block::store<Shape::threads>(items + kept_from, kept_to - kept_from, range + (first + kept_from));
  block::store<Shape::threads>(items + kept_to, count - kept_to, buffer + first + kept_to);
}

// Pass p merges pairs of runs of 2^p pieces, a piece being a segment's part of one tile. There is a share for each
// piece, of up to a tile, counted from where its pair begins.
template <class Shape, class Tile, class In, class Out, class Compare>
__device__ void merge_piece(Tile& tile, const seam& segment, count_t piece, int pass, In in, Out out, Compare compare) {
  const count_t first_tile = segment.begin / Shape::tile;
  const count_t first_piece = piece >> (pass + 1) << (pass + 1);
  const auto start_of = [&](count_t index) {
    return clamp((first_tile + index) * Shape::tile, segment.begin, segment.end);
  };
  const count_t left = start_of(first_piece);
  const count_t middle = start_of(first_piece + (count_t{1} << pass));
  const count_t right = start_of(first_piece + (count_t{2} << pass));
  const count_t rank = (piece - first_piece) * Shape::tile;
  if (rank >= right - left) return;
  const int count = static_cast<int>(min(right - left - rank, Shape::tile));
  const block::window part = block::find_window<Shape::threads, Tile::grain>(rank, count, in + left, middle - left,
                                                                             in + middle, right - middle, compare);
  tile.merge(part, count, in + left, in + middle, out + (left + rank), compare);
}

__device__ inline void count_as_done(unsigned long long* done) {
  asm volatile("red.release.gpu.add.u64 [%0], 1;" ::"l"(done) : "memory");
}

__device__ inline void await_done(const unsigned long long* done, unsigned long long count) {
  for (unsigned long long seen = 0;; __nanosleep(100)) {
    asm volatile("ld.acquire.gpu.u64 %0, [%1];" : "=l"(seen) : "l"(done) : "memory");
    if (seen >= count) return;
  }
}

// The host cannot know how many passes have work, so one kernel makes them all. Whichever block is free takes the next
// job, and waits for those of earlier passes: running blocks hold them, so it needs no block that has yet to start.
template <class Shape, class It, class Compare>
__global__ void __launch_bounds__(Shape::threads, resident_blocks<Shape>())
    merge_segments_kernel(It range, value_t<It>* buffer, const seam* seams, pass_lists lists, Compare compare) {
  __shared__ block::merge_tile<value_t<It>, Shape::threads, Shape::items> tile;
  __shared__ unsigned long long job;
  await_previous_kernel();
  if (lists.jobs->listed[0] == 0) return;
  if (thread_index() == 0) job = atomicAdd(&lists.jobs->taken, 1);
  __syncthreads();
  unsigned long long earlier_jobs = 0;
  for (int pass = 0; pass < lists.passes; ++pass) {
    const unsigned listed = lists.jobs->listed[pass];
    if (pass > 0 && job - earlier_jobs < listed) {
      if (thread_index() == 0) detail::await_done(&lists.jobs->done, earlier_jobs);
      __syncthreads();
    }
    while (job - earlier_jobs < listed) {
      const count_t index = lists.list(pass)[job - earlier_jobs];
      const seam& segment = seams[index];
      const unsigned long long next_job = thread_index() == 0 ? atomicAdd(&lists.jobs->taken, 1) : 0;
      // A seam stands for the piece after it, and a segment's first seam for the piece before it too.
      const count_t last_piece = index - segment.begin / Shape::tile;
      const bool from_buffer = (segment.passes - pass) % 2 == 1;
      for (count_t piece = last_piece == 1 ? 0 : last_piece; piece <= last_piece; ++piece) {
        if constexpr (std::is_same_v<It, value_t<It>*>) {
          detail::merge_piece<Shape>(tile, segment, piece, pass, from_buffer ? buffer : range,
                                     from_buffer ? range : buffer, compare);
        } else if (from_buffer) {
          detail::merge_piece<Shape>(tile, segment, piece, pass, buffer, range, compare);
        } else {
          detail::merge_piece<Shape>(tile, segment, piece, pass, range, buffer, compare);
        }
        __syncthreads();
      }
      if (thread_index() == 0) job = next_job;
      __syncthreads();
      // The first warp is the one that searches for the next share.
      if (thread_index() == Shape::threads - 1) detail::count_as_done(&lists.jobs->done);
    }
    earlier_jobs += listed;
  }
}

template <class T>
class segmented_sorter {
  using shape = segmented_sort_shape<T>;

 public:
  segmented_sorter(call& call, count_t count)
      : tiles_(call.checked_blocks(ceil_div(count, shape::tile))),
        passes_(ceil_log2(tiles_)),
        buffer_(call.reserve<T>(tiles_ > 1 ? count : 0)),
        seams_(call.reserve<seam>(tiles_ + 1)),
        counters_(call.reserve<pass_lists::counters>(1)),
        listed_(call.reserve<unsigned>(passes_ * tiles_)) {}

  template <class It, class Compare, class Offsets>
  void run(call& call, It items, Compare compare, const segment_offsets<Offsets>& offsets) const {
    const pass_lists lists{call[counters_], call[listed_], tiles_, passes_};
    call.launch_each<find_seams_kernel<shape, Offsets>>(tiles_ + 1, offsets, call[seams_], lists);
    call.launch<sort_segment_tiles_kernel<shape, It, Offsets, Compare>>(tiles_, shape::threads, items, offsets,
                                                                        call[seams_], lists, call[buffer_], compare);
    const count_t blocks = passes_ == 0 ? 0 : min(tiles_, call.multiprocessors() * shape::blocks);
    call.launch<merge_segments_kernel<shape, It, Compare>>(blocks, shape::threads, items, call[buffer_], call[seams_],
                                                           lists, compare);
  }

 private:
  count_t tiles_;
  int passes_;
  scratch_array<T> buffer_;
  scratch_array<seam> seams_;
  scratch_array<pass_lists::counters> counters_;
  scratch_array<unsigned> listed_;
};

}  // namespace corank::detail
