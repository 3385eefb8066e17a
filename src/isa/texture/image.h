// What texture and surface objects are: the address of an Image in device memory. A kernel can overwrite one, so
// nothing in it is trusted to lead to valid memory.
#pragma once

#include "isa/host.h"
#include "isa/memory/address.h"

namespace drywarp::isa {

template <class Test>
Mask lanes_where(Test holds) {
  Mask lanes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) lanes |= lane_bits[lane] & -Mask{holds(lane)};
  return lanes;
}

struct TexelFormat {
  // The normalized kinds are integers that read as fractions.
  enum class Kind : uint8_t { unsigned_integer, signed_integer, floating, unsigned_normalized, signed_normalized };

  Kind kind = Kind::unsigned_integer;
  uint8_t channel_size = 1;  // in bytes
  uint8_t channels = 1;

  size_t size() const { return size_t{channel_size} * channels; }
  bool is_normalized() const { return kind >= Kind::unsigned_normalized; }
  bool reads_as_float() const { return kind >= Kind::floating; }
};

// Each channel's bits, as in memory or as in a register.
using Texel = std::array<uint32_t, 4>;

// In the order of cudaTextureAddressMode.
enum class AddressMode : uint8_t { wrap, clamp, mirror, border };

struct Sampler {
  std::array<AddressMode, 3> address_modes{};
  bool normalized_coordinates = false;
  bool filters_texels = false;
  bool filters_levels = false;
  bool srgb = false;
  float level_bias = 0;
  float least_level = 0;
  float greatest_level = 0;
  Texel border{};  // as in memory
};

struct Level {
  uint64_t address = 0;
  uint64_t pitch = 0;
  Dim3 size;  // z counts slices, layers or the faces of cubes

  uint64_t row(uint64_t y, uint64_t z) const { return address + (z * size.y + y) * pitch; }

  // The host's memory, if there are texels, all in the grid's window, and a word can hold their offsets. Else null.
  std::byte* host_memory(const Grid& grid, size_t texel_size) const {
    const uint64_t rows = uint64_t{size.y} * size.z;
    if (pitch > INT32_MAX || rows > INT32_MAX || rows == 0 || size.x == 0) return nullptr;
    const uint64_t offset = address - grid.window_start, extent = pitch * (rows - 1) + size.x * texel_size;
    const bool fits = extent <= INT32_MAX && offset < grid.window_size && extent <= grid.window_size - offset;
    return fits ? reinterpret_cast<std::byte*>(address + grid.backing_offset) : nullptr;
  }
};

struct Image {
  enum class Shape : uint8_t { memory, line, plane, volume, layered_lines, layered_planes, cube, layered_cubes };

  static constexpr uint32_t valid_tag = 0x67616d49;
  static constexpr unsigned max_levels = 18;

  uint32_t tag = valid_tag;
  TexelFormat format;
  uint8_t level_count = 1;
  Shape shape = Shape::plane;
  Sampler sampler;
  std::array<Level, max_levels> levels;

  // The one that a lane's first source names. Faults unless there is one.
  static const Image& find(const Operation& operation, const Warp& warp, unsigned lane) {
    const uint64_t handle = operation.source<uint64_t>(warp, 0)[lane];
    const auto& image = *reinterpret_cast<const Image*>(
        resolve(operation, warp, lane, {ptx::Space::global, handle}, sizeof(Image), alignof(Image)));
    if (image.tag != valid_tag) raise({FaultKind::illegal_address, &operation, lane, handle});
    return image;
  }

  static bool is_same_in(const Operation& operation, const Warp& warp, Mask active) {
    const auto& handles = operation.source<uint64_t>(warp, 0);
    const uint64_t handle = handles[first_lane(active)];
    uint64_t differences = 0;
    for (const uint64_t other : handles) differences |= other ^ handle;
    return differences == 0 || (lanes_where([&](unsigned lane) { return handles[lane] != handle; }) & active) == 0;
  }
};

// The nearest texel of a format to a colour. Integer formats take the colour's bits.
Texel encode_texel(TexelFormat format, const std::array<float, 4>& colour);

}  // namespace drywarp::isa
