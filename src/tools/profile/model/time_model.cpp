#include "profile/model/time_model.h"

#include <cmath>
#include <numeric>
#include <queue>

namespace drywarp::profile {
namespace {

// Cycles of a resource that the whole launch takes, by place. Those of a multiprocessor's own are summed over all.
class Demands {
 public:
  explicit Demands(const LaunchModel& launch)
      : card_(launch.card), sites_(launch.map.sites), by_place_(launch.map.places.size()), by_site_(sites_.size()) {
    add_instructions(launch);
    for (size_t site = 0; site < launch.map.sites.size(); ++site)
      add_site(launch.map.sites[site], launch.counts.sites[site].requests, launch.flows[site]);
    add_textures(launch);
    add_hottest_atomic_unit(launch);
  }

  double of(Resource resource) const { return totals_[size_t(resource)]; }
  double of(Resource resource, size_t place) const { return by_place_[place][size_t(resource)]; }
  double of_site(Resource resource, size_t site) const { return by_site_[site][size_t(resource)]; }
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

  void add(Resource resource, const Site& site, double cycles) {
    by_site_[size_t(&site - sites_.data())][size_t(resource)] += cycles;
    add(resource, site.place, cycles);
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
      const auto in = [&](Pipe pipe) { return step.cost.pipe == pipe ? step.cost.in_pipe * card_.interval(pipe) : 0; };
      return std::array{step.cost.instructions * card_.issue_interval,
                        in(Pipe::logic),
                        in(Pipe::multiply),
                        in(Pipe::fp64),
                        in(Pipe::special),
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
      const double in_pipe = runs * step.cost.in_pipe * card_.interval(step.cost.pipe);
      if (step.cost.pipe == Pipe::shuffle) add(Resource::shared, step.place, in_pipe);
      if (unit_of(step.cost.pipe) == Pipe::tensor) add(Resource::tensor, step.place, in_pipe);
    });
  }

  // An instruction takes its turn, or its texels theirs where that is longer.
  void add_textures(const LaunchModel& launch) {
    for_each_step(launch, [&](const MappedInstruction& step, double runs) {
      if (step.cost.pipe != Pipe::texture) return;
      const auto requests = double(launch.counts.sites[step.first_site].requests.count);
      add(Resource::texture, step.place, std::max(runs * card_.texture_interval, requests * card_.texel_interval));
    });
  }

  void add_site(const Site& site, const Requests& requests, const SiteFlow& flow) {
    const auto units = double(requests.units);
    if (site.kind == Traffic::constant_load)
      return add(Resource::constant, site.place, units * card_.constant_interval);
    port_ += port_cycles(site, units, flow.l2_sectors, card_);
    add(Resource::tensor, site.place, units * site.tensor_steps * card_.warpgroup_interval);
    if (is_shared(site.kind)) return add(Resource::shared, site.place, units);
    if (requests.count == 0) return;
    add(Resource::l1, site.place, flow.l1_cycles);

    double l2 = std::max(flow.l2_sectors * card_.l2_load_sector_interval, flow.l2_lines * card_.l2_load_line_interval);
    if (is_copied(site) && flow.distinct_sectors < flow.l2_sectors) l2 *= flow.distinct_sectors / flow.l2_sectors;
    if (is_store(site.kind)) {
      const bool is_partial = double(requests.bytes) < 0.75 * units * sector_size;
      l2 = std::max(units * (is_partial ? card_.l2_partial_sector_interval : card_.l2_store_sector_interval),
                    flow.l2_lines * card_.l2_store_line_interval);
      if (is_partial && is_local(site.kind))
        l2 = units * card_.l2_store_sector_interval + flow.l2_lines * card_.local_line_interval;
    } else if (is_atomic(site.kind)) {
      l2 = std::max(units, double(requests.passes)) * card_.l2_atomic_interval;
    }
    add(Resource::l2, site, l2 / card_.multiprocessors);
    if (is_load(site.kind) &&
        flow.l2_sectors * card_.l2_load_sector_interval > flow.l2_lines * card_.l2_load_line_interval)
      l2_loads_ += l2 / card_.multiprocessors;

    read_bytes_ += flow.dram_read_bytes;
    written_bytes_ += flow.dram_write_bytes;
    const double dram_bytes = flow.dram_read_bytes + flow.dram_write_bytes + flow.dram_overhead_bytes;
    add(Resource::dram, site, dram_bytes * card_.gigahertz / (card_.dram_gb_per_s * card_.dram_efficiency));
    const double link = flow.link_bytes * card_.gigahertz / card_.link_gb_per_s;
    add(Resource::link, site, link);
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
      add(Resource::atomics, launch.map.sites[site], cycles * passes_of(site) / passes);
  }

