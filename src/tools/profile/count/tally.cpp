#include "profile/count/tally.h"

#include <utility>

#include "machine/execution/cluster.h"

namespace drywarp::profile {
namespace {

using isa::Mask;
using EventKind = BlockTrace::Event::Kind;

constexpr uint64_t most_traced_blocks = 32;
constexpr uint64_t most_rounds_of_uneven_blocks = 8;
constexpr unsigned atomic_bucket_bits = 12;
constexpr unsigned word_size = 4;

// In L2, one unit does the atomics of some neighbouring lines, a sector in each turn. See bench/card.
constexpr unsigned lines_of_atomic_unit = 4;
constexpr int turns_of_floating_pass = 3;

uint64_t divide_up(uint64_t value, uint64_t by) { return (value + by - 1) / by; }

// In events and lines. It grows with the grid, so that replaying a trace costs little beside running the launch.
int32_t trace_budget_of_warp(const GridShape& shape, uint64_t traced_blocks) {
  const uint64_t total = std::clamp<uint64_t>(shape.grid.volume(), 4, 128) * 2048;
  return int32_t(std::max<uint64_t>(total / (traced_blocks * shape.warps), 512));
}

// Word w of all lanes is one line.
uint64_t interleaved(uint64_t address, unsigned lane) {
  return address / word_size * line_size + uint64_t{lane} * word_size + address % word_size;
}

unsigned words_of(const Site& site) { return is_local(site.kind) ? std::max(site.width / word_size, 1U) : 1; }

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
  if (is_atomic(site.kind)) cost.passes = most_lanes_on_one_address(addresses, active);
  return cost;
}

// The more wasteful request, and of equals the earlier block's.
bool is_worse(uint32_t units, uint32_t least_units, uint64_t block, const SiteCount& than) {
  const uint32_t excess = units - least_units, known = than.worst.units - than.worst.least_units;
  return than.worst.lanes == 0 || excess > known || (excess == known && block < than.worst_block);
}

}  // namespace

void LineSample::thin_to(unsigned least_thinning) {
  for (thinning = std::max(thinning, least_thinning);; ++thinning) {
    std::erase_if(accesses, [&](const LineAccess& access) { return !takes(access.line); });
    if (accesses.size() <= capacity) return;
  }
}

GridCounts::GridCounts(const KernelMap& map)
    : segments(map.segments.size()), sites(map.sites.size()), audiences(map.audiences.size()) {}

