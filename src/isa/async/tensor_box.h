// The part of a tensor that one copy moves, as runs of bytes.
#pragma once

#include <algorithm>
#include <span>

#include "isa/async/tensor_map.h"

namespace drywarp::isa {

// What a copy adds to its map.
struct BoxPlace {
  std::array<int32_t, TensorMap::max_rank> coordinates{};   // for four rows: the column, and then the rows
  std::array<uint16_t, TensorMap::max_rank - 2> offsets{};  // of im2col
  bool is_four_rows = false;
  bool stores = false;
};

// A run is a row of the box, a pixel's channels, or a slice of an interleaved tensor. In shared memory they follow each
// other, before the swizzle.
class TensorBox {
 public:
  struct Run {
    uint32_t index;
    uint64_t address;  // of its first byte, in the tensor or not
    uint32_t first;    // the bytes from here to `end` are in the tensor
    uint32_t end;
  };

  // The map must keep to its rules.
  TensorBox(const TensorMap& map, const BoxPlace& place);

  // The first of a card's rules for the coordinates that it breaks, or null.
  const char* broken_rule() const;

  // How many of the tensor's bytes make 16 in shared memory.
  uint32_t chunk_size() const { return map_.is_padded() ? 2 * map_.element_bits() : 16; }
  uint32_t run_size() const { return run_size_; }
  // From one run to the next in shared memory.
  uint32_t pitch() const { return pitch_; }
  uint64_t runs() const { return runs_; }

  template <class Visit>
  void for_each_run(Visit visit) const {
    std::array<int64_t, TensorMap::max_rank> at;
    std::ranges::transform(axes_, at.begin(), &Axis::start);
    for (uint32_t index = 0; index < runs_; ++index) {
      if (place_.is_four_rows) at[1] = place_.coordinates[1 + index];
      bool is_inside = true;
      uint64_t address = first_address_;
      for (unsigned axis = first_axis_; axis < map_.rank(); ++axis) {
        const int64_t coordinate = at[axis] + axes_[axis].offset;
        is_inside = is_inside && uint64_t(coordinate) <= map_.last_indices[axis];
        address += uint64_t(coordinate) * axes_[axis].stride;
      }
      visit(Run{index, address, is_inside ? first_ : 0, is_inside ? end_ : 0});
      for (unsigned axis = first_axis_; axis < map_.rank() && (at[axis] += axes_[axis].step) >= axes_[axis].end; ++axis)
        at[axis] = axes_[axis].restart;
    }
  }

 private:
  struct Axis {
    int64_t start, restart, end, step, offset;
    uint64_t stride;
  };

  const TensorMap& map_;
  const BoxPlace& place_;
  unsigned first_axis_;  // that runs do not lie along
  std::array<Axis, TensorMap::max_rank> axes_{};
  uint32_t run_size_, pitch_;
  uint64_t runs_ = 1;
  uint64_t first_address_;
  uint32_t first_ = 0, end_;
};

}  // namespace drywarp::isa