  const Card& card_;
  std::span<const Site> sites_;
  std::vector<std::array<double, resource_count>> by_place_;
  std::vector<std::array<double, resource_count>> by_site_;
  std::array<double, resource_count> totals_{};
  double port_ = 0;
  double l2_loads_ = 0;
  double link_loads_ = 0;
  double read_bytes_ = 0;
  double written_bytes_ = 0;
};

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

// How much longer than with equal blocks the busiest multiprocessor and the busiest of its seats take, when each block
// goes to the first seat that is free.
struct Imbalance {
  double of_multiprocessor = 1;
  double of_seat = 1;
};

Imbalance find_imbalance(const LaunchModel& model, uint64_t own_blocks, uint64_t resident) {
  const double mean = double(model.counts.instructions) / double(model.shape.grid.volume());
  const uint64_t rounds = (own_blocks + resident - 1) / resident;
  if (mean == 0) return {};
  std::vector lengths = model.counts.block_lengths;
  std::ranges::sort(lengths);
  using SeatEnd = std::pair<uint64_t, uint64_t>;
  std::priority_queue<SeatEnd, std::vector<SeatEnd>, std::greater<>> seats;
  for (uint64_t seat = 0; seat < std::min<uint64_t>(resident * model.card.multiprocessors, lengths.size()); ++seat)
    seats.emplace(0, seat);
  std::vector<uint64_t> loads(model.card.multiprocessors);
  uint64_t last_end = model.counts.longest_block;
  for (const auto& [rank, length] : lengths) {
    const auto [free_at, seat] = seats.top();
    seats.pop();
    seats.emplace(free_at + length, seat);
    loads[seat % loads.size()] += length;
    last_end = std::max(last_end, free_at + length);
  }
  return {lengths.empty() ? 1 : double(std::ranges::max(loads)) / mean / double(own_blocks),
          double(last_end) / mean / double(rounds)};
}

// The launch as the multiprocessor with the most blocks sees it, in cycles.
class Busiest {
 public:
  Busiest(const LaunchModel& model, const Demands& demands)
      : model_(model),
        card_(model.card),
        grid_blocks_(double(model.shape.grid.volume())),
        own_blocks_((model.shape.grid.volume() + card_.multiprocessors - 1) / card_.multiprocessors),
        resident_(std::min<uint64_t>(model.shape.resident_blocks, own_blocks_)),
        rounds_((own_blocks_ + resident_ - 1) / resident_),
        imbalance_(find_imbalance(model, own_blocks_, resident_)),
        sector_costs_(model.flows.size() + 1) {
    using enum Resource;
    const double own_part = double(own_blocks_) / grid_blocks_;
    for (const Resource own : {issue, tensor, texture, l1, shared, constant}) bound(own) = demands.of(own) * own_part;
    bound(atomics) = demands.of(atomics);
    bound(link) = demands.of(link) - demands.link_overlap();
    bound(l2) = demands.of(l2) - demands.l2_overlap();
    bound(dram) = demands.of(dram) + demands.dram_turning();
    for (size_t site = 0; site < model.flows.size(); ++site) {
      for (size_t index = 0; index < shared_resources.size() && model.flows[site].l2_sectors > 0; ++index) {
        const Resource resource = shared_resources[index];
        if (const double cycles = demands.of_site(resource, site); cycles > 0)
          sector_costs_[site][index] =
              bound(resource) * cycles / demands.of(resource) / model.flows[site].l2_sectors / own_part;
      }
    }
    bound(l2) = std::max(bound(l2), demands.port() * own_part);
    bound(blocks) = grid_blocks_ * card_.block_interval;
    bound(launch) = (card_.launch_ns + card_.cold_start_ns) * card_.gigahertz;

    Replay unhindered = replay(model, {.blocks = few_blocks(), .dram_latency = card_.dram_latency});
    bound(latency) = each_of(unhindered) * double(rounds_) * std::max(imbalance_.of_seat, 1.0);
    stalls = std::move(unhindered.stalls);
    run(demands.dram_mixed());
  }

  std::array<double, resource_count> bounds{};
  std::vector<double> stalls;
  double running = 0;  // without the launch itself
  double active_warps = 0;