void GridCounts::absorb(GridCounts&& other) {
  for (size_t i = 0; i < segments.size(); ++i) {
    segments[i].runs += other.segments[i].runs;
    segments[i].lanes += other.segments[i].lanes;
    segments[i].splits += other.segments[i].splits;
  }
  for (size_t i = 0; i < sites.size(); ++i) {
    const SiteCount& theirs = other.sites[i];
    sites[i].requests.add(theirs.requests);
    sites[i].lines += theirs.lines;
    if (theirs.worst.lanes != 0 &&
        is_worse(theirs.worst.units, theirs.worst.least_units, theirs.worst_block, sites[i])) {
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

Tally::Tally(std::shared_ptr<const KernelMap> map, const GridShape& shape, size_t cluster_blocks, TallyOwner& owner)
    : map_(std::move(map)),
      shape_(shape),
      owner_(owner),
      rounds_(divide_up(shape.grid.volume(), shape.multiprocessors)),
      round_interval_(divide_up(rounds_, most_traced_blocks)),
      warp_budget_(trace_budget_of_warp(shape, divide_up(rounds_, round_interval_))),
      has_spills_(!map_->sites.empty() && map_->sites.back().path == Path::spill),
      counts_(*map_),
      patterns_(map_->sites.size()),
      blocks_(cluster_blocks),
      warps_(cluster_blocks * shape.warps),
      seen_(map_->segments.size() * warps_.size()) {}

GridCounts Tally::take_counts() {
  for (uint32_t site = 0; site < patterns_.size(); ++site) settle(site);
  return std::move(counts_);
}

// Which block of a round a multiprocessor gets is a matter of chance.
bool Tally::is_traced(uint64_t block) const {
  const uint64_t round = block / shape_.multiprocessors, first = round * shape_.multiprocessors;
  if (round % round_interval_ != 0) return false;
  const uint64_t choices = std::min<uint64_t>(shape_.multiprocessors, shape_.grid.volume() - first);
  return block - first == (LineSample::hash(round) >> 40) % choices;
}

void Tally::started(const machine::Cluster& cluster) {
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const isa::Dim3 index = cluster.blocks()[i]->state().index;
    const uint64_t rank = (uint64_t{index.z} * shape_.grid.y + index.y) * shape_.grid.x + index.x;
    const uint64_t seats = uint64_t{shape_.resident_blocks} * shape_.multiprocessors;
    BlockTrace* trace = is_traced(rank) ? &counts_.traces.emplace_back(BlockTrace{.block = rank}) : nullptr;
    blocks_[i] = {rank, uint32_t(rank / seats), uint32_t(rank % seats), trace};
    std::fill_n(&warps_[i * shape_.warps], shape_.warps,
                WarpState{.trace_budget = trace != nullptr ? warp_budget_ : 0});
  }
}

void Tally::finished() {
  for (size_t first = 0; first < warps_.size(); first += shape_.warps) {
    uint64_t instructions = 0;
    for (const WarpState& warp : std::span(warps_).subspan(first, shape_.warps)) instructions += warp.instructions;
    counts_.instructions += instructions;
    counts_.longest_block = std::max(counts_.longest_block, instructions);
    if (rounds_ <= most_rounds_of_uneven_blocks * shape_.resident_blocks)
      counts_.block_lengths.emplace_back(blocks_[first / shape_.warps].rank, instructions);
  }
  for (size_t audience = 0; audience < map_->audiences.size(); ++audience) {
    for (size_t warp = 0; warp < warps_.size(); ++warp) {
      Mask lanes = 0;
      for (const uint32_t segment : map_->audiences[audience]) lanes |= seen_[segment * warps_.size() + warp];
      counts_.audiences[audience] += lanes == isa::all_lanes ? isa::warp_size : lanes == 0 ? 0 : std::popcount(lanes);
    }
  }
  std::ranges::fill(seen_, 0);
}

void Tally::end_trace(const isa::Block& block) {
  for (WarpState& warp : std::span(warps_).subspan(size_t{block.cluster_rank} * shape_.warps, shape_.warps))
    warp.trace_budget = 0;
  blocks_[block.cluster_rank].trace = nullptr;
}

void Tally::barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool /*is_whole*/) {
  BlockState& state = blocks_[block.cluster_rank];
  if (state.trace == nullptr || barrier >= ptx::warpgroup_barriers) return;
  bool has_ended = false;
  isa::for_each_lane(waiters, [&](unsigned warp) {
    has_ended = has_ended || warps_[block.cluster_rank * shape_.warps + warp].trace_budget <= 0;
  });
  if (has_ended) return end_trace(block);
  const uint32_t gate = std::exchange(state.phases[barrier].gate, 0);
  state.trace->events.push_back(
      {.kind = EventKind::barrier, .subject = waiters, .ordinal = gate != 0 ? gate : ++state.trace->gates});
}

bool Tally::is_tracing(const isa::Warp& warp) {
  if (blocks_[warp.block->cluster_rank].trace == nullptr) return false;
  if (warps_[index_of(warp)].trace_budget <= 0) end_trace(*warp.block);
  return warps_[index_of(warp)].trace_budget > 0;
}

void Tally::trace_gate(EventKind kind, uint32_t step, const isa::Warp& warp, uint32_t key, bool parity) {
  BlockState& state = blocks_[warp.block->cluster_rank];
  Phase& phase = state.phases[key];
  if (phase.parity != parity) phase = {.parity = parity, .last_gate = phase.gate};
  if (kind == EventKind::signal && phase.gate == 0) phase.gate = ++state.trace->gates;
  state.trace->events.push_back({.kind = kind,
                                 .warp = uint8_t(warp.index),
                                 .subject = step,
                                 .ordinal = kind == EventKind::signal ? phase.gate : phase.last_gate});
}

void Tally::moved(uint32_t site, const isa::Warp& warp, uint32_t bytes) {
  const uint64_t wavefronts = divide_up(bytes, line_size);
  counts_.sites[site].requests.add({1, isa::warp_size, wavefronts, wavefronts, bytes});
  WarpState& state = warps_[index_of(warp)];
  if (state.trace_budget <= 0) return;
  blocks_[warp.block->cluster_rank].trace->events.push_back(
      {.warp = uint8_t(warp.index), .subject = site, .passes = uint32_t(wavefronts)});
  state.trace_budget = std::max(state.trace_budget - 1, 1);
}

void Tally::spill(uint32_t segment, const isa::Warp& warp, Mask active) {
  for (const Spill& spill : map_->segments[segment].spills)
    accessed(spill.site, warp, active, isa::Lanes<uint32_t>{}, spill.address);
}

template <class Address>
void Tally::learn(uint32_t site, const isa::Warp& warp, Mask active, const isa::Lanes<Address>& addresses,
                  Address offset) {
  settle(site);
  const Site& mapped = map_->sites[site];
  Pattern& pattern = patterns_[site];
  const unsigned leader = isa::first_lane(active);
  auto& known = std::get<sizeof(Address) / 8>(std::tie(pattern.short_distances, pattern.distances));
  Addresses actual;
  for (unsigned lane = 0; lane < isa::warp_size; ++lane) {
    known[lane] = addresses[lane] - addresses[leader];
    actual[lane] = Address(addresses[lane] + offset);
  }
  pattern.active = active;
  pattern.period = is_global(mapped.kind) ? line_size : word_size;
  pattern.phase = actual[leader] % pattern.period;
  pattern.bank_passes = 0;
  if (is_local(mapped.kind)) {
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) actual[lane] = interleaved(actual[lane], lane);
  }
  pattern.cost = cost_of(mapped, actual, active, pattern.footprint);
  for (uint64_t& line : std::span(pattern.footprint.lines).first(pattern.footprint.count))
    line -= actual[leader] / line_size;
  keep_if_worst(site, warp, actual);
}

