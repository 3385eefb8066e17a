// The only part of the loader's hooks that depends on the processor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace drywarp::loader {

// Compilers start functions at multiples of this, so a short one is followed by padding that a jump may use.
inline constexpr uint64_t function_alignment = 16;

using Jump = std::array<uint8_t, 13>;

// Works from any address, and leaves the arguments and the return address as they are.
Jump jump_to(uint64_t target);

// Each stub ignores its arguments, and returns what drywarp_stub_called does for its index.
inline constexpr size_t stub_count = 16384;
uintptr_t stub_address(size_t index);
extern "C" intptr_t drywarp_stub_called(uint32_t stub);

using Tag = std::array<uint8_t, 15>;

// Goes before a jump, and passes a value as the last floating-point argument in a register, which CUDA never uses.
Tag tag_with(uint64_t value);

}  // namespace drywarp::loader