 private:
  static constexpr uint64_t most_replayed_rounds = 4;

  double& bound(Resource resource) { return bounds[size_t(resource)]; }
  uint64_t few_blocks() const { return std::min<uint64_t>(model_.counts.traces.size(), 4); }

  // By which the replayed blocks fall short of the average one, since traces end early and are only a sample.
  double shortfall_of(const Replay& replayed) const {
    if (replayed.instructions == 0) return 1;
    return double(model_.counts.instructions) / grid_blocks_ * double(replayed.starts.size()) / replayed.instructions;
  }
  // Of blocks that ran one after another.
  double each_of(const Replay& replayed) const {
    return replayed.starts.empty() ? 0 : replayed.end * shortfall_of(replayed) / double(replayed.starts.size());
  }

  void run(double mixed_cycles) {
    const double least =
        std::max(*std::max_element(bounds.begin() + 1, bounds.end()), bound(Resource::l1) + bound(Resource::shared));
    // Reads wait longer the more of the bus's time they share with writes.
    const double crowding = card_.dram_mixed_latency + card_.dram_mixed_spread * std::log(model_.shape.warps);
    // Whole rounds are left out of a long launch, and take as long as the replay's later ones.
    const uint64_t replayed_rounds = std::max(most_replayed_rounds, model_.counts.traces.size() / resident_ + 1);
    const uint64_t skipped = (rounds_ - std::min(rounds_, replayed_rounds)) * resident_;
    ReplayPlan plan{own_blocks_ - skipped, resident_, bound(Resource::blocks) / double(own_blocks_),
                    card_.dram_latency + crowding * std::min(mixed_cycles / least, 1.0), sector_costs_};
    const Replay together = replay(model_, plan);
    double cycles = together.end;
    if (skipped != 0 && together.starts.size() == plan.blocks) {
      const uint64_t measured = (replayed_rounds - 2) * resident_;
      cycles +=
          (together.starts.back() - together.starts.rbegin()[ptrdiff_t(measured)]) * double(skipped) / double(measured);
    }
    const double shortfall = shortfall_of(together);
    running = std::max(cycles * shortfall * imbalance_.of_multiprocessor, least);
    if (imbalance_.of_seat > 1.1 * imbalance_.of_multiprocessor) {
      plan.blocks = few_blocks();
      plan.resident = 1;
      running = std::max(running, each_of(replay(model_, plan)) * double(rounds_) * imbalance_.of_seat);
    }
    // The multiprocessors that get no block do not count.
    const double warp_cycles = together.warp_cycles * shortfall / double(own_blocks_ - skipped) *
                               std::max(grid_blocks_ / card_.multiprocessors, 1.0);
    active_warps =
        std::min(warp_cycles / std::max(running - card_.block_turnaround, 1.0), double(resident_ * model_.shape.warps));
  }

  const LaunchModel& model_;
  const Card& card_;
  double grid_blocks_;
  uint64_t own_blocks_;
  uint64_t resident_;
  uint64_t rounds_;
  Imbalance imbalance_;
  std::vector<SectorCost> sector_costs_;
};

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
  const Busiest own(model, demands);
  const double running = own.running;
  const std::array bounds = own.bounds;

  Timing timing{.nanoseconds = (running + bounds[size_t(launch)]) / card.gigahertz,
                .bottleneck = bottleneck_of(bounds),
                .active_warps = own.active_warps,
                .waves = double(model.shape.grid.volume()) / model.shape.resident_blocks / card.multiprocessors,
                .gigahertz = card.gigahertz,
                .dram_gb_per_s = card.dram_gb_per_s,
                .multiprocessors = card.multiprocessors};
  std::ranges::transform(bounds, timing.bounds.begin(), [&](double cycles) { return cycles / card.gigahertz; });
  const double busiest =
      std::max({demands.of(issue) / card.multiprocessors, demands.of(tensor) / card.multiprocessors,
                (demands.of(l1) + demands.of(shared)) / card.multiprocessors, demands.of(l2) - demands.l2_overlap(),
                bounds[size_t(dram)], bounds[size_t(link)], bounds[size_t(blocks)]});
  timing.share_of_card = std::min(std::max(timing.waves, busiest / running), 1.0);
  nanoseconds_by_place = share_out(timing, running / card.gigahertz, demands, own.stalls);
  return timing;
}

}  // namespace drywarp::profile
