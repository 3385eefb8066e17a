// How a value varies across the lanes of a warp, and how instructions carry that over.
#pragma once

#include "isa/state.h"
#include "ptx/ir/module.h"

#include <span>
#include <string>

namespace drywarp::isa {

// What code may assume about the shape of its blocks.
struct Geometry {
  static constexpr unsigned lane_bits = 5;
  static constexpr size_t boxes = (lane_bits + 1) * (lane_bits + 2) / 2, fillings = 5;
  static constexpr size_t count = (boxes + 1) * fillings;

  // Whether each warp is a box of threads. Its sides are then powers of two, and it starts at multiples of them. A side
  // is the block's own if the box extends along a later axis too.
  bool has_boxes = true;
  std::array<uint8_t, 3> side_bits{lane_bits, 0, 0};
  bool whole_warps = true;
  bool is_one_warp = false;
  bool has_half_warps = false;  // the block has at most 16 threads

  static Geometry of(Dim3 block);
  size_t index() const {
    const size_t area_bits = side_bits[0] + side_bits[1];
    const size_t box = has_boxes ? area_bits * (area_bits + 1) / 2 + side_bits[0] : boxes;
    return box * fillings + (has_half_warps ? 4 : (is_one_warp ? 2 : 0) + (whole_warps ? 1 : 0));
  }
};

// A linear value is a base, which only the run knows, plus a constant for each lane. The warp may be cut into two or
// four rows of lanes with a base each. Compiled code keeps the value of each row's first lane.
//
// An extended value is `base + scale * extend(index + constant)`: a 32-bit index on its way into a 64-bit address. It
// is linear too unless the index wraps around within a row, which the access then tests. Code keeps the bases, and the
// index of each row's first lane.
struct LaneShape {
  enum class Kind : uint8_t { unknown, linear, varying };
  static constexpr unsigned max_rows = 4;
  static constexpr Mask first_lanes = 0x0101'0101;  // of any rows

  struct Extension {
    int64_t scale = 0;  // 0 where there is none
    bool is_signed = false;

    bool operator==(const Extension&) const = default;
  };

  Kind kind = Kind::unknown;
  uint8_t rows = 1;
  Extension extension;
  uint64_t zeros = 0;  // bits known to be clear: of the bases, or of a varying value
  Lanes<uint64_t> constants{};

  static LaneShape uniform(uint64_t zeros = 0) { return {.kind = Kind::linear, .zeros = zeros}; }
  static LaneShape varying(uint64_t zeros = 0) { return {.kind = Kind::varying, .zeros = zeros}; }
  static LaneShape constant(uint64_t value);

  bool is_linear() const { return kind == Kind::linear; }
  bool is_extended() const { return extension.scale != 0; }
  bool is_known() const { return is_linear() && !is_extended() && zeros == UINT64_MAX; }  // it is its constants
  bool is_flat() const { return rows_with_stride(0) == rows; }                            // the same within each row
  bool is_uniform() const { return rows == 1 && is_flat(); }
  bool is_scalar() const { return is_uniform() && !is_extended(); }  // code keeps one number for it

  unsigned row_length() const { return warp_size / rows; }
  unsigned row_of(unsigned lane) const { return lane / row_length(); }
  // How much more a lane has than the first of its row: of the value or the index, and of the value if no index wraps.
  int64_t offset(unsigned lane) const { return int64_t(constants[lane] - constants[lane & -row_length()]); }
  int64_t distance(unsigned lane) const {
    return is_extended() ? int64_t(uint64_t(offset(lane)) * uint64_t(extension.scale)) : offset(lane);
  }
  // The fewest rows in which each lane has `stride` more than the one before, or 0 if there are too many.
  unsigned rows_with_stride(int64_t stride) const;
  // Bits known to be clear in every lane.
  uint64_t lane_zeros() const;

  // Equal for shapes whose lanes follow in the same way from what code keeps.
  std::string key() const;

  bool operator==(const LaneShape&) const = default;
};

// The same value, if its index does not wrap.
LaneShape without_extension(LaneShape shape);

// The most precise shape that both have.
LaneShape join(const LaneShape& a, const LaneShape& b);

// Those of an instruction's sources, given those of the registers.
std::vector<LaneShape> source_shapes(const ptx::Instruction& instruction, std::span<const LaneShape> registers);

// The shape of each of an unguarded instruction's results, given those of its sources, none of which is unknown.
//
// A row's first lane of a linear result is what the instruction makes of that lane of its sources. If the result is
// extended, the one source that is flat in no rows gives it its index, and counts as its own base, or as 0 without one.
LaneShape infer_shape(const ptx::Instruction& instruction, std::span<const LaneShape> sources, Geometry geometry);

// Whether that shape holds only if the first source is not negative, which the code must then test. It is so where a
// thread's index is divided as an `int`.
bool assumes_no_sign(const ptx::Instruction& instruction, std::span<const LaneShape> sources);

// By register, the shape that it is likely to have in most warps: those whose lanes do not part, and in which no index
// is clamped, wraps around, or passes from one row of an array to the next. None is extended.
std::vector<LaneShape> guess_shapes(const ptx::Body& body, Geometry geometry);

}  // namespace drywarp::isa
