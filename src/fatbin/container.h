// Fat binary containers: the PTX and machine code of one translation unit, for several architectures.
#pragma once

#include "fatbin/elf.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drywarp::fatbin {

// A view into its container's bytes, which must outlive it.
struct Image {
  enum class Kind { ptx, cubin, other };
  enum class Compression { none, lz4, zstd };

  // Far above any real module, and low enough that a damaged size cannot exhaust memory.
  static constexpr uint64_t max_size = uint64_t{1} << 30;

  Kind kind;
  unsigned arch;          // 90 for sm_90.
  bool is_arch_specific;  // sm_90a.
  unsigned major_version;
  unsigned minor_version;
  std::string_view assembler_options;  // What ptxas is to be given for this PTX.
  Compression compression;
  std::string_view stored;
  uint64_t size;  // Once decompressed.

  bool is_family_specific = false;  // sm_100f.

  // Whether a card of that architecture takes it.
  bool fits(unsigned card_arch) const;
  // Decompresses on each call. PTX comes without its trailing zeros.
  std::string contents() const;
};

struct Container {
  std::vector<Image> images;

  // The PTX that the card would take; failing that, the nearest, which is only good for looking at; or null.
  const Image* best_ptx(unsigned card_arch) const;
  // Machine code that the card could run: of its major version and no newer; or null.
  const Image* best_cubin(unsigned card_arch) const;
  // Machine code for the nearest architecture, or null.
  const Image* nearest_cubin(unsigned card_arch) const;
};

// All of these throw Error on damage, and decompress nothing.

// The containers that lie end to end in a section or a .fatbin file.
std::vector<Container> read_containers(std::string_view bytes);
// Every container of a host executable, shared library or object.
std::vector<Container> read_containers(const ElfFile& file);
// A container in this process's memory, whose header gives its extent.
Container container_at(const void* start);

}  // namespace drywarp::fatbin
