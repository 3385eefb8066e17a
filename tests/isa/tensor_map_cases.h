// The seeded cases of tensor_maps.cpp. Recorded answers depend on every value made here.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace drywarp::probes {

// One allocation holds the tensor, an image of each of two blocks' shared memory, the barrier's fate, and a map.
inline constexpr size_t global_size = 65536;
inline constexpr size_t shared_size = 16384;

struct MapArguments {
  bool is_im2col = false;
  uint32_t type = 0, rank = 2, interleave = 0, swizzle = 0, promotion = 0, fill = 0;
  uint64_t offset = 0;
  std::array<uint64_t, 6> sizes{}, strides{};
  std::array<uint32_t, 6> box{};  // for im2col, the channels and the pixels
  std::array<uint32_t, 6> steps{1, 1, 1, 1, 1, 1};
  std::array<int32_t, 4> lower{}, upper{};
};

struct CopyParameters {
  std::array<int32_t, 5> coordinates{};
  std::array<uint32_t, 3> offsets{};  // of im2col
  uint32_t shared_offset = 0;
  uint32_t bytes = 0;  // that the barrier expects
};

struct CopyCase {
  std::string name;
  MapArguments map;
  CopyParameters parameters;
  std::string kernel;  // k(map, memory, parameters)
  unsigned blocks = 1;
  std::optional<uint8_t> map_filler;  // overwrites the encoded map
  uint64_t moved_by = 0;              // through cuTensorMapReplaceAddress
};

std::vector<uint8_t> initial_memory();
std::vector<CopyCase> copy_cases();
// Legal arguments, with one or two of them changed to a value near a limit.
std::vector<MapArguments> doubtful_arguments();

}  // namespace drywarp::probes
