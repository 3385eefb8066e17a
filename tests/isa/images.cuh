// Seeded arrays, points and samplers for the programs that test textures and surfaces, and digests of their results.
#pragma once

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace images {

#define CHECK(call) check(call, #call)

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  std::printf("%s: %s\n", call, cudaGetErrorName(status));
  std::exit(1);
}

inline constexpr unsigned samples = 2048;
inline std::FILE* dump = nullptr;
inline std::mt19937 random_bits;

enum class Fetch {
  linear,
  pitched,
  d1,
  d2,
  d3,
  layered1,
  layered2,
  cube,
  layered_cube,
  gather,
  level1,
  level2,
  level3
};

struct Geometry {
  const char* name;
  Fetch fetch;
  cudaExtent extent;
  unsigned flags = 0;
  unsigned levels = 0;
};

enum class Content { bits, numbers, one_hot };

struct Format {
  const char* name;
  cudaChannelFormatKind kind;
  int bits;
  int channels;
  bool normalized = false;
  Content content = Content::bits;

  size_t size() const { return bits / 8 * channels; }
  bool gives_floats() const { return normalized || kind == cudaChannelFormatKindFloat; }
  cudaChannelFormatDesc description() const {
    return cudaCreateChannelDesc(bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind);
  }
};

inline void record(const std::string& name, const void* bytes, size_t size) {
  if (dump == nullptr) return;
  std::fprintf(dump, "%s\n%zu\n", name.c_str(), size);
  std::fwrite(bytes, 1, size, dump);
}

inline void report(const std::string& name, const void* bytes, size_t size) {
  uint32_t digest = 2166136261;
  for (size_t at = 0; at < size; ++at) digest = (digest ^ static_cast<const uint8_t*>(bytes)[at]) * 16777619;
  std::printf("%08x %s\n", digest, name.c_str());
  record(name, bytes, size);
}

inline float random_float(float low, float high) { return low + (high - low) * (float(random_bits() >> 8) * 0x1p-24F); }

inline size_t count_of(cudaExtent extent) {
  return extent.width * std::max<size_t>(extent.height, 1) * std::max<size_t>(extent.depth, 1);
}

// In one-hot texels, a result's channels are the filter's weights.
inline std::vector<uint8_t> make_texels(const Format& format, cudaExtent extent) {
  std::vector<uint8_t> bytes(count_of(extent) * format.size());
  for (uint8_t& byte : bytes) byte = uint8_t(random_bits());
  for (size_t at = 0; format.content != Content::bits && at < bytes.size() * 8 / format.bits; ++at) {
    const size_t x = at / 4 % extent.width, row = at / 4 / extent.width, height = std::max<size_t>(extent.height, 1);
    float value = random_float(-1, 1);
    value *= float(1 << random_bits() % 12);
    if (format.content == Content::one_hot)
      value = at % 4 == x % 2 + row % height % 2 * 2 ? (row / height % 2 == 0 ? 1 : 512) : 0;
    const __half narrow(value);
    std::memcpy(&bytes[at * format.bits / 8], format.bits == 32 ? static_cast<const void*>(&value) : &narrow,
                format.bits / 8);
  }
  record("texels", bytes.data(), bytes.size());
  return bytes;
}

// Most points lie inside; a quarter lie where the texel or the weight changes.
inline void make_points(const Geometry& geometry, bool normalized, bool extreme, float4* points) {
  const bool is_direction = (geometry.flags & cudaArrayCubemap) != 0;
  for (unsigned index = 0; index < samples; ++index) {
    const auto coordinate = [&](size_t size) {
      const float extremes[] = {NAN,     INFINITY, -INFINITY, 3e9F,     -3e9F,  1e30F,
                                -1e-40F, -0.0F,    -1e-9F,    70000.3F, -300.7F};
      if (extreme && random_bits() % 2 == 0) return extremes[random_bits() % std::size(extremes)];
      if (is_direction) return index % 8 == 0 ? float(random_bits() % 4) - 1.5F : random_float(-1, 1);
      float texels = (index % 3 == 0 ? random_float(-2, 3) : random_float(0, 1)) * float(size);
      if (index % 4 == 0) texels = float(int(texels * 512)) / 512;
      if (index % 8 == 0) texels = float(int(texels * 2)) / 2;
      return normalized ? texels / float(std::max<size_t>(size, 1)) : texels;
    };
    points[index] = {coordinate(geometry.extent.width), coordinate(geometry.extent.height),
                     coordinate(geometry.extent.depth), random_float(-0.9F, 4)};
  }
  record("points", points, samples * sizeof(float4));
}

