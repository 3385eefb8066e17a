// Copies and fills of up to three dimensions: what they are, when a card accepts them, and their execution.
#pragma once

#include <driver_types.h>

#include <memory>
#include <vector>

#include "runtime/memory/memory.h"

namespace drywarp::runtime {

struct Extent {
  size_t width = 0;  // in bytes
  size_t height = 1;
  size_t depth = 1;

  bool operator==(const Extent&) const = default;
  size_t bytes() const { return width * height * depth; }
  bool empty() const { return width == 0 || height == 0 || depth == 0; }
};

// Where the rows of an extent lie.
struct Rows {
  Address start = 0;
  size_t pitch = 0;
  size_t slice_pitch = 0;
  std::optional<MemoryKind> kind;  // found by `locate`, like the rest; nothing for the host's pageable memory
  unsigned device = 0;
  Owner owner = Owner::program;
  bool has_synchronous_transfers = false;

  bool pageable() const { return !kind; }
  bool on_host() const { return !kind || kind == MemoryKind::pinned || kind == MemoryKind::registered; }
};

inline bool is_dense(const Rows& rows, const Extent& extent) {
  return (extent.height == 1 || rows.pitch == extent.width) &&
         (extent.depth == 1 || rows.slice_pitch == extent.width * extent.height);
}

inline size_t offset_of_row(const Rows& rows, const Extent& extent, size_t row) {
  return row / extent.height * rows.slice_pitch + row % extent.height * rows.pitch;
}

struct Copy {
  Rows to;
  Rows from;
  Extent extent;
  std::shared_ptr<const std::vector<std::byte>> staged;  // keeps alive what `from` points to, after `stage`
  // As the program gave them, for graphs. Only a call that takes the structure leaves one.
  cudaMemcpyKind direction = cudaMemcpyDefault;
  std::shared_ptr<const cudaMemcpy3DParms> description;
};

// A call that waits for such a copy returns once the source is staged, and the last bytes may still be on their way.
inline bool lands_late(const Copy& copy) { return copy.from.pageable() && copy.to.kind == MemoryKind::device; }

struct Fill {
  Rows to;
  Extent extent;
  uint32_t value = 0;
  uint32_t element_size = 1;
};

inline bool lands_late(const Fill& /*fill*/) { return false; }

// These find what kind of memory the rows lie in, and fail as a card does unless it holds them and suits the call.
void locate(Copy& copy, cudaMemcpyKind direction, const Memory& memory);
void locate(Fill& fill, const Memory& memory);

// Reads the source now, so that the program may reuse it while the copy waits for its turn.
void stage(Copy& copy, const Memory& memory);

// False if the memory has been freed since it was located. Large transfers use up to `threads` threads.
bool perform(const Copy& copy, const Memory& memory, unsigned threads);
bool perform(const Fill& fill, const Memory& memory, unsigned threads);

}  // namespace drywarp::runtime
