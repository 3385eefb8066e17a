// Overwrites the entry points of a statically linked cudart with jumps to drywarp's.
#pragma once

#include "fatbin/elf.h"
#include "support/file.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace drywarp::loader {

// A loaded object that has its own copy of cudart.
struct StaticCudart {
  MappedFile file;
  std::vector<fatbin::Symbol> symbols;  // Views into `file`.
  uint64_t base;                        // What the loader added to each address.
  unsigned version;                     // 12 or 13.
};

// Throws Error for a file of the host's into which drywarp cannot be loaded.
void require_loadable(const fatbin::ElfFile& elf, bool has_device_code);

// Empty where the object has no copy. Throws Error where it has one that cannot be taken over.
std::optional<StaticCudart> find_static_cudart(const char* path, uint64_t base);

class Takeover {
 public:
  // Of libdrywarp.so, which must be mapped but need not be relocated yet.
  Takeover(std::string library_path, uint64_t library_base)
      : library_path_(std::move(library_path)), library_base_(library_base) {}

  // Redirects every entry point, so that no call can reach NVIDIA's code with half the state. Throws Error.
  void redirect(const StaticCudart& cudart) const;

 private:
  std::string library_path_;
  uint64_t library_base_;
};

}  // namespace drywarp::loader
