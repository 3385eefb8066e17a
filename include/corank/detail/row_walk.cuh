// One warp's walk along consecutive rows of a sparse matrix, adding up their products in registers.
#pragma once

#include "../block/scan.cuh"
#include "../block/storage.cuh"

namespace corank::detail {

// Each step takes `Items` neighbouring entries a lane. The first row's sum is only of the entries walked.
template <int Items, class Offset, class Y>
class row_walk {
  // Up to so many rows are written together: each write is a request to the L2 cache, and those are scarce.
  static constexpr int staged_rows = clamp(static_cast<int>(256 / sizeof(Y)), 1, warp_size);

  // For each of a lane's entries, the row that ends with it, counted from 1, or 0 for none.
  struct alignas(Items * sizeof(std::uint16_t)) lane_marks {
    std::uint16_t rows[Items];
  };

 public:
  static constexpr int step_size = Items * warp_size;
  static constexpr int most_rows = UINT16_MAX;

  struct storage {
    lane_marks marks[warp_size];
    block::shared_array<Y, staged_rows> sums;
  };

  // `offsets` and `y` begin at the first of `rows` rows. Wrong offsets may give wrong sums, but only of those rows.
  __device__ row_walk(const Offset* offsets, Y* y, int rows, storage& shared)
      : offsets_(offsets), y_(detail::pinned(y)), rows_(rows), shared_(shared) {
    shared_.marks[lane_index()] = {};
    if (lane_index() < staged_rows) shared_.sums[lane_index()] = Y(0);  // Which an empty row leaves as it is.
    if (rows_ == 0) return;
    end_ = static_cast<unsigned>(offsets_[0]);
    later_end_ = end_of(lane_index());
  }

  // Finds the rows that end in the step from entry `start`, of which the low bits suffice.
  __device__ void mark(unsigned start) {
    first_in_step_ = ended_;
    __syncwarp();
    for (;; take_next_rows()) {
      const unsigned place = end_ - start;
      const bool pending = row_ >= ended_ && row_ < rows_;
      // No row ends before an earlier one, even if the offsets say so.
      const unsigned later = __ballot_sync(all_lanes, pending && place > step_size);
      ended_ = min(row_ - lane_index() + (later != 0 ? __ffs(later) - 1 : warp_size), rows_);
      const bool inside = pending && row_ < ended_;
      const bool has_entries = place != 0 && !empty_;
      if (inside && has_entries) reinterpret_cast<std::uint16_t*>(shared_.marks)[place - 1] = row_ + 1;
      if (inside && !has_entries) y_[row_] = Y(0);
      if (later != 0 || ended_ == rows_) break;
    }
    __syncwarp();
  }

  // Adds up the step's products, and finishes the rows that mark() has found.
  __device__ __forceinline__ void add_up(block::registers<Y, Items>& sums) {
    const lane_marks own = shared_.marks[lane_index()];
    shared_.marks[lane_index()] = {};
    bool ends_a_row = own.rows[0] != 0;
#pragma unroll
    for (int i = 1; i < Items; ++i) {
      if (own.rows[i - 1] == 0) sums[i] = sums[i - 1] + sums[i];
      ends_a_row |= own.rows[i] != 0;
    }
    const Y inflow = pass_on(own.rows[Items - 1] == 0 ? sums[Items - 1] : Y(0), ends_a_row);
    if (ended_ - written_ > staged_rows) write_staged(first_in_step_);
    if (ended_ - written_ > staged_rows) {
      finish(own, sums, inflow, y_ - 1);
      written_ = ended_;
    } else {
      finish(own, sums, inflow, shared_.sums.data() - (written_ + 1));
    }
  }

  // After the last step. Lane 0 gets the sum of the entries since the last row ended.
  __device__ Y close() {
    __syncwarp();
    write_staged(ended_);
    return open_;
  }

 private:
  __device__ void write_staged(int last) {
    if (lane_index() < last - written_) {
      y_[written_ + lane_index()] = shared_.sums[lane_index()];
      shared_.sums[lane_index()] = Y(0);
    }
    written_ = last;
    __syncwarp();
  }

  __device__ unsigned end_of(int row) const { return static_cast<unsigned>(offsets_[min(row + 1, rows_)]); }

  // Writes the sum of each row that ends in this lane to `by_mark[its mark]`.
  __device__ __forceinline__ static void finish(const lane_marks& own, const block::registers<Y, Items>& sums, Y inflow,
                                                Y* by_mark) {
#pragma unroll
    for (int i = 0; i < Items; ++i) {
      const Y sum = inflow + sums[i];
      if (own.rows[i] != 0) by_mark[own.rows[i]] = sum;
      inflow = own.rows[i] != 0 ? Y(0) : inflow;
    }
  }

  __device__ void take_next_rows() {
    const unsigned begin = warp::shuffle(lane_index() == warp_size - 1 ? end_ : later_end_, lane_index() - 1);
    row_ += warp_size;
    end_ = later_end_;
    empty_ = begin == end_;
    later_end_ = end_of(row_ + warp_size);
  }

  // Given what each lane has after its last row's end, returns what earlier lanes and steps add to its first row.
  __device__ Y pass_on(Y outflow, bool ends_a_row) {
    const unsigned with_ends = __ballot_sync(all_lanes, ends_a_row);
    const int reach = min(__clz(with_ends << (warp_size - 1 - lane_index())), lane_index());
    if (lane_index() == 0 && !ends_a_row) outflow = open_ + outflow;
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const Y earlier = warp::shuffle_up(outflow, distance);
      if (distance <= reach) outflow = earlier + outflow;
    }
    // Lane 0 keeps what leaves the last lane, for the next step.
    const Y rotated = warp::shuffle(outflow, lane_index() - 1);
    const Y inflow = lane_index() == 0 ? open_ : rotated;
    open_ = rotated;
    return Y(0) + inflow;  // A sum begins at +0, so that products of -0 alone do not give -0.
  }

  const Offset* offsets_;
  Y* y_;
  int rows_;
  storage& shared_;
  int ended_ = 0;
  int first_in_step_ = 0;
  int written_ = 0;
  Y open_ = Y(0);

  // Each lane watches one row, until all of the warp's have ended.
  int row_ = lane_index() - warp_size;
  unsigned end_ = 0;
  unsigned later_end_ = 0;  // Of the lane's next row.
  bool empty_ = false;
};

}  // namespace corank::detail
