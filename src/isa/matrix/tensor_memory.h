// A block's tensor memory, which cards of compute capability 10 keep accumulators in: 128 lanes of 512 words.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "isa/fault.h"
#include "isa/matrix/shared_matrix.h"

namespace drywarp::isa {

struct TensorAddress {
  uint32_t lane = 0;
  uint32_t column = 0;

  static TensorAddress of(uint32_t word) { return {word >> 16, word & 0xffff}; }
};

// It is kept as core matrices of 8 lanes by 4 columns, so that the products read and write it in place.
class TensorMemory {
 public:
  static constexpr unsigned lanes = 128;
  static constexpr unsigned columns = 512;
  static constexpr unsigned lanes_of_warp = lanes / warpgroup_warps;

  // For the next block. False if the one before has left some allocated.
  bool reset() {
    may_allocate_ = true;
    return std::exchange(allocated_, 0) == 0;
  }

  // These take a legal number of columns. The first gives nothing if there is no room.
  std::optional<uint32_t> allocate(uint32_t count);
  void free(uint32_t first, uint32_t count) { allocated_ &= ~units_of(first, count); }
  bool is_allocated(uint32_t first, uint32_t count) const {
    return count <= columns && first <= columns - count && (units_of(first, count) & ~allocated_) == 0;
  }
  bool may_allocate() const { return may_allocate_; }
  void relinquish() { may_allocate_ = false; }

  // Only for allocated columns. The first has the 8 lanes and 4 columns around that cell.
  CoreMatrix& matrix(unsigned lane, unsigned column) const { return cells_->matrices[lane / 8][column / 4]; }
  uint32_t& cell(unsigned lane, unsigned column) const { return matrix(lane, column)[lane % 8 * 4 + column % 4]; }

 private:
  static constexpr unsigned unit = 32;  // of allocation, in columns

  struct alignas(64) Cells {
    std::array<std::array<CoreMatrix, columns / 4>, lanes / 8> matrices{};
  };

  static uint32_t units_of(uint32_t first, uint32_t count) {
    return (1U << (first + count + unit - 1) / unit) - (1U << first / unit);
  }

  std::unique_ptr<Cells> cells_;
  uint32_t allocated_ = 0;  // a bit for each unit
  bool may_allocate_ = true;
};

// What the tcgen05 instructions that one thread issues have in common. Each member faults where a rule is broken.
class IssuedOperands {
 public:
  IssuedOperands(const Operation& operation, const Warp& warp, unsigned lane)
      : operation_(operation), warp_(warp), lane_(lane) {}

  void require(bool holds, const char* rule) const {
    if (!holds) raise_illegal(operation_, lane_, rule);
  }
  uint32_t word(size_t source) const {
    return uint32_t(operation_.source<uint32_t>(warp_, source)[lane_] + operation_.offset(source));
  }
  SharedMatrix shared_matrix(size_t source, unsigned element_bits, bool is_transposed) const;
  // The rank of the first block that it works on; for a pair, the other follows.
  unsigned first_rank(bool is_for_pair) const;
  TensorMemory& memory_of(unsigned rank) const { return warp_.block->cluster_tensor_memory[rank]; }
  void require_columns(unsigned rank, uint32_t first, uint32_t count) const;
  // Lists the core matrices of some lines.
  void list_matrix(const SharedMatrix& matrix, unsigned rank, unsigned lines, unsigned depth,
                   StretchVisitor visit) const;

 private:
  const Operation& operation_;
  const Warp& warp_;
  unsigned lane_;
};

}  // namespace drywarp::isa
