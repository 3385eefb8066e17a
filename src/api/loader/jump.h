// The only part of the takeover that depends on the processor: the machine code of a jump.
#pragma once

#include <array>
#include <cstdint>

namespace drywarp::loader {

// Compilers start functions at multiples of this, so a short one is followed by padding that a jump may use.
inline constexpr uint64_t function_alignment = 16;

using Jump = std::array<uint8_t, 13>;

// Works from any address, and leaves the arguments and the return address as they are.
Jump jump_to(uint64_t target);

using Tag = std::array<uint8_t, 15>;

// Goes before a jump, and passes a value as the last floating-point argument in a register, which CUDA never uses.
Tag tag_with(uint64_t value);

}  // namespace drywarp::loader
