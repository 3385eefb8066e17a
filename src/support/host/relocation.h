// What loading an object file needs to know of the host's machine code.
#pragma once

#include <elf.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace drywarp::host {

inline constexpr uint16_t elf_machine = EM_X86_64;

// Leads to a function that may be out of a relocation's reach: `jmp *2(%rip)`, two bytes of padding, the address.
struct Stub {
  std::array<uint8_t, 8> jump{0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc};
  const void* target = nullptr;
};

// Makes the code at `place` refer to `target`. False for a type that position-independent code does not use, or that
// needs more than `room` bytes.
bool relocate(uint32_t type, std::byte* place, size_t room, const std::byte* target);

}  // namespace drywarp::host
