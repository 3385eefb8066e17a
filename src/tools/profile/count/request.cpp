// Each count is of lanes that differ from, or equal, earlier ones. Comparing all pairs in vectors is quicker than any
// table, and has no branches.
#include "profile/count/request.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "isa/lane_loops.h"

namespace drywarp::profile {
namespace {

using isa::for_each_lane;
using isa::lanes_where;
using isa::Mask;
using isa::warp_size;

constexpr unsigned bank_size = 4;

// A number below `key_limit` for each lane.
using Keys = isa::Lanes<int32_t>;
constexpr int32_t key_limit = 1 << 30;

// Two keys are in one line, sector or word exactly if the addresses are.
Keys keys_of(const Addresses& addresses, Mask active) {
  const uint64_t origin = addresses[isa::first_lane(active)] / line_size * line_size - key_limit / 2;
  Keys keys;
  uint64_t any = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    keys[lane] = int32_t(addresses[lane] - origin) & (key_limit - 1);
    any |= addresses[lane] - origin;
  }
  if (any < key_limit ||
      (active & lanes_where([&](unsigned lane) { return addresses[lane] - origin >= key_limit; })) == 0)
    return keys;
  for_each_lane(active, [&](unsigned lane) {
    unsigned first = 0;
    while (addresses[first] / line_size != addresses[lane] / line_size) ++first;
    keys[lane] = int32_t(first * line_size + addresses[lane] % line_size);
  });
  return keys;
}

// Element 32 + i is the limit unless i is positive.
constexpr auto limits = [] {
  std::array<int32_t, size_t{2} * warp_size> table{};
  std::fill_n(table.begin(), warp_size + 1, key_limit);
  return table;
}();

// For each active lane, folds the exclusive or of its key with that of each earlier one. Others give at least the
// limit.
template <class Fold>
Keys fold_earlier_lanes(const Keys& keys, Mask active, int32_t start, Fold fold) {
  constexpr unsigned half = warp_size / 2;
  Keys others, folded;
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    others[lane] = keys[lane] | (key_limit & -int32_t{(active & isa::lane_bits[lane]) == 0});
    folded[lane] = start;
  }
  const auto fold_half = [&](unsigned first, unsigned other, bool is_own) {
    for (unsigned lane = first; lane < first + half; ++lane)
      folded[lane] =
          fold(folded[lane], (keys[lane] ^ others[other]) | (is_own ? limits[size_t{warp_size} + lane - other] : 0));
  };
  for (unsigned other = 0; other < half; ++other) {
    fold_half(0, other, true);
    fold_half(half, other, false);
    fold_half(half, half + other, true);
  }
  return folded;
}

// Which lanes are the first in their stretch of keys, for stretches of any power of two.
class FirstLanes {
 public:
  FirstLanes(const Keys& keys, Mask active)
      : active_(active), nearest_(fold_earlier_lanes(keys, active, key_limit, [](int32_t nearest, int32_t difference) {
          return std::min(nearest, difference);
        })) {}

  Mask of(int32_t stretch) const {
    return active_ & lanes_where([&](unsigned lane) { return nearest_[lane] >= stretch; });
  }
  unsigned count(int32_t stretch) const { return unsigned(std::popcount(of(stretch))); }

 private:
  Mask active_;
  Keys nearest_;
};

// The most of the lanes that have one key.
unsigned most_alike(const Keys& keys, Mask lanes) {
  const Keys ranks = fold_earlier_lanes(
      keys, lanes, 1, [](int32_t rank, int32_t difference) { return rank + int32_t{difference == 0}; });
  int32_t most = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    most = std::max(most, ranks[lane] & -int32_t{(lanes & isa::lane_bits[lane]) != 0});
  return unsigned(most);
}

unsigned most_in_one_bank(const Keys& keys, Mask lanes) {
  Keys banks;
  for (unsigned lane = 0; lane < warp_size; ++lane) banks[lane] = keys[lane] & int32_t{line_size - bank_size};
  return most_alike(banks, lanes);
}

bool neighbours_agree(const Keys& keys, Mask active, unsigned distance) {
  return std::ranges::all_of(std::views::iota(0U, warp_size), [&](unsigned lane) {
    const Mask both = isa::lane_bit(lane) | isa::lane_bit(lane ^ distance);
    return (active & both) != both || keys[lane] == keys[lane ^ distance];
  });
}

