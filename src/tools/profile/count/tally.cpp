#include "profile/count/tally.h"

#include <utility>

#include "isa/lane_loops.h"
#include "machine/execution/cluster.h"

namespace drywarp::profile {
namespace {

using isa::Mask;
using EventKind = BlockTrace::Event::Kind;

constexpr uint64_t most_traced_blocks = 32;
constexpr uint64_t most_rounds_of_uneven_blocks = 8;
constexpr unsigned atomic_bucket_bits = 12;

// Local memory is given addresses of its own.
constexpr uint64_t first_local_line = uint64_t{1} << 56;

// In L2, one unit does the atomics of some neighbouring lines, a sector in each turn. See bench/card.
constexpr unsigned lines_of_atomic_unit = 4;
constexpr int turns_of_floating_pass = 3;

uint64_t divide_up(uint64_t value, uint64_t by) { return (value + by - 1) / by; }

// In events and lines. It grows with the grid, so that replaying a trace costs little beside running the launch.
int32_t trace_budget_of_warp(const GridShape& shape, uint64_t traced_blocks) {
  const uint64_t total = std::clamp<uint64_t>(shape.grid.volume(), 4, 128) * 2048;
  return int32_t(std::max<uint64_t>(total / (traced_blocks * shape.warps), 512));
}

}  // namespace

Tally::Tally(std::shared_ptr<const KernelMap> map, const GridShape& shape, size_t cluster_blocks)
    : map_(std::move(map)),
      shape_(shape),
      rounds_(divide_up(shape.grid.volume(), shape.multiprocessors)),
      round_interval_(divide_up(rounds_, most_traced_blocks)),
      warp_budget_(trace_budget_of_warp(shape, divide_up(rounds_, round_interval_))),
      has_spills_(!map_->sites.empty() && map_->sites.back().path == Path::spill),
      counts_(*map_),
      repeats_(2 * map_->sites.size()),
      blocks_(cluster_blocks),
      warps_(cluster_blocks * shape.warps),
      visitors_(map_->segments.size() * warps_.size()),
      earlier_visitors_(visitors_) {
  next = notes_.data();
  end = next + notes_.size();
  drain = [](ProbeLog& log) { static_cast<Tally&>(log).read_log(); };
  patterns_.reserve(map_->sites.size());
  for (size_t site = 0; site < map_->sites.size(); ++site)
    patterns_.emplace_back(map_->sites[site], counts_.sites[site], repeats_[site]);
  for (BlockState& block : blocks_) block.visits.resize(map_->segments.size());
  for (size_t index = 0; index < warps_.size(); ++index) {
    WarpState& warp = warps_[index];
    warp.index = uint8_t(index % shape.warps);
    warp.block = &blocks_[index / shape.warps];
    warp.log = this;
    warp.visits = warp.block->visits.data();
    warp.visitors = &visitors_[index * map_->segments.size()];
  }
}

GridCounts Tally::take_counts() {
  read_log();
  add_drawn_lines();
  settle_audiences();
  for (SitePatterns& site : patterns_) site.settle();
  for (const BlockState& block : blocks_) {
    for (size_t segment = 0; segment < block.visits.size(); ++segment) {
      const auto [visits, idle_lanes, splits] = block.visits[segment];
      counts_.segments[segment].add({visits, visits * isa::warp_size - idle_lanes, splits});
    }
  }
  return std::move(counts_);
}

void Tally::add_drawn_lines() { counts_.lines.add({drawn_.data(), std::exchange(drawn_end_, drawn_.data())}); }

void Tally::read_log() {
  isa::on_best_vectors([this] {
    for (const machine::ProbeNote& note : std::span(notes_.data(), std::exchange(next, notes_.data()))) {
      auto& warp = static_cast<WarpState&>(*note.warp);
      if (note.layout == nullptr) {
        visit(note.number, warp, note.active, note.values[0] != 0);
      } else {
        sample(note.number, warp, patterns_[note.number].add(note, warp.block->rank));
      }
    }
  });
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
    BlockState& block = blocks_[i];
    block.rank = rank;
    block.wave = uint32_t(rank / seats);
    block.seat = uint32_t(rank % seats);
    block.trace = is_traced(rank) ? &counts_.traces.emplace_back(BlockTrace{.block = rank}) : nullptr;
    if (block.trace != nullptr) block.phases.clear();
    const int32_t budget = block.trace != nullptr ? warp_budget_ : 0;
    machine::RepeatCounter* repeats = repeats_.data() + (block.trace != nullptr ? patterns_.size() : 0);
    for (WarpState& warp : warps_of(i)) {
      warp.repeats = repeats;
      warp.is_spinning = false;
      warp.requests = 0;
      warp.trace_budget = budget;
      warp.failed_test = UINT32_MAX;
      choose_logging(warp);
    }
  }
}

void Tally::finished() {
  read_log();
  for (BlockState& block : blocks_) {
    uint64_t so_far = 0;
    for (size_t segment = 0; segment < block.visits.size(); ++segment)
      so_far += block.visits[segment].visits * map_->segments[segment].instructions;
    const uint64_t instructions = so_far - std::exchange(block.instructions, so_far);
    counts_.instructions += instructions;
    counts_.longest_block = std::max(counts_.longest_block, instructions);
    if (rounds_ <= most_rounds_of_uneven_blocks * shape_.resident_blocks)
      counts_.block_lengths.emplace_back(block.rank, instructions);
  }
  if (visitors_ != earlier_visitors_) {
    settle_audiences();
    earlier_visitors_ = visitors_;
  }
  ++earlier_clusters_;
  std::ranges::fill(visitors_, 0);
}

