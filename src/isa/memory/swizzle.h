// How tensor copies and tensor cores permute a tile in shared memory, so that its columns spread over the banks.
#pragma once

#include <cstdint>

namespace drywarp::isa {

// Within each span, units change places by the number of the 128-byte line that they lie in.
struct Swizzle {
  uint32_t span = 16;  // which is no swizzle at all
  uint32_t unit = 16;

  constexpr uint32_t flipped_bits(uint32_t address) const { return (address >> 7) * unit & (span - unit); }
};

}  // namespace drywarp::isa