Requests one_request(Mask active, unsigned bytes) {
  return {.count = 1, .lanes = unsigned(std::popcount(active)), .bytes = bytes};
}

}  // namespace

Requests count_sectors(const Addresses& addresses, Mask active, unsigned width, Footprint& footprint) {
  return isa::on_best_vectors([&] {
    const Keys keys = keys_of(addresses, active);
    const FirstLanes firsts(keys, active);
    const Mask of_lines = firsts.of(line_size), of_sectors = firsts.of(sector_size);
    const uint64_t first_line = addresses[isa::first_lane(active)] / line_size;
    isa::Lanes<uint64_t> lines;
    isa::Lanes<uint8_t> sectors;
    for (unsigned lane = 0; lane < warp_size; ++lane) lines[lane] = addresses[lane] / line_size - first_line;
    for (unsigned lane = 0; lane < warp_size; ++lane)
      sectors[lane] = uint8_t(1U << uint32_t(keys[lane]) % line_size / sector_size);
    footprint.count = unsigned(std::popcount(of_lines));
    if (of_lines == isa::all_lanes) {
      for (unsigned lane = 0; lane < warp_size; ++lane) footprint.lines[lane] = lines[lane];
      footprint.sectors = sectors;
    } else {
      for_each_lane(of_lines, [&, index = size_t{0}](unsigned lane) mutable {
        footprint.lines[index] = lines[lane];
        footprint.sectors[index++] = sectors[lane];
      });
    }
    for_each_lane(of_sectors & ~of_lines, [&](unsigned lane) {
      auto index = unsigned(std::popcount(of_lines & (isa::lane_bit(lane) - 1))) - 1;
      while (footprint.lines[index] != lines[lane]) --index;
      footprint.sectors[index] |= sectors[lane];
    });
    Requests request = one_request(active, firsts.count(1) * width);
    request.units = unsigned(std::popcount(of_sectors));
    request.least_units = std::min(request.units, (request.bytes + sector_size - 1) / sector_size);
    return request;
  });
}

// A wavefront moves 128 bytes, so wide accesses are served by halves or quarters of the warp. Each takes as many as
// any bank has rows to deliver.
Requests count_wavefronts(const Addresses& addresses, Mask active, unsigned width, bool may_pair) {
  return isa::on_best_vectors([&] {
    const Keys keys = keys_of(addresses, active);
    unsigned group = std::min(warp_size, line_size / width);
    if (may_pair && group < warp_size && (neighbours_agree(keys, active, 1) || neighbours_agree(keys, active, 2)))
      group *= 2;
    Requests request = one_request(active, FirstLanes(keys, active).count(1) * width);
    for (unsigned first = 0; first < warp_size; first += group) {
      const Mask lanes = active & isa::all_lanes >> (warp_size - group) << first;
      if (lanes == 0) continue;
      const Mask of_words = FirstLanes(keys, lanes).of(bank_size);
      request.units += most_in_one_bank(keys, of_words);
      ++request.least_units;
    }
    return request;
  });
}

Requests count_atomic_wavefronts(const Addresses& addresses, Mask active, unsigned width) {
  return isa::on_best_vectors([&] {
    const Keys keys = keys_of(addresses, active);
    Requests request = one_request(active, std::popcount(active) * width);
    request.units = most_in_one_bank(keys, active);
    request.least_units = std::min(request.units, (request.bytes + line_size - 1) / line_size);
    request.passes = request.units == 1 ? 1 : most_alike(keys, active);
    return request;
  });
}

Requests count_constant_addresses(const Addresses& addresses, Mask active, unsigned width) {
  const unsigned distinct =
      isa::on_best_vectors([&] { return FirstLanes(keys_of(addresses, active), active).count(1); });
  Requests request = one_request(active, distinct * width);
  request.units = distinct;
  request.least_units = 1;
  return request;
}

unsigned most_lanes_on_one_address(const Addresses& addresses, Mask active) {
  return isa::on_best_vectors([&] { return most_alike(keys_of(addresses, active), active); });
}

}  // namespace drywarp::profile
