#include "isa/async/tensor_box.h"

namespace drywarp::isa {

// An interleaved tensor's axes are W, H, D, C and N, and a copy takes one slice of C.
TensorBox::TensorBox(const TensorMap& map, const BoxPlace& place)
    : map_(map),
      place_(place),
      first_axis_(map.first_spatial_axis()),
      run_size_(map.is_interleaved() ? 8U << unsigned(map.interleave) : map.box[0] * map.element_bits() / 8),
      pitch_(std::max(run_size_ / chunk_size() * 16, map.is_interleaved() ? 0 : map.swizzle().span)),
      first_address_(map.address),
      end_(run_size_) {
  const bool is_im2col = map.mode == TensorMap::Mode::im2col;
  for (unsigned index = first_axis_; index < map.rank(); ++index) {
    const int64_t start = place.coordinates[index];
    Axis& axis = axes_[index] = {
        start, start, start + map.box[index], map.steps[index], 0, index == 0 ? run_size_ : map.strides[index - 1]};
    if (map.is_interleaved() && index + 2 == map.rank()) {
      axis.end = start + 1;
    } else if (is_im2col && index == map.last_axis) {
      axis.end = INT64_MAX;
    } else if (is_im2col) {
      axis.restart = map.lower_corner[index - first_axis_];
      axis.end = map.size(index) + map.upper_corner[index - first_axis_];
      axis.offset = place.offsets[index - first_axis_];
    } else {
      runs_ *= (map.box[index] + axis.step - 1) / axis.step;
    }
  }
  if (is_im2col || place.is_four_rows) runs_ = is_im2col ? map.box[1] : 4;
  if (map.is_interleaved()) return;
  const int64_t start = int64_t{place.coordinates[0]} * map.element_bits() / 8;
  int64_t end = map.size(0) * map.element_bits() / 8;
  if (place.stores) end = (end + 15) / 16 * 16;  // a card writes whole chunks, past the end of a row too
  first_address_ += uint64_t(start);
  first_ = uint32_t(std::clamp<int64_t>(-start, 0, run_size_));
  end_ = uint32_t(std::clamp<int64_t>(end - start, first_, run_size_));
}

const char* TensorBox::broken_rule() const {
  if (!map_.is_interleaved() && int64_t{place_.coordinates[0]} * map_.element_bits() % (8 * int64_t{chunk_size()}) != 0)
    return "a tensor copy's first coordinate must be a multiple of 16 bytes";
  if (place_.is_four_rows && (map_.box[1] != 1 || map_.is_interleaved()))
    return "a copy of four rows needs a tensor map whose box is one row";
  const auto is_negative = [](int32_t coordinate) { return coordinate < 0; };
  if (place_.stores && std::ranges::any_of(place_.coordinates, is_negative))
    return "a tensor store's coordinates must not be negative";
  if (place_.stores && map_.element == TensorMap::Element::b4_padded) return "padded 4-bit elements can only be loaded";
  for (unsigned index = 0; map_.mode == TensorMap::Mode::im2col && index + 2 < map_.rank(); ++index) {
    const Axis& axis = axes_[first_axis_ + index];
    if (axis.start < axis.restart || axis.start >= axis.end) return "an im2col copy must begin within its bounding box";
    if (place_.stores && (map_.lower_corner[index] < 0 || map_.upper_corner[index] > 0))
      return "an im2col store's bounding box must lie within the tensor";
  }
  return nullptr;
}

}  // namespace drywarp::isa
