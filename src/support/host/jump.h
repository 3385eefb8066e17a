// The machine code with which the loader's hooks lead a program's calls elsewhere.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace drywarp::host {

// Compilers start functions at multiples of this, so a short one is followed by padding that a jump may use.
inline constexpr uint64_t function_alignment = 16;

using Jump = std::array<uint8_t, 13>;

// Works from any address, and leaves the arguments and the return address as they are.
Jump jump_to(uint64_t target);

// Each stub ignores its arguments, and returns what drywarp_stub_called does for its index. The user defines that.
inline constexpr size_t stub_count = 16384;
uintptr_t stub_address(size_t index);
extern "C" intptr_t drywarp_stub_called(uint32_t stub);

}  // namespace drywarp::host

// Defines an exported function that only jumps to where a variable points.
#define DRYWARP_FORWARDING_FUNCTION(name, pointer)                                                  \
  asm(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ": jmp *" #pointer \
      "(%rip)\n.size " #name ", . - " #name "\n.popsection");
