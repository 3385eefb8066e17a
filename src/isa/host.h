// What instructions use of the host's processor: its wide vectors and its rounding modes.
#pragma once

#include <cfenv>

#include "isa/operation.h"
#include "support/host/processor.h"

namespace drywarp::isa {

// A table, because vector units test a mask against it faster than they shift.
alignas(32) inline constexpr Lanes<Mask> lane_bits = [] {
  Lanes<Mask> bits{};
  for (unsigned lane = 0; lane < warp_size; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

// Whether definitions use the handlers that were compiled for wide vectors. Both kinds give the
// same bits; tests turn the wide ones off to show it.
bool uses_wide_vectors();
void allow_wide_vectors(bool allowed);
// For matrices, which have code for two widths: 16, 8, or 0 without wide vectors.
unsigned vector_lanes_in_use();
void limit_vector_lanes(unsigned lanes);

template <Handler Run>
DRYWARP_WIDE_VECTORS void with_wide_vectors(const Operation& operation, Warp& warp, Mask active) {
  Run(operation, warp, active);
}

template <Handler Wide, Handler Portable = Wide>
Handler fastest() {
  return uses_wide_vectors() ? with_wide_vectors<Wide> : Portable;
}

// Copies the active lanes of `values`. Only for handlers that use wide vectors.
void store_masked(uint32_t* target, const uint32_t* values, Mask active);
void store_masked(uint64_t* target, const uint64_t* values, Mask active);

enum class Rounding : uint8_t { nearest_even, toward_zero, down, up, nearest_away, stochastic };

// The host rounds this way while the object lives; it lacks the last two. Otherwise threads that run instructions
// keep the default floating-point environment.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding) : changed_(rounding != Rounding::nearest_even) {
    if (changed_) set(rounding);
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() {
    if (changed_) set(Rounding::nearest_even);
  }

 private:
  static void set(Rounding rounding) {
    host::set_rounding(std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD}[size_t(rounding)]);
  }

  bool changed_;
};

}  // namespace drywarp::isa
