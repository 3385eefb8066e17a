// The special registers that depend on nothing but the lane.
#pragma once

#include "isa/state.h"
#include "ptx/ir/vocabulary.h"

namespace drywarp::isa {

// %laneid and the %lanemask family.
constexpr uint32_t lane_special(ptx::Special special, unsigned lane) {
  const Mask below = lane_bit(lane) - 1;
  switch (special) {
    case ptx::Special::lanemask_eq: return lane_bit(lane);
    case ptx::Special::lanemask_lt: return below;
    case ptx::Special::lanemask_le: return below | lane_bit(lane);
    case ptx::Special::lanemask_ge: return ~below;
    case ptx::Special::lanemask_gt: return ~(below | lane_bit(lane));
    default: return lane;
  }
}

}  // namespace drywarp::isa
