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

// What an instruction receives for a texel.
Texel decode_texel(const Image& image, const Texel& stored);

// The same for one channel of each lane, in place.
void decode_lanes(const Image& image, unsigned channel, Lanes<uint32_t>& values);

// The same for a weighted sum. The weights add up to a whole.
Texel blend_texels(const Image& image, std::span<const Quad> quads);

// The bits that a formatted store makes of a register.
uint32_t encode_channel(TexelFormat format, uint32_t value);

}  // namespace drywarp::isa
