// Rearranges the elements of core matrices.
#pragma once

#include "isa/matrix/tile_product.h"

namespace drywarp::isa {

inline constexpr unsigned line_size = 16;  // of a core matrix, in bytes

// Of 8 by 8 elements of 16 bits.
inline void transpose_halves(CoreMatrix& matrix) {
  using Line [[gnu::vector_size(line_size)]] = uint16_t;
  std::array<Line, 8> lines, mixed;
  std::memcpy(lines.data(), matrix.data(), sizeof lines);
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
    for (size_t at = 0; at < 4; ++at) {
      mixed[2 * at] = __builtin_shufflevector(lines[at], lines[at + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      mixed[2 * at + 1] = __builtin_shufflevector(lines[at], lines[at + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
    lines = mixed;
  }
  std::memcpy(matrix.data(), lines.data(), sizeof lines);
}

// Each line begins with 16 elements of 4 or 6 bits. Gives each a byte, and moves it up by `shift` there.
inline void spread_to_bytes(CoreMatrix& matrix, unsigned bits, unsigned shift) {
  for (size_t line = 0; line < 8; ++line) {
    __uint128_t packed = 0;
    std::memcpy(&packed, &matrix[4 * line], line_size);
    const uint32_t mask = (1U << bits) - 1;
    for (size_t word = 0; word < 4; ++word, packed >>= 4 * bits) {
      const auto four = uint32_t(packed);
      matrix[4 * line + word] = ((four & mask) | (four >> bits & mask) << 8 | (four >> 2 * bits & mask) << 16 |
                                 (four >> 3 * bits & mask) << 24)
                                << shift;
    }
  }
}

// Writes a register's active lanes.
inline void write_lanes(Lanes<uint32_t>& target, const Lanes<uint32_t>& values, Mask active) {
  if (active == all_lanes) {
    target = values;
    return;
  }
  for_each_lane(active, [&](unsigned lane) { target[lane] = values[lane]; });
}

}  // namespace drywarp::isa
