// The form of a tex or tld4, and the rules of addressing that its lookups for one lane and for a warp share.
#pragma once

#include <optional>

#include "isa/texture/texel.h"

namespace drywarp::isa::texture {

enum class LevelSource : uint8_t { base, given, gradients };

// Halves are the words, taken as floats and rounded.
enum class Results : uint8_t { words, halves, pairs };

// The sources are [texture], the layer and the coordinates, the level or two gradients, the offsets, and a depth. The
// parser has given each vector four elements. The depth is ignored, since no sampler of CUDA's compares.
struct alignas(uint64_t) Fetch {
  static constexpr size_t vector_size = 4, level_source = 1 + vector_size;

  uint8_t coordinates = 1;
  bool layered : 1 = false;
  bool cube : 1 = false;
  bool integer_coordinates : 1 = false;
  bool tells_residency : 1 = false;
  LevelSource level = LevelSource::base;
  uint8_t offset_source = 0;  // 0 for none
  std::optional<uint8_t> gathered_channel;
  Results results = Results::words;

  unsigned axes() const { return cube ? 2 : coordinates; }
  size_t result_count() const { return results == Results::pairs ? 2 : 4; }
};

inline constexpr int64_t outside = -1;

// A part of a weight, to nearest.
template <class Words>
Words share(Words weight, Words fraction) {
  return (weight * fraction + whole_weight / 2) / whole_weight;
}

inline int64_t apply_mode(AddressMode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  if (mode == AddressMode::border || size == 0) return outside;
  if (mode == AddressMode::clamp) return index < 0 ? 0 : size - 1;
  const int64_t period = mode == AddressMode::mirror ? 2 * size : size;
  const int64_t within = (index % period + period) % period;
  return within < size ? within : period - 1 - within;
}

// A card keeps 21 to 23 fractional bits of a normalized coordinate, and wraps and mirrors only those.
inline double coordinate_steps(int64_t size, unsigned axes) {
  return size > 65536 ? 0x1p23 : size > (axes == 3 ? 2048 : 8192) ? 0x1p22 : 0x1p21;
}

inline AddressMode mode_of(const Sampler& sampler, unsigned axis, bool normalized) {
  const AddressMode mode = sampler.address_modes[axis];
  return normalized || mode == AddressMode::border ? mode : AddressMode::clamp;
}

// Does the common lookups with the host's vectors of that many lanes. Gives the lanes that it has left as they were.
template <unsigned VectorLanes>
Mask fetch_by_vectors(const Operation& operation, const Warp& warp, Mask active);
template <>
Mask fetch_by_vectors<8>(const Operation& operation, const Warp& warp, Mask active);
template <>
Mask fetch_by_vectors<16>(const Operation& operation, const Warp& warp, Mask active);

}  // namespace drywarp::isa::texture
