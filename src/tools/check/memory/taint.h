// The shadow of a register in one lane: which of its bytes are unwritten, and where those came from.
#pragma once

#include <cstdint>

#include "isa/state.h"

namespace drywarp::check {

// 0 for a written value. Otherwise an origin, above bits that say what is still sound. So the result of arithmetic is
// the greatest of its operands' taints with those bits cleared, which takes two vector instructions.
using Taint = uint32_t;
using Taints = isa::Lanes<Taint>;

namespace taint {

inline constexpr Taint written_bytes = 0xFF;  // a bit for each
inline constexpr Taint copied = 0x100;        // the unwritten bytes were only moved, as padding is
inline constexpr unsigned origin_shift = 9;
inline constexpr Taint origin_bits = ~Taint{0} << origin_shift;

// The first origins are sites that read an unwritten register; the others are numbered by each cluster's checker.
constexpr Taint fresh(uint32_t origin) { return (origin + 1) << origin_shift | copied; }
constexpr uint32_t origin_of(Taint taint) { return (taint >> origin_shift) - 1; }

// Among the lowest `size` bytes.
constexpr uint32_t unwritten_bytes(Taint taint, uint32_t size) { return taint == 0 ? 0 : ~taint & ((1U << size) - 1); }

}  // namespace taint

}  // namespace drywarp::check