template void Tally::learn(uint32_t, const isa::Warp&, Mask, const isa::Lanes<uint32_t>&, uint32_t);
template void Tally::learn(uint32_t, const isa::Warp&, Mask, const isa::Lanes<uint64_t>&, uint64_t);

void Tally::settle(uint32_t site) {
  Pattern& pattern = patterns_[site];
  const uint64_t repeats = std::exchange(pattern.repeats, 0);
  counts_.sites[site].requests.add(pattern.cost, repeats);
  counts_.sites[site].lines += repeats * pattern.footprint.count * words_of(map_->sites[site]);
}

void Tally::keep_if_worst(uint32_t site, const isa::Warp& warp, const Addresses& addresses) {
  const Pattern& pattern = patterns_[site];
  const Site& mapped = map_->sites[site];
  SiteCount& count = counts_.sites[site];
  const uint64_t block = blocks_[warp.block->cluster_rank].rank;
  const auto units = uint32_t(pattern.cost.units), least_units = uint32_t(pattern.cost.least_units);
  if (!is_worse(units, least_units, block, count)) return;
  count.worst_block = block;
  count.worst = {mapped.kind, mapped.path, mapped.width / words_of(mapped), pattern.active, units, least_units};
  count.worst.is_in_loop = mapped.is_in_loop;
  count.worst.follows_data = mapped.follows_data;
  uint64_t lowest = UINT64_MAX;
  isa::for_each_lane(pattern.active, [&](unsigned lane) { lowest = std::min(lowest, addresses[lane]); });
  lowest -= lowest % line_size;
  isa::for_each_lane(pattern.active, [&](unsigned lane) { count.worst.offsets[lane] = addresses[lane] - lowest; });
}

