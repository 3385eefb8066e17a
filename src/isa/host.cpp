// Detects the host's vector unit, and stores lanes under a mask with it.
#include "isa/host.h"

#include <atomic>
#include <cfenv>

namespace drywarp::isa {
namespace {

bool has_wide_vectors() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
#else
  return true;
#endif
}

std::atomic<bool> wide_vectors_allowed = true;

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
  static const bool present = has_wide_vectors();
  return present && wide_vectors_allowed.load(std::memory_order_relaxed);
}

// Not inline, so that no arithmetic can be moved across it.
[[gnu::noinline]] void RoundingScope::set(Rounding rounding) {
#if defined(__x86_64__)
  // fesetround would also set the mode of the x87 unit, which takes much longer.
  constexpr unsigned exceptions_masked = 0x1f80;
  constexpr std::array<unsigned, 4> modes{0, 0x6000, 0x2000, 0x4000};
  __builtin_ia32_ldmxcsr(exceptions_masked | modes[size_t(rounding)]);
#else
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(modes[size_t(rounding)]);
#endif
}

void allow_wide_vectors(bool allowed) { wide_vectors_allowed = allowed; }

DRYWARP_WIDE_VECTORS void store_masked(uint32_t* target, const uint32_t* values, Mask active) {
  blend(target, values, active);
}

DRYWARP_WIDE_VECTORS void store_masked(uint64_t* target, const uint64_t* values, Mask active) {
  blend(target, values, active);
}

}  // namespace drywarp::isa
