// What a cubin says of its kernels' use of the card.
#pragma once

#include "fatbin/elf.h"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace drywarp::fatbin {

struct KernelResources {
  unsigned registers = 0;       // For each thread.
  uint64_t shared_bytes = 0;    // Static, without the part that the system reserves.
  uint64_t local_bytes = 0;     // The stack of each thread, as far as the assembler could bound it.
  uint64_t constant_bytes = 0;  // The __constant__ variables of the whole cubin.
};

// By the kernel's mangled name.
using ResourceTable = std::map<std::string, KernelResources, std::less<>>;

struct KernelSignature {
  std::map<uint64_t, uint64_t> parameters;  // Their sizes, by offset.
  std::optional<uint64_t> max_threads;
};

struct CubinVariable {
  std::string_view name;
  const char* space;  // "global", "constant" or "managed"
  uint64_t size;
};

// All of these throw Error on damage.

ResourceTable read_resources(const ElfFile& cubin);
// By the kernel's mangled name.
std::map<std::string, KernelSignature> read_signatures(const ElfFile& cubin);
std::vector<CubinVariable> read_variables(const ElfFile& cubin);
// 90 for sm_90.
unsigned cubin_architecture(std::string_view cubin);

}  // namespace drywarp::fatbin
