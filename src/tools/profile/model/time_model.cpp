#include "profile/model/time_model.h"

#include <cmath>
#include <numeric>

namespace drywarp::profile {
namespace {

// Cycles of a resource that the whole launch takes, by place. Those of a multiprocessor's own are summed over all.
class Demands {
 public:
  explicit Demands(const LaunchModel& launch) : card_(launch.card), by_place_(launch.map.places.size()) {
    add_instructions(launch);
    for (size_t site = 0; site < launch.map.sites.size(); ++site)
      add_site(launch.map.sites[site], launch.counts.sites[site].requests, launch.flows[site]);
    add_hottest_atomic_unit(launch);
  }

  double of(Resource resource) const { return totals_[size_t(resource)]; }
  double of(Resource resource, size_t place) const { return by_place_[place][size_t(resource)]; }
  double port() const { return port_; }
  // The link carries as much each way at once.
  double link_overlap() const { return std::min(link_loads_, of(Resource::link) - link_loads_); }
  // The data of loads and stores cross to L2 in opposite directions, and mostly at once. Their lines share the tags.
  double l2_overlap() const { return (1 - card_.l2_mixing_cost) * std::min(l2_loads_, of(Resource::l2) - l2_loads_); }
  // The bus's time for as many reads as writes.
  double dram_mixed() const {
    return 2 * std::min(read_bytes_, written_bytes_) * card_.gigahertz / card_.dram_gb_per_s;
  }
  // Reads and writes that share the bus waste some of it in turning round.
  double dram_turning() const {
    return dram_mixed() * std::max(1 / card_.dram_mixed_efficiency - 1 / card_.dram_efficiency, 0.0);
  }

 private:
  void add(Resource resource, uint32_t place, double cycles) {
    by_place_[place][size_t(resource)] += cycles;
    totals_[size_t(resource)] += cycles;
  }

  template <class Visit>
  static void for_each_step(const LaunchModel& launch, Visit visit) {
    for (const Segment& segment : launch.map.segments) {
      const auto runs = double(launch.counts.segments[segment.issued_with].runs);
      for (const MappedInstruction& step : launch.map.steps_of(segment)) visit(step, runs);
    }
  }

  // The schedulers, or a pipe behind them where that is busier.
  void add_instructions(const LaunchModel& launch) {
    const auto cycles_of = [&](const MappedInstruction& step) {
      const auto in = [&](Pipe pipe) { return step.cost.pipe == pipe ? step.cost.in_pipe : 0; };
      return std::array{step.cost.instructions * card_.issue_interval, in(Pipe::logic)*card_.logic_interval,
                        in(Pipe::multiply)*card_.multiply_interval,    in(Pipe::fp64)*card_.fp64_interval,
                        in(Pipe::special)*card_.special_interval,      in(Pipe::tensor)*card_.tensor_interval,
                        step.is_barrier ? card_.barrier_interval : 0};
    };
    decltype(cycles_of(MappedInstruction{})) totals{};
    for_each_step(launch, [&](const MappedInstruction& step, double runs) {
      const auto cycles = cycles_of(step);
      for (size_t unit = 0; unit < totals.size(); ++unit) totals[unit] += runs * cycles[unit];
    });
    const auto busiest = size_t(std::ranges::max_element(totals) - totals.begin());
    for_each_step(launch, [&](const MappedInstruction& step, double runs) {
      add(Resource::issue, step.place, runs * cycles_of(step)[busiest]);
      if (step.cost.pipe == Pipe::shuffle) add(Resource::shared, step.place, runs * card_.shuffle_interval);
    });
  }

  void add_site(const Site& site, const Requests& requests, const SiteFlow& flow) {
    const auto units = double(requests.units);
    if (site.kind == Traffic::constant_load)
      return add(Resource::constant, site.place, units * card_.constant_interval);
    if (is_shared(site.kind)) return add(Resource::shared, site.place, units);
    if (requests.count == 0) return;
    add(Resource::l1, site.place, flow.l1_cycles);
    port_ += flow.l2_sectors * (is_load(site.kind) ? card_.port_load_interval : card_.port_store_interval);

    double l2 = std::max(flow.l2_sectors * card_.l2_load_sector_interval, flow.l2_lines * card_.l2_load_line_interval);
    if (is_store(site.kind)) {
      const bool is_partial = double(requests.bytes) < 0.75 * units * sector_size;
      l2 = std::max(units * (is_partial ? card_.l2_partial_sector_interval : card_.l2_store_sector_interval),
                    flow.l2_lines * card_.l2_store_line_interval);
    } else if (is_atomic(site.kind)) {
      l2 = std::max(units, double(requests.passes)) * card_.l2_atomic_interval;
    }
    add(Resource::l2, site.place, l2 / card_.multiprocessors);
    if (is_load(site.kind) && l2 > flow.l2_lines * card_.l2_load_line_interval) l2_loads_ += l2 / card_.multiprocessors;

    read_bytes_ += flow.dram_read_bytes;
    written_bytes_ += flow.dram_write_bytes;
    const double dram_bytes = flow.dram_read_bytes + flow.dram_write_bytes + flow.dram_overhead_bytes;
    add(Resource::dram, site.place, dram_bytes * card_.gigahertz / (card_.dram_gb_per_s * card_.dram_efficiency));
    const double link = flow.link_bytes * card_.gigahertz / card_.link_gb_per_s;
    add(Resource::link, site.place, link);
    if (is_load(site.kind)) link_loads_ += link;
  }

