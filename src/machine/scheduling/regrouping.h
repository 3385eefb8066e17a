// Groups a grid's threads into the blocks that suit the host, where the kernel cannot tell.
//
// Rows of 32 threads are whole vectors, and long rows pass through memory in order.
#pragma once

#include <array>
#include <optional>

#include "isa/state.h"
#include "ptx/ir/control_flow.h"

namespace drywarp::machine {

struct Grouping {
  isa::Dim3 grid;
  isa::Dim3 block;
};

// The greatest multiple of `step` up to `most` that divides `extent`, or 0.
uint32_t greatest_divisor(uint32_t extent, uint32_t most, uint32_t step);

// What a kernel allows. By default, nothing.
class Regrouping {
 public:
  Regrouping() = default;
  // For a kernel that has no shared variables, and does not poll.
  explicit Regrouping(const ptx::Code& code, bool is_transposed = false);

  // The code with x and y exchanged, if that makes its lanes access neighbouring words and it cannot tell.
  std::optional<ptx::Code> transpose(const ptx::Code& code) const;

  bool threads_work_alone() const { return threads_work_alone_; }
  bool is_transposed() const { return is_transposed_; }
  // From the launch's axes to the code's, or back.
  isa::Dim3 orient(isa::Dim3 point) const { return is_transposed_ ? isa::Dim3{point.y, point.x, point.z} : point; }

  // The same threads at the same positions, on the code's axes. Blocks grow only as far as `least_blocks` of them are
  // left.
  Grouping choose(const Grouping& launched, uint64_t least_blocks) const;

 private:
  bool is_transposed_ = false;
  bool threads_work_alone_ = false;
  std::array<bool, 3> is_free_{};  // by axis
  bool accesses_follow_x_ = false;
  bool has_loops_ = false;
};

}  // namespace drywarp::machine
