// Where a function keeps its registers, and the memory that holds them.
#pragma once

#include <vector>

#include "isa/operation.h"
#include "ptx/analysis/liveness.h"

namespace drywarp::machine {

// Registers share a slot where their lives do not overlap in the order of the blocks. A life has no holes, so even a
// write of all 32 lanes harms no register that lanes waiting further on still need; compiled code relies on that.
struct RegisterLayout {
  static constexpr uint32_t sink = 0;  // for results that go nowhere

  std::vector<uint32_t> offsets;  // by register
  uint32_t size = 0;
};

RegisterLayout lay_out_registers(const ptx::Code& code, const ptx::Liveness& liveness, bool shares_slots = true);

// Bytes on cache lines of their own.
class LaneBuffer {
 public:
  static constexpr size_t alignment = 64;

  std::byte* data() { return reinterpret_cast<std::byte*>(lines_.data()); }
  const std::byte* data() const { return reinterpret_cast<const std::byte*>(lines_.data()); }
  // Never shrinks, and keeps the contents.
  void reserve(size_t size) {
    if (size > lines_.size() * alignment) lines_.resize((size + alignment - 1) / alignment);
  }

 private:
  struct alignas(alignment) Line {
    std::array<std::byte, alignment> bytes;
  };

  std::vector<Line> lines_;
};

// Copies some lanes of one register.
void copy_lanes(ptx::Storage storage, isa::Mask lanes, const std::byte* from, std::byte* to);

}  // namespace drywarp::machine