  void add_hottest_atomic_unit(const LaunchModel& launch) {
    if (launch.counts.atomic_turns.empty()) return;
    const double cycles = double(std::ranges::max(launch.counts.atomic_turns)) * card_.atomic_turn;
    const auto passes_of = [&](size_t site) {
      return is_global(launch.map.sites[site].kind) ? double(launch.counts.sites[site].requests.passes) : 0;
    };
    double passes = 0;
    for (size_t site = 0; site < launch.map.sites.size(); ++site) passes += passes_of(site);
    for (size_t site = 0; site < launch.map.sites.size(); ++site)
      add(Resource::atomics, launch.map.sites[site].place, cycles * passes_of(site) / passes);
  }

  const Card& card_;
  std::vector<std::array<double, resource_count>> by_place_;
  std::array<double, resource_count> totals_{};
  double port_ = 0;
  double l2_loads_ = 0;
  double link_loads_ = 0;
  double read_bytes_ = 0;
  double written_bytes_ = 0;
};

// Mean-value analysis of a closed network with fixed service times. A block that is alone takes `alone`, of which it
// keeps each resource busy for its demand. Gives the time in which `blocks` all get round once.
double round_time(double alone, std::span<const double> demands, uint64_t blocks) {
  std::vector<double> waits(demands.size());
  double time = 0;
  for (uint64_t present = 1; present <= blocks; ++present) {
    time = std::max(std::accumulate(waits.begin(), waits.end(), alone), double(present) * std::ranges::max(demands));
    const double rate = double(present) / time;
    // A newcomer waits for all that queue, and for half of the one being served.
    for (size_t i = 0; i < demands.size(); ++i) waits[i] = demands[i] * rate * (waits[i] + demands[i] / 2);
  }
  return time;
}

// Each resource's part of the time goes by the square of its bound, so that the bottleneck counts most.
std::vector<double> share_out(const Timing& timing, double nanoseconds, const Demands& demands,
                              std::span<const double> stalls) {
  std::vector<double> shares(stalls.size());
  const double all_stalls = std::accumulate(stalls.begin(), stalls.end(), 0.0);
  for (auto index = size_t(Resource::latency); index < resource_count; ++index) {
    const auto resource = Resource(index);
    const double total = resource == Resource::latency ? all_stalls : demands.of(resource);
    for (size_t place = 0; place < shares.size() && total > 0; ++place) {
      const double own = resource == Resource::latency ? stalls[place] : demands.of(resource, place);
      shares[place] += timing.bounds[index] * timing.bounds[index] * own / total;
    }
  }
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share = sum > 0 ? share * nanoseconds / sum : 0;
  return shares;
}

// The launch as the multiprocessor with the most blocks sees it, in cycles.
class Circuit {
 public:
  Circuit(const LaunchModel& model, const Demands& demands)
      : card_(model.card),
        warps_(model.shape.warps),
        grid_blocks_(model.shape.grid.volume()),
        own_blocks_((grid_blocks_ + card_.multiprocessors - 1) / card_.multiprocessors),
        resident_(std::min<uint64_t>(model.shape.resident_blocks, own_blocks_)),
        turnaround_(card_.block_turnaround + card_.warp_turnaround * (warps_ - 1)) {
    using enum Resource;
    const double own_part = double(own_blocks_) / double(grid_blocks_);
    for (const Resource own : {issue, l1, shared, constant}) bound(own) = demands.of(own) * own_part;
    bound(atomics) = demands.of(atomics);
    bound(link) = demands.of(link) - demands.link_overlap();
    bound(l2) = std::max(demands.of(l2) - demands.l2_overlap(), demands.port() * own_part);
    bound(dram) = demands.of(dram) + demands.dram_turning();
    bound(blocks) = double(grid_blocks_) * card_.block_interval;
    bound(launch) = (card_.launch_ns + card_.cold_start_ns) * card_.gigahertz;
    // Shared memory and L1 are one set of banks. Blocks are handed out to the multiprocessors in turn.
    each_ = {
        bound(issue), bound(l1) + bound(shared), bound(constant), bound(l2), bound(dram), bound(atomics), bound(link),
        bound(blocks)};
    for (double& demand : each_) demand /= double(own_blocks_);
  }

