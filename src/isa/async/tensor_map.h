// What a CUtensorMap holds. It is opaque, so the layout is not a card's. All zeros are a map that tensormap.replace can
// fill in.
#pragma once

#include <array>
#include <cstdint>

#include "isa/memory/swizzle.h"

namespace drywarp::isa {

struct TensorMap {
  static constexpr unsigned max_rank = 5;
  static constexpr unsigned alignment = 64;

  // These four are in the order of tensormap.replace's values.
  enum class Element : uint8_t {
    u8,
    u16,
    u32,
    s32,
    u64,
    s64,
    f16,
    f32,
    f32_ftz,
    f64,
    bf16,
    tf32,
    tf32_ftz,
    b4,
    b4_padded,  // in shared memory, each 16 elements begin 16 bytes
    b6_padded,
  };
  enum class Interleave : uint8_t { none, by_16_bytes, by_32_bytes };
  enum class SwizzleSpan : uint8_t { none, of_32_bytes, of_64_bytes, of_128_bytes };
  enum class SwizzleUnit : uint8_t { of_16_bytes, of_32_bytes, of_32_bytes_with_flips, of_64_bytes };
  enum class Mode : uint8_t { tiled, im2col };

  uint64_t address = 0;
  uint32_t unused = 0;  // CUTLASS and Triton clear a bit here, to get round a fault in some drivers
  uint8_t last_axis = 0;
  Mode mode = Mode::tiled;
  Element element = Element::u8;
  Interleave interleave = Interleave::none;
  std::array<uint64_t, max_rank - 1> strides{};   // in bytes, of the axes from the second on
  std::array<uint32_t, max_rank> last_indices{};  // the sizes less one
  std::array<uint16_t, max_rank> box{};           // for im2col, the channels and then the pixels
  std::array<uint8_t, max_rank> steps{};
  SwizzleSpan swizzle_span = SwizzleSpan::none;
  SwizzleUnit swizzle_unit = SwizzleUnit::of_16_bytes;
  uint8_t fills_with_nan = 0;
  std::array<int16_t, max_rank - 2> lower_corner{}, upper_corner{};
  std::array<uint8_t, 30> zeros{};

  unsigned rank() const { return last_axis + 1U; }
  int64_t size(unsigned axis) const { return int64_t{last_indices[axis]} + 1; }
  unsigned element_bits() const;
  bool is_padded() const { return element >= Element::b4_padded; }
  bool is_interleaved() const { return interleave != Interleave::none; }
  // Of those that im2col walks along.
  unsigned first_spatial_axis() const { return is_interleaved() ? 0 : 1; }
  Swizzle swizzle() const;

  // The first of a card's rules that it breaks, or null. No other member may be used on a map that breaks one.
  const char* broken_rule() const;
};

static_assert(sizeof(TensorMap) == 128);

}  // namespace drywarp::isa
