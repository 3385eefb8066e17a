#include "support/host/processor.h"

#include <cpuid.h>
#include <fmt/core.h>

#include <array>

namespace drywarp::host {

bool has_wide_vectors() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}

unsigned most_vector_lanes() {
  if (!has_wide_vectors()) return 0;
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? 16 : 8;
}

std::string processor_identity() {
  std::array<unsigned, 4> basic{};
  std::array<unsigned, 4> extended{};
  __get_cpuid(1, &basic[0], &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 0, &extended[0], &extended[1], &extended[2], &extended[3]);
  return fmt::format("{:x} {:x} {:x} {:x} {}", basic[0], basic[2], extended[1], extended[2],
                     __builtin_cpu_supports("avx512f") != 0);
}

// Not inline, so that no arithmetic can be moved across it. MXCSR has the same two bits as FE_*, three places higher.
[[gnu::noinline]] void set_rounding(int mode) {
  constexpr unsigned exceptions_masked = 0x1f80;
  __builtin_ia32_ldmxcsr(exceptions_masked | unsigned(mode) << 3);
}

}  // namespace drywarp::host