  // Without the launch itself.
  double running(const BlockLatency& path) const {
    const uint64_t full_rounds = own_blocks_ / resident_;
    const double circulating = double(full_rounds) * round_time(alone(path), each_, resident_) +
                               round_time(alone(path), each_, own_blocks_ % resident_);
    const double imbalance = path.mean > 0 ? path.longest / path.mean : 1;
    return std::max({circulating, std::max(path.mean, own_work()) * imbalance + turnaround_,
                     bounds_[size_t(Resource::blocks)] + alone(path)});
  }

  std::array<double, resource_count> bounds(const BlockLatency& path) const {
    const uint64_t rounds = (own_blocks_ + resident_ - 1) / resident_;
    std::array all = bounds_;
    all[size_t(Resource::latency)] = std::max(double(rounds) * (path.mean + turnaround_), path.longest);
    return all;
  }

  // A block that waits to be handed out is not resident, and some of its warps end before the last.
  double active_warps(const BlockLatency& path) const {
    const double life = round_time(alone(path), std::span(each_).first(each_.size() - 1), resident_) - turnaround_;
    const double warp_life = 1 - (1 - path.warp_lifetime) * path.mean / std::max(life, 1.0);
    const double blocks = std::max(double(grid_blocks_) / card_.multiprocessors, 1.0);
    return std::min(blocks * life / std::max(running(path) - turnaround_, 1.0), double(resident_)) * warps_ * warp_life;
  }

 private:
  double& bound(Resource resource) { return bounds_[size_t(resource)]; }
  double own_work() const { return std::max({each_[0], each_[1], each_[2]}); }

  // A block's warps start together and so want the same unit at once, until their many stretches spread them out.
  double alone(const BlockLatency& path) const {
    const double crowding = std::min(path.mean, own_work()) / path.stretches * (1 - 1.0 / warps_);
    return std::max(path.mean, std::ranges::max(each_)) + crowding + turnaround_;
  }

  const Card& card_;
  uint32_t warps_;
  uint64_t grid_blocks_;
  uint64_t own_blocks_;
  uint64_t resident_;
  double turnaround_;
  std::array<double, resource_count> bounds_{};
  std::array<double, 8> each_{};  // what a block demands of each queue
};

// Reads wait longer the more of the bus's time they share with writes, which in turn depends on how long they wait.
BlockLatency latency_under_load(const LaunchModel& model, const Circuit& circuit, double mixed_cycles) {
  BlockLatency path = model_latency(model.map, model.counts, model.flows, model.shape, model.card);
  if (mixed_cycles == 0) return path;
  Card crowded = model.card;
  crowded.dram_latency += crowded.dram_mixed_latency + crowded.dram_mixed_spread * std::log(model.shape.warps);
  const BlockLatency slowest = model_latency(model.map, model.counts, model.flows, model.shape, crowded);
  const double mean = path.mean, longest = path.longest;
  double load = 0.5;
  for (int halvings = 2; halvings < 10; ++halvings) {
    const double step = std::ldexp(1, -halvings);
    path.mean = std::lerp(mean, slowest.mean, load);
    path.longest = std::lerp(longest, slowest.longest, load);
    load += mixed_cycles > load * circuit.running(path) ? step : -step;
  }
  return path;
}

// L1 and shared memory count together, under the name of the busier.
Resource bottleneck_of(std::array<double, resource_count> bounds) {
  double& l1 = bounds[size_t(Resource::l1)];
  double& shared = bounds[size_t(Resource::shared)];
  (l1 > shared ? l1 : shared) = l1 + shared;
  return Resource(std::ranges::max_element(bounds) - bounds.begin());
}

}  // namespace

Timing model_time(const LaunchModel& model, std::vector<double>& nanoseconds_by_place) {
  using enum Resource;
  const Card& card = model.card;
  const Demands demands(model);
  const Circuit circuit(model, demands);
  const BlockLatency path = latency_under_load(model, circuit, demands.dram_mixed());
  const double running = circuit.running(path);
  const std::array bounds = circuit.bounds(path);

  Timing timing{.nanoseconds = (running + bounds[size_t(launch)]) / card.gigahertz,
                .bottleneck = bottleneck_of(bounds),
                .active_warps = circuit.active_warps(path),
                .waves = double(model.shape.grid.volume()) / model.shape.resident_blocks / card.multiprocessors};
  std::ranges::transform(bounds, timing.bounds.begin(), [&](double cycles) { return cycles / card.gigahertz; });
  const double busiest = std::max(
      {demands.of(issue) / card.multiprocessors, (demands.of(l1) + demands.of(shared)) / card.multiprocessors,
       demands.of(l2) - demands.l2_overlap(), bounds[size_t(dram)], bounds[size_t(link)], bounds[size_t(blocks)]});
  timing.share_of_card = std::min(std::max(timing.waves, busiest / running), 1.0);
  nanoseconds_by_place = share_out(timing, running / card.gigahertz, demands, path.stalls);
  return timing;
}

}  // namespace drywarp::profile