void Tally::settle_audiences() {
  isa::on_best_vectors([&, clusters = std::exchange(earlier_clusters_, 0)] {
    for (size_t audience = 0; audience < map_->audiences.size(); ++audience) {
      for (size_t first = 0; first < earlier_visitors_.size(); first += map_->segments.size()) {
        Mask lanes = 0;
        for (const uint32_t segment : map_->audiences[audience]) lanes |= earlier_visitors_[first + segment];
        counts_.audiences[audience] += clusters * unsigned(std::popcount(lanes));
      }
    }
  });
}

void Tally::choose_logging(WarpState& warp) const {
  warp.logs_visits = warp.trace_budget > 0 || warp.is_spinning || has_spills_;
}

bool Tally::tested(uint32_t step, const isa::Warp& warp, bool passed) {
  WarpState& state = state_of(warp);
  state.is_spinning = !passed && state.failed_test == step;
  state.failed_test = passed ? UINT32_MAX : step;
  choose_logging(state);
  return passed;
}

void Tally::end_trace(const isa::Block& block) {
  for (WarpState& warp : warps_of(block.cluster_rank)) warp.trace_budget = 0;
  blocks_[block.cluster_rank].trace = nullptr;
}

void Tally::barrier_passed(const isa::Block& block, uint32_t barrier, uint32_t waiters, bool /*is_whole*/) {
  BlockState& state = blocks_[block.cluster_rank];
  if (state.trace == nullptr || barrier >= ptx::warpgroup_barriers) return;
  read_log();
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
  if (state_of(warp).trace_budget <= 0) end_trace(*warp.block);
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
  WarpState& state = state_of(warp);
  if (state.trace_budget <= 0) return;
  state.block->trace->events.push_back({.warp = uint8_t(warp.index), .subject = site, .passes = uint32_t(wavefronts)});
  state.trace_budget = std::max(state.trace_budget - 1, 1);
}

bool Tally::examine_visit(uint32_t segment, WarpState& warp, Mask active) {
  static constexpr machine::RowLayout uniform;
  const Segment& mapped = map_->segments[segment];
  if (warp.is_spinning && mapped.may_only_wait) return false;
  for (const Spill& spill : mapped.spills) {
    sample(
        spill.site, warp,
        patterns_[spill.site].add({.layout = &uniform, .active = active, .values = {spill.address}}, warp.block->rank));
  }
  if (warp.trace_budget > 0) {
    BlockTrace& trace = *warp.block->trace;
    trace.events.push_back({.kind = EventKind::segment, .warp = warp.index, .subject = segment});
    trace.instructions += mapped.instructions;
    --warp.trace_budget;
  }
  choose_logging(warp);
  return true;
}

uint64_t Tally::local_line(const WarpState& warp, uint64_t address) const {
  const uint64_t owner = uint64_t{warp.block->seat} * shape_.warps + warp.index;
  return first_local_line + owner * (machine::max_stack_size / word_size + 1) + address / word_size;
}

void Tally::count_atomic_turns(const Site& site, const WarpState& warp, SitePatterns::Found request) {
  counts_.atomic_turns.resize(size_t{1} << atomic_bucket_bits);
  const int least_turns = site.is_floating ? turns_of_floating_pass : 1;
  for_each_line(site, warp, request, [&](uint64_t line, uint8_t sectors) {
    counts_.atomic_turns[LineSample::hash(line / lines_of_atomic_unit) >> (64 - atomic_bucket_bits)] +=
        request.pattern.cost.passes * unsigned(std::max(sectors_in(sectors), least_turns));
  });
}

void Tally::trace_request(uint32_t site, WarpState& warp, SitePatterns::Found request) {
  const Site& mapped = map_->sites[site];
  Pattern& pattern = request.pattern;
  if (is_global(mapped.kind) && pattern.bank_passes == 0 && mapped.path != Path::bulk)
    pattern.bank_passes =
        uint32_t(count_wavefronts(pattern.addresses, pattern.active, mapped.width, mapped.may_pair).units);
  BlockTrace& trace = *warp.block->trace;
  const unsigned lines = pattern.footprint.count * words_of(mapped);
  const uint32_t passes = is_global(mapped.kind)  ? pattern.bank_passes
                          : is_local(mapped.kind) ? words_of(mapped)
                                                  : uint32_t(pattern.cost.units);
  trace.events.push_back({.warp = warp.index,
                          .line_count = uint8_t(lines),
                          .subject = site,
                          .ordinal = warp.requests,
                          .first_line = uint32_t(trace.lines.size()),
                          .passes = passes});
  for_each_line(mapped, warp, request, [&](uint64_t line, uint8_t sectors) { trace.lines.push_back({line, sectors}); });
  // A trace ends only with a segment. A bulk copy is one warp's work for all.
  const auto price = int32_t(mapped.path == Path::bulk ? 1 : 1 + lines / 4);
  warp.trace_budget = std::max(warp.trace_budget - price, 1);
}

}  // namespace drywarp::profile
