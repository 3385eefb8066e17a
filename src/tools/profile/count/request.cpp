#include "profile/count/request.h"

#include <algorithm>

namespace drywarp::profile {
namespace {

using isa::for_each_lane;
using isa::Mask;
using isa::warp_size;

constexpr unsigned bank_size = 4;

// Numbers up to 32 keys in the order in which they first come.
class KeyNumbers {
 public:
  unsigned number_of(uint64_t key) {
    auto slot = uint8_t(key * 0x9e3779b97f4a7c15 >> 56);
    while (slots_[slot] != 0 && keys_[slots_[slot] - 1] != key) ++slot;
    if (slots_[slot] == 0) {
      keys_[count_] = key;
      slots_[slot] = uint8_t(++count_);
    }
    return slots_[slot] - 1;
  }
  unsigned count() const { return count_; }

 private:
  std::array<uint8_t, 256> slots_{};
  isa::Lanes<uint64_t> keys_;
  unsigned count_ = 0;
};

unsigned distinct_addresses(const Addresses& addresses, Mask active) {
  KeyNumbers numbers;
  for_each_lane(active, [&](unsigned lane) { numbers.number_of(addresses[lane]); });
  return numbers.count();
}

// The most rows that any bank has to deliver.
unsigned deepest_bank(const Addresses& addresses, Mask lanes) {
  KeyNumbers words;
  isa::Lanes<uint8_t> depths{};
  for_each_lane(lanes, [&](unsigned lane) {
    const uint64_t word = addresses[lane] / bank_size;
    const unsigned known = words.count();
    depths[word % warp_size] += uint8_t(words.number_of(word) == known);
  });
  return std::ranges::max(depths);
}

bool neighbours_agree(const Addresses& addresses, Mask active, unsigned distance) {
  bool agree = true;
  for_each_lane(active, [&](unsigned lane) {
    const unsigned other = lane ^ distance;
    agree = agree && ((active & isa::lane_bit(other)) == 0 || addresses[lane] == addresses[other]);
  });
  return agree;
}

Requests one_request(Mask active, unsigned bytes) {
  return {.count = 1, .lanes = unsigned(std::popcount(active)), .bytes = bytes};
}

}  // namespace

Requests count_sectors(const Addresses& addresses, Mask active, unsigned width, Footprint& footprint) {
  KeyNumbers numbers;
  std::array<std::array<uint32_t, line_size / sector_size>, warp_size> first_bytes{};
  unsigned index = 0, distinct = 0, sectors = 0;
  uint64_t previous = UINT64_MAX;
  footprint.sectors = {};
  for_each_lane(active, [&](unsigned lane) {
    const uint64_t line = addresses[lane] / line_size;
    if (line != previous) footprint.lines[index = numbers.number_of(line)] = previous = line;
    const unsigned sector = addresses[lane] % line_size / sector_size;
    const uint32_t byte = uint32_t{1} << addresses[lane] % sector_size;
    uint32_t& seen = first_bytes[index][sector];
    sectors += unsigned(seen == 0);
    distinct += unsigned((seen & byte) == 0);
    seen |= byte;
    footprint.sectors[index] |= 1 << sector;
  });
  footprint.count = numbers.count();
  Requests request = one_request(active, distinct * width);
  request.units = sectors;
  request.least_units = std::min<uint64_t>(sectors, (request.bytes + sector_size - 1) / sector_size);
  return request;
}

// A wavefront moves 128 bytes, so wide accesses are served by halves or quarters of the warp.
Requests count_wavefronts(const Addresses& addresses, Mask active, unsigned width, bool may_pair) {
  unsigned group = std::min(warp_size, line_size / width);
  if (may_pair && group < warp_size &&
      (neighbours_agree(addresses, active, 1) || neighbours_agree(addresses, active, 2))) {
    group *= 2;
  }
  Requests request = one_request(active, distinct_addresses(addresses, active) * width);
  for (unsigned first = 0; first < warp_size; first += group) {
    const Mask lanes = active & isa::all_lanes >> (warp_size - group) << first;
    if (lanes == 0) continue;
    request.units += deepest_bank(addresses, lanes);
    ++request.least_units;
  }
  return request;
}

Requests count_atomic_wavefronts(const Addresses& addresses, Mask active, unsigned width) {
  isa::Lanes<uint8_t> depths{};
  for_each_lane(active, [&](unsigned lane) { ++depths[addresses[lane] / bank_size % warp_size]; });
  Requests request = one_request(active, std::popcount(active) * width);
  request.units = std::ranges::max(depths);
  request.least_units = std::min(request.units, (request.bytes + line_size - 1) / line_size);
  request.passes = most_lanes_on_one_address(addresses, active);
  return request;
}

Requests count_constant_addresses(const Addresses& addresses, Mask active, unsigned width) {
  const unsigned distinct = distinct_addresses(addresses, active);
  Requests request = one_request(active, distinct * width);
  request.units = distinct;
  request.least_units = 1;
  return request;
}

unsigned most_lanes_on_one_address(const Addresses& addresses, Mask active) {
  KeyNumbers numbers;
  isa::Lanes<uint8_t> lanes{};
  for_each_lane(active, [&](unsigned lane) { ++lanes[numbers.number_of(addresses[lane])]; });
  return std::ranges::max(lanes);
}

}  // namespace drywarp::profile
