// Within a basic block the assembler is taken to order instructions perfectly, so only dependences and the want of
// registers hold them back. A warp leaves the block when all of them have issued; their results may come later.
#include "profile/model/latency.h"

#include <cmath>

namespace drywarp::profile {
namespace {

using Kind = BlockTrace::Event::Kind;

// Of a thread's registers, those that cannot await a load: addresses, counters and the like.
constexpr uint32_t reserved_registers = 8;

class Replay {
 public:
  Replay(const KernelMap& map, std::span<const SiteFlow> flows, const GridShape& shape, const Card& card)
      : map_(map),
        flows_(flows),
        card_(card),
        load_registers_(shape.registers - reserved_registers),
        warps_(shape.warps),
        stalls_(map.places.size()) {
    for (WarpClock& warp : warps_) warp.registers.resize(map.register_count);
  }

  struct Times {
    double block = 0;
    double mean_warp = 0;
  };

  Times run(const BlockTrace& trace) {
    const double start = horizon_;
    for (WarpClock& warp : warps_) {
      warp.now = start;
      warp.requests.clear();
    }
    for (const BlockTrace::Event& event : trace.events) {
      switch (event.kind) {
        case Kind::request: warps_[event.warp].requests.push_back(&event); break;
        case Kind::segment: run_segment(map_.segments[event.subject], warps_[event.warp]); break;
        case Kind::barrier: pass_barrier(event.subject); break;
      }
    }
    Times times;
    for (const WarpClock& warp : warps_) {
      times.block = std::max(times.block, warp.now - start);
      times.mean_warp += (warp.now - start) / double(warps_.size());
    }
    horizon_ = std::max(horizon_, start + times.block);
    return times;
  }

  std::vector<double> take_stalls() { return std::move(stalls_); }

 private:
  struct Value {
    double ready = 0;
    uint32_t place = 0;
  };

  struct WarpClock {
    double now = 0;
    std::vector<Value> registers;
    std::vector<const BlockTrace::Event*> requests;  // of the segment that is under way
  };

  void run_segment(const Segment& segment, WarpClock& warp) {
    const double start = warp.now;
    double last_store = start, last_issue = start, queue = start;
    auto request = warp.requests.begin();
    arrivals_.clear();
    for (const MappedInstruction& step : map_.steps_of(segment)) {
      Value operands{step.follows_stores ? last_store : start, step.place};
      for (uint32_t at = step.first_source; at < step.first_result; ++at) {
        const Value& source = warp.registers[map_.registers[at]];
        if (source.ready > operands.ready) operands = source;
      }
      Value result{operands.ready + latency_of(step), step.cost.instructions == 0 ? operands.place : step.place};
      for (; request != warp.requests.end() && (*request)->subject < step.end_site; ++request) {
        const Site& site = map_.sites[(*request)->subject];
        queue += l1_cycles(site, **request, card_);
        const size_t words = is_load(site.kind) ? (site.width + 3) / 4 : 0;
        if (words != 0 && arrivals_.size() + words > load_registers_ && words <= load_registers_)
          operands.ready = std::max(operands.ready, arrivals_[arrivals_.size() + words - load_registers_ - 1]);
        result.ready = std::max(operands.ready, queue) + latency_of(site, **request);
        arrivals_.insert(arrivals_.end(), words, result.ready);
        if (!is_load(site.kind)) last_store = std::max(last_store, operands.ready);
      }
      for (uint32_t at = step.first_result; at < step.end_result; ++at) warp.registers[map_.registers[at]] = result;
      horizon_ = std::max(horizon_, result.ready);
      if (step.cost.instructions == 0 || operands.ready <= last_issue) continue;
      stalls_[operands.place] += operands.ready - last_issue;
      last_issue = operands.ready;
    }
    warp.requests.clear();
    warp.now = std::max(last_issue, start + segment.instructions) + (segment.ends_in_branch ? card_.branch_latency : 0);
  }

  void pass_barrier(uint32_t waiters) {
    double last = 0;
    isa::for_each_lane(waiters, [&](unsigned warp) { last = std::max(last, warps_[warp].now); });
    last += card_.barrier_latency + card_.barrier_interval * (std::popcount(waiters) - 1);
    isa::for_each_lane(waiters, [&](unsigned warp) { warps_[warp].now = last; });
  }

  // The instructions that one of PTX becomes mostly depend on each other.
  double latency_of(const MappedInstruction& step) const {
    if (step.reads_bank) return card_.shared_latency;
    const MachineCost& cost = step.cost;
    const double rest = std::max(cost.instructions - cost.in_pipe, 0.0F) * card_.arithmetic_latency;
    switch (cost.pipe) {
      case Pipe::fp64: return rest + cost.in_pipe * std::max(card_.fp64_latency, 4 * card_.fp64_interval);
      case Pipe::special: return rest + cost.in_pipe * card_.special_latency;
      case Pipe::tensor: return card_.shuffle_latency + 4 * card_.tensor_interval * cost.in_pipe;
      case Pipe::shuffle: return card_.shuffle_latency;
      default: return cost.instructions * card_.arithmetic_latency;
    }
  }

  double latency_of(const Site& site, const BlockTrace::Event& request) const {
    if (site.kind == Traffic::constant_load)
      return card_.shared_latency + card_.constant_address_latency * (request.passes - 1);
    if (is_shared(site.kind)) return card_.shared_latency;
    if (request.missed_lines == 0 || is_store(site.kind)) return card_.l1_latency;
    const SiteFlow& flow = flows_[request.subject];
    // A request waits for the slowest of its lines.
    const auto chance_of_any = [&](double bytes) {
      const double each = std::min(bytes / (flow.l2_sectors * sector_size), 1.0);
      return each == 0 || each == 1 ? each : 1 - std::pow(1 - each, request.missed_lines);
    };
    return (is_atomic(site.kind) ? card_.atomic_latency : card_.l2_latency) +
           chance_of_any(flow.dram_read_bytes) * (card_.dram_latency - card_.l2_latency) +
           chance_of_any(flow.link_bytes) * card_.link_latency_ns / 2 * card_.gigahertz;
  }

  const KernelMap& map_;
  std::span<const SiteFlow> flows_;
  const Card& card_;
  size_t load_registers_;
  std::vector<double> arrivals_;  // of each word that the segment has loaded so far
  std::vector<WarpClock> warps_;
  std::vector<double> stalls_;
  double horizon_ = 0;  // past every register's time, so that the next block finds them all ready
};

}  // namespace

BlockLatency model_latency(const KernelMap& map, const GridCounts& counts, std::span<const SiteFlow> flows,
                           const GridShape& shape, const Card& card) {
  Replay replay(map, flows, shape, card);
  double cycles = 0, warp_cycles = 0, instructions = 0, segments = 0, phases = 0;
  for (const BlockTrace& trace : counts.traces) {
    const Replay::Times times = replay.run(trace);
    cycles += times.block;
    warp_cycles += times.mean_warp;
    instructions += double(trace.instructions);
    const auto count = [&](Kind kind) {
      return double(std::ranges::count(trace.events, kind, &BlockTrace::Event::kind));
    };
    segments += count(Kind::segment) / shape.warps;
    phases += count(Kind::barrier) + 1;
  }
  if (cycles == 0) return {.stalls = replay.take_stalls()};
  const double pace = cycles / instructions;
  return {pace * double(counts.instructions) / double(shape.grid.volume()), pace * double(counts.longest_block),
          warp_cycles / cycles, std::max(segments / phases, 1.0), replay.take_stalls()};
}

}  // namespace drywarp::profile
