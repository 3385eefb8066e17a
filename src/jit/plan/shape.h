// How a value varies across the lanes of a warp, and how instructions carry that over.
#pragma once

#include <span>

#include "machine/program/compiled_routine.h"
#include "ptx/ir/instruction.h"

namespace drywarp::jit {

// In column c of a row (see machine::Geometry), a linear value is
//
//   base + stride * c + scale * extend(index + index_stride * c)
//
// where base and index are known only at run time. The last term is a 32-bit index on its way into a 64-bit address: it
// is linear too unless the index wraps around within the row, which the access then tests with one comparison.
struct LaneShape {
  enum class Kind : uint8_t { unknown, linear, varying };

  struct Extension {
    int64_t scale = 0;  // 0 where there is no such term
    int32_t index_stride = 0;
    bool is_signed = false;

    bool operator==(const Extension&) const = default;
  };

  Kind kind = Kind::unknown;
  bool by_row = false;  // each row has a base and an index of its own
  int64_t stride = 0;
  Extension extension;
  uint64_t zeros = 0;  // bits known to be clear: of the base, or of a varying value

  static LaneShape uniform(uint64_t zeros = 0) { return {.kind = Kind::linear, .zeros = zeros}; }
  static LaneShape varying(uint64_t zeros = 0) { return {.kind = Kind::varying, .zeros = zeros}; }

  bool is_linear() const { return kind == Kind::linear; }
  bool is_extended() const { return extension.scale != 0; }
  // The same within each row.
  bool is_flat() const { return is_linear() && stride == 0 && !is_extended(); }
  bool is_uniform() const { return is_flat() && !by_row; }
  int64_t total_stride() const {
    return int64_t(uint64_t(stride) + uint64_t(extension.scale) * uint64_t(extension.index_stride));
  }
  // The bits known to be clear in every lane.
  uint64_t lane_zeros() const;

  bool operator==(const LaneShape&) const = default;
};

// That of a value's lower word.
LaneShape truncated(const LaneShape& shape);

// The most precise shape that both have.
LaneShape join(const LaneShape& a, const LaneShape& b);

// The shape of each of an unguarded instruction's results, given those of its sources, none of which is unknown.
//
// A linear result's base is what the instruction makes of its sources' bases. If the result is extended, so is one
// source, whose index it takes over; or else a source with a stride becomes the index, and counts as 0 in the base.
LaneShape infer_shape(const ptx::Instruction& instruction, std::span<const LaneShape> sources,
                      machine::Geometry geometry);

// Whether that shape holds only if the first source is not negative, which the code must then test. It is so where a
// thread's index is divided as an `int`.
bool assumes_no_sign(const ptx::Instruction& instruction, std::span<const LaneShape> sources,
                     machine::Geometry geometry);

}  // namespace drywarp::jit