inline void copy_array(cudaArray_t array, std::vector<uint8_t>& bytes, cudaMemcpyKind kind) {
  cudaMemcpy3DParms copy{};
  CHECK(cudaArrayGetInfo(nullptr, &copy.extent, nullptr, array));
  copy.extent.height = std::max<size_t>(copy.extent.height, 1);
  copy.extent.depth = std::max<size_t>(copy.extent.depth, 1);
  (kind == cudaMemcpyHostToDevice ? copy.dstArray : copy.srcArray) = array;
  (kind == cudaMemcpyHostToDevice ? copy.srcPtr : copy.dstPtr) = {
      bytes.data(), bytes.size() / copy.extent.height / copy.extent.depth, copy.extent.width, copy.extent.height};
  copy.kind = kind;
  CHECK(cudaMemcpy3D(&copy));
}

inline void fill_array(cudaArray_t array, const Format& format) {
  cudaExtent extent{};
  CHECK(cudaArrayGetInfo(nullptr, &extent, nullptr, array));
  std::vector<uint8_t> texels = make_texels(format, extent);
  copy_array(array, texels, cudaMemcpyHostToDevice);
}

// Owns seeded texels.
class Resource {
 public:
  Resource(const Geometry& geometry, const Format& format) {
    random_bits.seed(2);
    const cudaChannelFormatDesc channels = format.description();
    const cudaExtent extent = geometry.extent;
    if (geometry.levels > 0) {
      description.resType = cudaResourceTypeMipmappedArray;
      CHECK(cudaMallocMipmappedArray(&mipmap_, &channels, extent, geometry.levels, geometry.flags));
      description.res.mipmap.mipmap = mipmap_;
      for (unsigned level = 0; level < geometry.levels; ++level) {
        cudaArray_t array = nullptr;
        CHECK(cudaGetMipmappedArrayLevel(&array, mipmap_, level));
        fill_array(array, format);
      }
    } else if (geometry.fetch == Fetch::linear || geometry.fetch == Fetch::pitched) {
      const size_t row = extent.width * format.size(), rows = count_of(extent) / extent.width;
      size_t pitch = 0;
      CHECK(cudaMallocPitch(&memory_, &pitch, row, rows));
      CHECK(cudaMemcpy2D(memory_, pitch, make_texels(format, extent).data(), row, row, rows, cudaMemcpyHostToDevice));
      description.resType = rows == 1 ? cudaResourceTypeLinear : cudaResourceTypePitch2D;
      description.res.pitch2D = {memory_, channels, extent.width, rows, pitch};
      if (rows == 1) description.res.linear = {memory_, channels, row};
    } else {
      CHECK(cudaMalloc3DArray(&array_, &channels, extent, geometry.flags));
      description.res.array.array = array_;
      fill_array(array_, format);
    }
  }
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource() {
    CHECK(mipmap_ != nullptr  ? cudaFreeMipmappedArray(mipmap_)
          : array_ != nullptr ? cudaFreeArray(array_)
                              : cudaFree(memory_));
  }

  cudaResourceDesc description{};

 private:
  cudaMipmappedArray_t mipmap_ = nullptr;
  cudaArray_t array_ = nullptr;
  void* memory_ = nullptr;
};

// A mode is letters: w, c, m or b for the address mode; n for normalized coordinates; l and L for linear filtering
// within and between levels; a to adjust levels by a bias and clamps; x for extreme coordinates.
inline cudaTextureDesc sampling_for(const Geometry& geometry, const Format& format, const std::string& mode) {
  const auto has = [&](char letter) { return mode.find(letter) != std::string::npos; };
  cudaTextureDesc sampling{};
  for (auto& axis : sampling.addressMode) axis = cudaTextureAddressMode(std::string("wcmb").find(mode[0]));
  sampling.filterMode = has('l') ? cudaFilterModeLinear : cudaFilterModePoint;
  sampling.mipmapFilterMode = has('L') ? cudaFilterModeLinear : cudaFilterModePoint;
  sampling.readMode = format.normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
  sampling.normalizedCoords = has('n');

  sampling.maxMipmapLevelClamp = geometry.levels > 0 ? float(geometry.levels - 1) : 0;
  if (has('a')) {
    sampling.mipmapLevelBias = 0.4F;
    sampling.minMipmapLevelClamp = 0.3F;
    sampling.maxMipmapLevelClamp = 2.3F;
  }
  for (int channel = 0; channel < 4; ++channel) sampling.borderColor[channel] = 0.7F * float(channel) - 0.3F;
  return sampling;
}

}  // namespace images
