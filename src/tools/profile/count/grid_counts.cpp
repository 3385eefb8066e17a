#include "profile/count/grid_counts.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <type_traits>

namespace drywarp::profile {
namespace {

template <class Items>
void add_items(Hasher& hasher, const Items& items) {
  static_assert(std::has_unique_object_representations_v<typename Items::value_type>);
  hasher.add({reinterpret_cast<const char*>(items.data()), std::span(items).size_bytes()});
}

// Sums of these stand for sets, which would take long to sort.
uint64_t mix(uint64_t first, uint64_t second) {
  const __uint128_t product = __uint128_t{first ^ 0xa0761d6478bd642f} * (second ^ 0xe7037ed1a0b428db);
  const uint64_t folded = uint64_t(product) ^ uint64_t(product >> 64);
  return (folded ^ folded >> 29) * 0xbf58476d1ce4e5b9;
}

}  // namespace

void LineSample::add(std::span<const LineAccess> taken) {
  accesses.insert(accesses.end(), taken.begin(), taken.end());
  if (accesses.size() > capacity) thin_to(thinning + 1);
}

void LineSample::thin_to(unsigned least_thinning) {
  for (thinning = std::max(thinning, least_thinning);; ++thinning) {
    auto kept = accesses.begin();
    for (const uint64_t most = limit(); const LineAccess& access : accesses) {
      const bool is_kept = hash(access.line) <= most;
      *kept = access;  // without a branch, which would be wrong half the time
      kept += ptrdiff_t{is_kept};
    }
    accesses.erase(kept, accesses.end());
    if (accesses.size() <= capacity) return;
  }
}

GridCounts::GridCounts(const KernelMap& map)
    : segments(map.segments.size()), sites(map.sites.size()), audiences(map.audiences.size()) {}

void GridCounts::absorb(GridCounts&& other) {
  for (size_t i = 0; i < segments.size(); ++i) segments[i].add(other.segments[i]);
  for (size_t i = 0; i < sites.size(); ++i) {
    const SiteCount& theirs = other.sites[i];
    sites[i].requests.add(theirs.requests);
    sites[i].lines += theirs.lines;
    if (theirs.worst.lanes != 0 &&
        sites[i].is_outdone_by(theirs.worst.units - theirs.worst.least_units, theirs.worst_block)) {
      sites[i].worst = theirs.worst;
      sites[i].worst_block = theirs.worst_block;
    }
  }
  for (size_t i = 0; i < audiences.size(); ++i) audiences[i] += other.audiences[i];
  instructions += other.instructions;
  longest_block = std::max(longest_block, other.longest_block);
  block_lengths.insert(block_lengths.end(), other.block_lengths.begin(), other.block_lengths.end());
  atomic_turns.resize(std::max(atomic_turns.size(), other.atomic_turns.size()));
  for (size_t i = 0; i < other.atomic_turns.size(); ++i) atomic_turns[i] += other.atomic_turns[i];
  std::ranges::move(other.traces, std::back_inserter(traces));
  lines.accesses.insert(lines.accesses.end(), other.lines.accesses.begin(), other.lines.accesses.end());
  lines.thin_to(other.lines.thinning);
}

void GridCounts::add_to(Hasher& hasher) {
  uint64_t of_blocks = 0, of_lines = 0;
  for (const auto& [rank, length] : block_lengths) of_blocks += mix(rank, length);
  for (const auto& [wave, ordinal, line, site, sectors, is_on_host] : lines.accesses)
    of_lines +=
        mix(mix(line, uint64_t{wave} << 32 | ordinal), uint64_t{site} << 32 | sectors << 1 | uint64_t{is_on_host});
  add_items(hasher, std::array{instructions, longest_block, of_blocks, of_lines, uint64_t{lines.thinning}});
  add_items(hasher, segments);
  add_items(hasher, atomic_turns);
  for (const SiteCount& site : sites) {
    add_items(hasher, std::array{site.requests});
    add_items(hasher, std::array{site.lines});
  }
  std::ranges::sort(traces, {}, &BlockTrace::block);
  for (const BlockTrace& trace : traces) {
    add_items(hasher, trace.events);
    add_items(hasher, trace.lines);
  }
}

}  // namespace drywarp::profile
