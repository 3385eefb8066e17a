// Most of a site's requests repeat a few patterns, moved by some bytes that do not change their cost. So each pattern
// is priced once, and then only counted.
#pragma once

#include <memory>
#include <vector>

#include "isa/lane_loops.h"
#include "machine/probe_shortcut.h"
#include "profile/count/grid_counts.h"
#include "profile/count/request.h"

namespace drywarp::profile {

inline constexpr unsigned word_size = 4;

// The least move that changes no aligned request's cost, or else 1.
inline uint32_t period_of(const Site& site) {
  return is_global(site.kind) ? line_size : site.width < word_size ? word_size : 1;
}
// In local memory, each word of an access has lines of its own.
inline unsigned words_of(const Site& site) { return is_local(site.kind) ? std::max(site.width / word_size, 1U) : 1; }

// Its leader is the first active lane.
struct Pattern {
  isa::Mask active = 0;
  uint32_t bank_passes = 0;  // found only when a trace needs it
  uint64_t repeats = 0;
  Requests cost;
  Footprint footprint;
  alignas(64) Addresses addresses;  // of its first request
};

class SitePatterns {
 public:
  // A request's pattern, and its leader's address.
  struct Found {
    Pattern& pattern;
    uint64_t base;
  };

  SitePatterns(const Site& site, SiteCount& count, machine::RepeatCounter& counter)
      : site_(site), count_(count), counter_(counter), phase_bits_(period_of(site) - 1) {}

  const Site& site() const { return site_; }

  // These two count a request, which the block of that rank has made.
  template <class Address>
  Found add(isa::Mask active, const isa::Lanes<Address>& addresses, Address offset, uint64_t block) {
    if (!latest_) latest_ = std::make_unique<Pattern>();
    Addresses& __restrict known = latest_->addresses;
    const unsigned leader = isa::first_lane(active);
    const Address base = addresses[leader] + offset, move = addresses[leader] - Address(known[leader]);
    const auto differs = [&](unsigned lane) { return Address(addresses[lane] - move) != Address(known[lane]); };
    if (active != latest_->active || ((move + offset) & phase_bits_) != 0 ||
        (active & isa::lanes_where(differs)) != 0) {
      for (unsigned lane = 0; lane < isa::warp_size; ++lane) known[lane] = Address(addresses[lane] + offset);
      price(*latest_, active, block);
    }
    ++latest_->repeats;
    return {*latest_, base};
  }

  Found add(const machine::ProbeNote& note, uint64_t block) {
    const uint64_t key = note.active | (note.values[0] & phase_bits_) << machine::RepeatCounter::phase_shift;
    if (row_pattern_ == nullptr || !row_pattern_->fits(key, note)) find(key, note, block);
    ++row_pattern_->repeats;
    return {*row_pattern_, address_from(note.values[row_pattern_->leader_row] + row_pattern_->leader_distance)};
  }

  // Adds all that has been counted to the site's count.
  void settle();

 private:
  // All of a site's notes have one layout.
  struct RowPattern : Pattern {
    uint64_t key = 0;  // as a RepeatCounter's
    std::array<uint64_t, isa::LaneShape::max_rows> row_distances{};
    uint64_t leader_row = 0;
    uint64_t leader_distance = 0;

    bool fits(uint64_t other_key, const machine::ProbeNote& note) const {
      if (key != other_key) return false;
      for (size_t row = 1; row < note.layout->rows; ++row) {
        if (note.values[row] - note.values[0] != row_distances[row]) return false;
      }
      return true;
    }
  };

  uint64_t address_from(uint64_t sum) const { return is_global(site_.kind) ? sum : uint32_t(sum); }
  [[gnu::noinline]] void find(uint64_t key, const machine::ProbeNote& note, uint64_t block);
  // For one that has been given new addresses.
  [[gnu::noinline]] void price(Pattern& pattern, isa::Mask active, uint64_t block);
  void settle(Pattern& pattern);
  void release_counter();

  const Site& site_;
  SiteCount& count_;
  machine::RepeatCounter& counter_;
  uint32_t phase_bits_;
  std::unique_ptr<Pattern> latest_;  // of the requests that come with all their addresses
  std::vector<std::unique_ptr<RowPattern>> row_patterns_;
  std::vector<uint64_t> keys_;         // theirs, for a quick search
  RowPattern* row_pattern_ = nullptr;  // the latest
  RowPattern* counted_ = nullptr;      // by compiled code
  size_t replaced_ = 0;
};

}  // namespace drywarp::profile
