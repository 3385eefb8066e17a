#include "isa/host.h"

#include <atomic>

namespace drywarp::isa {
namespace {

std::atomic<bool> wide_vectors_allowed = true;
std::atomic<unsigned> vector_lane_limit = 16;

// Bit operations keep the compiler from using masked store instructions, which some processors run very slowly.
template <class T>
void blend(T* __restrict target, const T* __restrict values, Mask active) {
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const T chosen = (active & lane_bits[lane]) != 0 ? ~T{0} : T{0};
    target[lane] ^= (target[lane] ^ values[lane]) & chosen;
  }
}

}  // namespace

bool uses_wide_vectors() {
  static const bool present = host::has_wide_vectors();
  return present && wide_vectors_allowed.load(std::memory_order_relaxed);
}

void allow_wide_vectors(bool allowed) { wide_vectors_allowed = allowed; }

unsigned vector_lanes_in_use() {
  static const unsigned present = host::most_vector_lanes();
  return uses_wide_vectors() ? std::min(present, vector_lane_limit.load(std::memory_order_relaxed)) : 0;
}

void limit_vector_lanes(unsigned lanes) { vector_lane_limit = lanes; }

DRYWARP_WIDE_VECTORS void store_masked(uint32_t* target, const uint32_t* values, Mask active) {
  blend(target, values, active);
}

DRYWARP_WIDE_VECTORS void store_masked(uint64_t* target, const uint64_t* values, Mask active) {
  blend(target, values, active);
}

}  // namespace drywarp::isa
