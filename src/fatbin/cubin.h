// What a cubin says of its kernels' use of the card.
#pragma once

#include "fatbin/elf.h"

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace drywarp::fatbin {

struct KernelResources {
  unsigned registers = 0;       // For each thread.
  uint64_t shared_bytes = 0;    // Static, without the part that the system reserves.
  uint64_t local_bytes = 0;     // The stack of each thread, as far as the assembler could bound it.
  uint64_t constant_bytes = 0;  // The __constant__ variables of the whole cubin.
};

// By the kernel's mangled name.
using ResourceTable = std::map<std::string, KernelResources, std::less<>>;

// Throws Error on damage.
ResourceTable read_resources(const ElfFile& cubin);

}  // namespace drywarp::fatbin
