// The card to imitate, as a device file describes it.
#pragma once

#include <driver_types.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drywarp::runtime {

struct Speeds {
#define SPEED(name) double name = 0;
#include "runtime/tables/speeds.def"
};

struct DeviceDescription {
  static constexpr int file_version = 1;
  static constexpr int attribute_limit = 148;  // attributes are numbered from 1 up to this

  std::string name;
  bool measured = false;  // on a card, as opposed to taken from published figures
  uint64_t memory = 0;
  bool peer_access = true;  // whether two such cards can reach each other's memory
  std::array<int, attribute_limit> attributes{};
  Speeds speeds;

  int operator[](cudaDeviceAttr attribute) const { return attributes[attribute]; }
  // 90 for compute capability 9.0.
  unsigned architecture() const {
    return attributes[cudaDevAttrComputeCapabilityMajor] * 10 + attributes[cudaDevAttrComputeCapabilityMinor];
  }
};

constexpr std::string_view default_card = "h100";

std::vector<std::string_view> builtin_device_names();

// Takes a built-in card's name, a file's path, or nothing for the default. Throws an Error that says what is wrong and
// where.
DeviceDescription load_device_description(std::string_view name_or_path);

}  // namespace drywarp::runtime
