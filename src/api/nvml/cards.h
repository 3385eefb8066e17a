// What NVML and nvidia-smi say of the virtual cards. Both ask libdrywarp.so, which answers without starting CUDA, so a
// program may still fork afterwards. As NVIDIA's do, they see every card whatever CUDA_VISIBLE_DEVICES says.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace drywarp::nvml {

// The first series of drivers for CUDA 13.
inline constexpr const char* driver_version = "580.00";
inline constexpr int cuda_version = 13000;

struct Card {
  std::string name;  // printable
  std::string uuid;  // "GPU-..."
  std::string bus_id;
  unsigned domain = 0, bus = 0, device = 0;
  int major = 0, minor = 0;
  uint64_t memory = 0;
  uint64_t memory_used = 0;  // Each process has cards of its own, so only by this one.
  unsigned memory_bus_width = 0;
  unsigned clock_mhz = 0, memory_clock_mhz = 0;
  bool has_ecc = false;
  bool has_peer_access = false;

  // The best that cards of its generation have.
  unsigned pcie_generation() const { return major >= 9 ? 5 : major == 8 ? 4 : 3; }
  static constexpr unsigned pcie_lanes = 16;
};

// What has no sensor reads as on an idle card, since scripts take these for numbers.
inline constexpr unsigned idle_celsius = 30;
inline constexpr unsigned idle_watts = 0;

}  // namespace drywarp::nvml

// Gives no cards, and says why, where the settings are bad. Null outside `drywarp run`.
// NOLINTNEXTLINE(bugprone-reserved-identifier): libdrywarp.so exports only names like CUDA's.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __cudaDrywarpCards(std::vector<drywarp::nvml::Card>& cards);
