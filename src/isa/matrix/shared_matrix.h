// A or B in shared memory, as the descriptors of wgmma and tcgen05 lay it out.
#pragma once

#include "isa/description.h"
#include "isa/matrix/core_matrix.h"
#include "isa/memory/swizzle.h"

namespace drywarp::isa {

class SharedMatrix {
 public:
  // The swizzle's bits differ between the two families. With `is_transposed`, memory runs across the lines.
  SharedMatrix(uint64_t descriptor, Swizzle swizzle, unsigned element_bits, bool is_transposed)
      : start_(address_field(descriptor)),
        leading_(address_field(descriptor >> 16)),
        stride_(address_field(descriptor >> 32)),
        pattern_start_(uint32_t(descriptor >> 49 & 7) << 7),
        swizzle_(swizzle),
        element_size_(is_transposed ? element_bits / 8 : 0) {}

  // The core matrix of the 8 lines from `first_line` on, and the `part`-th 16 bytes along them.
  void read(const std::byte* shared, unsigned first_line, unsigned part, CoreMatrix& matrix) const {
    auto* const bytes = reinterpret_cast<std::byte*>(matrix.data());
    if (element_size_ == 0 || element_size_ == 2) {
      size_t at = 0;
      for_each_piece(first_line, part, [&](uint32_t address, size_t /*size*/) {
        std::memcpy(bytes + line_size * at++, shared + address, line_size);
      });
      if (element_size_ == 2) transpose_halves(matrix);
      return;
    }
    size_t at = 0;
    for_each_piece(first_line, part, [&](uint32_t address, size_t size) {
      for (size_t from = 0; from < size; from += element_size_, ++at)
        std::memcpy(bytes + at % 8 * line_size + at / 8 * element_size_, shared + address + from, element_size_);
    });
  }

  // Those of the first `tiles` eights of lines, with `depth` for each.
  void read_tiles(const std::byte* shared, unsigned tiles, unsigned depth, CoreMatrix* matrices) const {
    // Usually the swizzle repeats from each eight to the next.
    const bool repeats = element_size_ == 0 && start_ + tiles * stride_ + depth * leading_ < address_mask - 1024 &&
                         swizzle_.flipped_bits(stride_) == 0 && (stride_ % 128 == 0 || swizzle_.span == line_size);
    const uint32_t stride = stride_;
    for (unsigned part = 0; part < depth; ++part) {
      std::array<uint32_t, 8> lines{};
      if (repeats)
        for_each_piece(0, part, [&, at = 0](uint32_t address, size_t /*size*/) mutable { lines[at++] = address; });
      for (unsigned tile = 0; tile < tiles; ++tile) {
        CoreMatrix& matrix = matrices[tile * depth + part];
        if (!repeats) {
          read(shared, 8 * tile, part, matrix);
          continue;
        }
#pragma GCC unroll 8
        for (size_t line = 0; line < 8; ++line)
          std::memcpy(&matrix[4 * line], shared + size_t{tile} * stride + lines[line], line_size);
      }
    }
  }

  // Calls `visit(address, size)` for the bytes of that core matrix, in the order of memory's own lines.
  template <class Visit>
  void for_each_piece(unsigned first_line, unsigned part, Visit visit) const {
    const uint32_t span = swizzle_.span;
    if (element_size_ == 0) {
      const uint32_t byte = part * line_size;
      const uint32_t first =
          start_ + first_line / 8 * stride_ + (byte >> std::countr_zero(span)) * leading_ + (byte & (span - 1));
#pragma GCC unroll 8
      for (uint32_t line = 0; line < 8; ++line) visit(place(first + line * span), line_size);
      return;
    }
    const bool is_swizzled = span != line_size;
    const uint32_t across = is_swizzled ? leading_ : stride_, along = is_swizzled ? stride_ : leading_;
    const uint32_t steps = line_size / element_size_, steps_in_atom = swizzle_.unit == line_size ? 8 : 4;
    const uint32_t begin = first_line * element_size_, size = std::min(8 * element_size_, line_size);
    for (uint32_t k = part * steps; k < (part + 1) * steps; ++k) {
      const uint32_t line = start_ + (k >> std::countr_zero(steps_in_atom)) * along + (k & (steps_in_atom - 1)) * span;
      for (uint32_t byte = begin; byte < begin + 8 * element_size_; byte += size)
        visit(place(line + (byte >> std::countr_zero(span)) * across + (byte & (span - 1))), size);
    }
  }

 private:
  static constexpr uint32_t address_mask = 0x3ffff;

  static uint32_t address_field(uint64_t bits) { return uint32_t(bits << 4) & address_mask; }
  uint32_t place(uint32_t address) const {
    return (address ^ swizzle_.flipped_bits(address - pattern_start_)) & address_mask;
  }

  uint32_t start_, leading_, stride_, pattern_start_;
  Swizzle swizzle_;
  uint32_t element_size_;  // 0 unless it is transposed
};

// For the description of an instruction whose source `descriptor` names one.
inline Access matrix_read(unsigned descriptor, Footprint footprint) {
  return {.address = uint8_t(descriptor),
          .space = ptx::Space::shared,
          .data = Access::Data::other,
          .reads = true,
          .ordering = {.proxy = Proxy::async},
          .size = line_size,
          .element_size = 8,
          .footprint = footprint};
}

}  // namespace drywarp::isa
