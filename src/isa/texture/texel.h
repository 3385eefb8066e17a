// How a texture unit reads and blends texels.
#pragma once

#include <span>

#include "isa/texture/image.h"

namespace drywarp::isa {

// Weights have eight fractional bits.
inline constexpr uint32_t whole_weight = 256;

struct Tap {
  Texel texel;
  uint32_t weight;
};

// The texels around a point in one slice of one level.
using Quad = std::array<Tap, 4>;
inline constexpr size_t max_quads = 4;

inline constexpr int guard_bits = 4;  // that texels keep below the precision of the largest in their quad

inline bool is_signed(TexelFormat format) {
  return format.kind == TexelFormat::Kind::signed_integer || format.kind == TexelFormat::Kind::signed_normalized;
}

// The integer that stands for 1.
inline float unit_of(TexelFormat format) {
  return float((format.channel_size == 1 ? 0xff : 0xffff) >> (is_signed(format) ? 1 : 0));
}

// Normalized integers are blended to 16 bits. Here and below, Integer may be a vector.
template <class Integer>
Integer blended_integer(TexelFormat format, Integer sum) {
  if (format.channel_size == 2) return (sum + 128) >> 8;
  return is_signed(format) ? sum + ((sum + (sum >> 12 << 4) + 64) >> 7) : sum + ((sum + 128) >> 8);
}

inline float blended_unit(TexelFormat format) { return unit_of({.kind = format.kind, .channel_size = 2}); }

// The sums of several quads of floats below 2^exponent are rounded down to a common step, which moves four bits at a
// time. This is its exponent.
template <class Integer>
Integer common_step(Integer exponent, int precision) {
  return ((exponent + 6) & ~3) - 10 - precision;
}

// What an instruction receives for a texel.
Texel decode_texel(const Image& image, const Texel& stored);

// The same for a weighted sum. The weights add up to a whole.
Texel blend_texels(const Image& image, std::span<const Quad> quads);

// The bits that a formatted store makes of a register.
uint32_t encode_channel(TexelFormat format, uint32_t value);

}  // namespace drywarp::isa