template <class Visit>
void Tally::for_each_line(uint32_t site, const isa::Warp& warp, uint64_t base, Visit visit) const {
  const Site& mapped = map_->sites[site];
  const Footprint& footprint = patterns_[site].footprint;
  uint64_t first = base / line_size;
  if (is_local(mapped.kind)) {
    const uint64_t owner = uint64_t{blocks_[warp.block->cluster_rank].seat} * shape_.warps + warp.index;
    first = first_local_line + owner * (machine::max_stack_size / word_size + 1) + base / word_size;
  }
  for (unsigned word = 0; word < words_of(mapped); ++word) {
    for (unsigned i = 0; i < footprint.count; ++i) visit(first + word + footprint.lines[i], footprint.sectors[i]);
  }
}

void Tally::note_lines(uint32_t site, const isa::Warp& warp, uint64_t base) {
  const uint32_t ordinal = ++warps_[index_of(warp)].requests;
  LineSample& sample = counts_.lines;
  for_each_line(site, warp, base, [&](uint64_t line, uint8_t sectors) {
    if (sample.takes(line))
      sample.accesses.push_back({blocks_[warp.block->cluster_rank].wave, ordinal, line, site, sectors});
  });
  if (sample.accesses.size() > LineSample::capacity) sample.thin_to(sample.thinning + 1);
  if (!is_atomic(map_->sites[site].kind)) return;
  counts_.atomic_turns.resize(size_t{1} << atomic_bucket_bits);
  const int least_turns = map_->sites[site].is_floating ? turns_of_floating_pass : 1;
  for_each_line(site, warp, base, [&](uint64_t line, uint8_t sectors) {
    counts_.atomic_turns[LineSample::hash(line / lines_of_atomic_unit) >> (64 - atomic_bucket_bits)] +=
        patterns_[site].cost.passes * unsigned(std::max(std::popcount(sectors), least_turns));
  });
}

void Tally::trace_segment(uint32_t segment, uint32_t instructions, const isa::Warp& warp) {
  BlockTrace& trace = *blocks_[warp.block->cluster_rank].trace;
  trace.events.push_back({.kind = EventKind::segment, .warp = uint8_t(warp.index), .subject = segment});
  trace.instructions += instructions;
  --warps_[index_of(warp)].trace_budget;
}

void Tally::trace_request(uint32_t site, const isa::Warp& warp, uint64_t base) {
  const Site& mapped = map_->sites[site];
  Pattern& pattern = patterns_[site];
  if (is_global(mapped.kind) && pattern.bank_passes == 0 && mapped.path != Path::bulk) {
    Addresses addresses;
    for (unsigned lane = 0; lane < isa::warp_size; ++lane) addresses[lane] = base + pattern.distances[lane];
    pattern.bank_passes = uint32_t(count_wavefronts(addresses, pattern.active, mapped.width, mapped.may_pair).units);
  }
  BlockTrace& trace = *blocks_[warp.block->cluster_rank].trace;
  WarpState& state = warps_[index_of(warp)];
  const unsigned lines = pattern.footprint.count * words_of(mapped);
  const uint32_t passes = is_global(mapped.kind)  ? pattern.bank_passes
                          : is_local(mapped.kind) ? words_of(mapped)
                                                  : uint32_t(pattern.cost.units);
  trace.events.push_back({.warp = uint8_t(warp.index),
                          .line_count = uint8_t(lines),
                          .subject = site,
                          .ordinal = state.requests,
                          .first_line = uint32_t(trace.lines.size()),
                          .passes = passes});
  for_each_line(site, warp, base, [&](uint64_t line, uint8_t sectors) { trace.lines.push_back({line, sectors}); });
  // A trace ends only with a segment. A bulk copy is one warp's work for all.
  const auto price = int32_t(mapped.path == Path::bulk ? 1 : 1 + lines / 4);
  state.trace_budget = std::max(state.trace_budget - price, 1);
}

}  // namespace drywarp::profile
