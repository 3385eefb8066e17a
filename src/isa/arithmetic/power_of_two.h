// The constants of ex2, which every expf() ends in. The JIT repeats the definition's steps with them.
#pragma once

#include <array>

namespace drywarp::isa::power_of_two_steps {

// Beyond these the result is 0 or infinite.
inline constexpr float least = -160;
inline constexpr float greatest = 130;
// Adding it leaves the nearest integer in the low bits.
inline constexpr float integer_shift = 0x1.8p23F;
// A polynomial for 2^x from -0.5 to 0.5, highest power first.
inline constexpr std::array<float, 7> series{
    0x1.44138ap-13F, 0x1.5f0890p-10F, 0x1.3b2a54p-7F, 0x1.c6af6cp-5F, 0x1.ebfbe0p-3F, 0x1.62e430p-1F, 1};

}  // namespace drywarp::isa::power_of_two_steps
