// The copies of NVIDIA's runtime and libraries that are linked into an object.
#pragma once

#include "fatbin/elf.h"

#include <optional>
#include <vector>

namespace drywarp::loader {

// An object's own copy of cudart.
struct StaticCudart {
  std::vector<fatbin::Symbol> symbols;  // All the object's; views into its file.
  unsigned version;                     // 12 or 13.
};

// Throws Error for a file of the host's into which drywarp cannot be loaded.
void require_loadable(const fatbin::ElfFile& elf, bool has_device_code);

// Throws Error if the object has a copy of one of the libraries that drywarp replaces.
void refuse_static_libraries(const fatbin::ElfFile& elf);

// Empty where the object has no copy. Throws Error where it has one that cannot be taken over.
std::optional<StaticCudart> find_static_cudart(const fatbin::ElfFile& elf);

}  // namespace drywarp::loader
