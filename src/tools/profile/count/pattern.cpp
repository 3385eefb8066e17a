#include "profile/count/pattern.h"

#include <algorithm>
#include <utility>

namespace drywarp::profile {
namespace {

using isa::Mask;

// As many as there are places for a row of words within a line.
constexpr size_t most_row_patterns = line_size / word_size;

// Word w of all lanes is one line.
uint64_t interleaved(uint64_t address, unsigned lane) {
  return address / word_size * line_size + uint64_t{lane} * word_size + address % word_size;
}

Requests cost_of(const Site& site, const Addresses& addresses, Mask active, Footprint& footprint) {
  if (site.is_aggregated) active &= -active;
  if (site.kind == Traffic::constant_load) return count_constant_addresses(addresses, active, site.width);
  if (site.kind == Traffic::shared_atomic) return count_atomic_wavefronts(addresses, active, site.width);
  if (is_shared(site.kind)) return count_wavefronts(addresses, active, site.width, site.may_pair);
  const unsigned words = words_of(site);
  Requests cost = count_sectors(addresses, active, site.width / words, footprint);
  cost.units *= words;
  cost.least_units *= words;
  cost.bytes *= words;
  if (is_atomic(site.kind))
    cost.passes = cost.bytes == cost.lanes * site.width ? 1 : most_lanes_on_one_address(addresses, active);
  return cost;
}

Sample sample_of(const Site& site, const Pattern& pattern, const Addresses& addresses) {
  Sample sample{site.kind,
                site.path,
                site.width / words_of(site),
                pattern.active,
                uint32_t(pattern.cost.units),
                uint32_t(pattern.cost.least_units)};
  sample.is_in_loop = site.is_in_loop;
  sample.follows_data = site.follows_data;
  uint64_t lowest = UINT64_MAX;
  isa::for_each_lane(pattern.active, [&](unsigned lane) { lowest = std::min(lowest, addresses[lane]); });
  lowest -= lowest % line_size;
  isa::for_each_lane(pattern.active, [&](unsigned lane) { sample.offsets[lane] = addresses[lane] - lowest; });
  return sample;
}

}  // namespace

void SitePatterns::find(uint64_t key, const machine::ProbeNote& note, uint64_t block) {
  size_t index = 0;
  while (index < keys_.size() && (keys_[index] != key || !row_patterns_[index]->fits(key, note))) ++index;
  const bool is_known = index < keys_.size();
  if (index == most_row_patterns) {
    index = replaced_++ % most_row_patterns;
  } else if (!is_known) {
    row_patterns_.push_back(std::make_unique<RowPattern>());
    keys_.emplace_back();
  }
  RowPattern& pattern = *(row_pattern_ = row_patterns_[index].get());
  if (!is_known) {
    if (&pattern == counted_) release_counter();
    const unsigned length = isa::warp_size / unsigned(note.layout->rows), leader = isa::first_lane(note.active);
    const uint64_t address_bits = address_from(UINT64_MAX);
    for (unsigned row = 0; row < note.layout->rows; ++row) {
      const uint64_t start = note.values[row];
      pattern.row_distances[row] = start - note.values[0];
      for (unsigned lane = row * length; lane < (row + 1) * length; ++lane)
        pattern.addresses[lane] = (start + note.layout->distances[lane]) & address_bits;
    }
    pattern.key = keys_[index] = key;
    pattern.leader_row = leader / length;
    pattern.leader_distance = note.layout->distances[leader];
    price(pattern, note.active, block);
  }
  // The pattern with the most lanes is likely the most common.
  if (counted_ != nullptr && counted_->cost.lanes > row_pattern_->cost.lanes) return;
  release_counter();
  counted_ = row_pattern_;
  counter_.key = key;
}

void SitePatterns::price(Pattern& pattern, Mask active, uint64_t block) {
  settle(pattern);
  pattern.active = active;
  pattern.bank_passes = 0;
  Addresses local;
  for (unsigned lane = 0; lane < isa::warp_size && is_local(site_.kind); ++lane)
    local[lane] = interleaved(pattern.addresses[lane], lane);
  const Addresses& addresses = is_local(site_.kind) ? local : pattern.addresses;
  pattern.cost = cost_of(site_, addresses, active, pattern.footprint);
  if (!count_.is_outdone_by(uint32_t(pattern.cost.excess()), block)) return;
  count_.worst = sample_of(site_, pattern, addresses);
  count_.worst_block = block;
}

void SitePatterns::release_counter() {
  if (counted_ != nullptr) std::exchange(counted_, nullptr)->repeats += std::exchange(counter_, {}).repeats;
}

void SitePatterns::settle(Pattern& pattern) {
  const uint64_t repeats = std::exchange(pattern.repeats, 0);
  count_.requests.add(pattern.cost, repeats);
  count_.lines += repeats * pattern.footprint.count * words_of(site_);
}

void SitePatterns::settle() {
  release_counter();
  if (latest_) settle(*latest_);
  for (const auto& pattern : row_patterns_) settle(*pattern);
}

}  // namespace drywarp::profile
