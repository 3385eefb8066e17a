// The lane from which a shuffle takes each lane's value.
#pragma once

#include "ptx/ir/instruction.h"

namespace drywarp::isa {

struct ShuffleOrigin {
  int32_t lane;
  bool is_in_range;  // or else the lane keeps its own value
};

// `c` holds the mask of the bits that name a segment, above the lane at which a segment is clamped.
constexpr ShuffleOrigin shuffle_origin(ptx::Modifier mode, int32_t lane, uint32_t b, uint32_t c) {
  using ptx::Modifier;
  const auto step = int32_t(b & 31);
  const auto segment = int32_t(c >> 8 & 31);
  const int32_t limit = (lane & segment) | (int32_t(c & 31) & ~segment);
  const int32_t origin = mode == Modifier::up     ? lane - step
                         : mode == Modifier::down ? lane + step
                         : mode == Modifier::bfly ? lane ^ step
                                                  : (lane & segment) | (step & ~segment);
  const bool is_in_range = mode == Modifier::up ? origin >= limit : origin <= limit;
  return {is_in_range ? origin : lane, is_in_range};
}

}  // namespace drywarp::isa
