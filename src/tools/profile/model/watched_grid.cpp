#include "profile/model/watched_grid.h"

#include <fmt/core.h>

#include <climits>
#include <utility>

#include "fatbin/spills.h"
#include "machine/execution/grid.h"
#include "profile/count/spills.h"
#include "profile/model/time_model.h"
#include "runtime/device/device.h"
#include "runtime/modules/function.h"
#include "runtime/modules/module.h"
#include "runtime/modules/occupancy.h"

namespace drywarp::profile {
namespace {

// A card allots each thread at least so many.
constexpr int least_registers = 16;

Occupancy occupancy_of(const runtime::KernelLaunch& launch, bool with_other_sizes) {
  const runtime::Device& device = *launch.device;
  const size_t dynamic_shared = launch.shape.dynamic_shared;
  const cudaFuncAttributes attributes = launch.function->attributes(device);
  const auto limits = runtime::block_limits(*launch.function, device, int(launch.shape.block.volume()), dynamic_shared);
  const size_t declared_local = launch.kernel->resources().local;
  const auto most_blocks = uint32_t(device.card()[cudaDevAttrMaxBlocksPerMultiprocessor]);
  // The calculator's answer for a resource that a kernel does not use is the largest int.
  const auto limit = [&](int blocks) { return blocks == INT_MAX ? most_blocks : uint32_t(blocks); };
  const auto by_least_registers = uint32_t(device.card()[cudaDevAttrMaxRegistersPerMultiprocessor] / least_registers /
                                           ptx::align_up(launch.shape.block.volume(), isa::warp_size));
  Occupancy occupancy{.registers = uint32_t(std::max(attributes.numRegs, least_registers)),
                      .static_shared = uint32_t(attributes.sharedSizeBytes),
                      .dynamic_shared = uint32_t(dynamic_shared),
                      .spilled_bytes = uint32_t(std::max(attributes.localSizeBytes, declared_local) - declared_local),
                      .max_warps = device.card()[cudaDevAttrMaxThreadsPerMultiProcessor] / isa::warp_size,
                      .blocks = uint32_t(limits.active),
                      .by_warps = limit(limits.by_warps),
                      .by_registers = std::min(limit(limits.by_registers), by_least_registers),
                      .by_shared = limit(limits.by_shared),
                      .by_blocks = limit(limits.by_blocks)};
  for (int threads = 32; with_other_sizes && threads <= attributes.maxThreadsPerBlock; threads += 32)
    occupancy.blocks_by_size.push_back(runtime::active_blocks(*launch.function, device, threads, dynamic_shared));
  return occupancy;
}

// As -Xptxas -dlcm=cg or -dlcm=cv asks.
bool loads_bypass_l1(std::span<const fatbin::Image* const> images) {
  return std::ranges::any_of(images, [](const fatbin::Image* image) {
    const std::string_view options = image->assembler_options;
    return std::ranges::any_of(std::array{"lcm", "-load-cache"}, [&](std::string_view name) {
      const size_t at = options.find(name);
      const std::string_view value = at == options.npos ? "" : options.substr(at + name.size());
      return value.size() >= 3 && (value.substr(1, 2) == "cg" || value.substr(1, 2) == "cv");
    });
  });
}

void add_instructions(const KernelMap& map, const GridCounts& counts, std::vector<Place>& places) {
  for (size_t index = 0; index < map.segments.size(); ++index) {
    const Segment& segment = map.segments[index];
    const SegmentCount& own = counts.segments[index];
    const SegmentCount& issued = counts.segments[segment.issued_with];
    if (issued.runs == 0) continue;
    for (const MappedInstruction& step : map.steps_of(segment)) {
      Counters& counters = places[step.place].counters;
      counters[Counter::instructions] += double(issued.runs) * step.cost.instructions;
      counters[Counter::thread_instructions] += double(issued.lanes) * step.cost.instructions;
      counters[Counter::enabled_thread_instructions] += double(own.lanes) * step.cost.instructions;
      counters[step.cost.pipe == Pipe::fp64              ? Counter::double_flops
               : unit_of(step.cost.pipe) == Pipe::tensor ? Counter::tensor_flops
                                                         : Counter::single_flops] +=
          double(own.lanes) * step.cost.flops;
      if (step.cost.operation) counters[*step.cost.operation] += double(own.lanes);
      if (step.is_barrier) counters[Counter::barriers] += double(own.runs);
      if (step.end_site != step.first_site + 1) continue;
      const auto skipped = std::max(double(issued.runs) - double(counts.sites[step.first_site].requests.count), 0.0);
      if (map.sites[step.first_site].kind == Traffic::shared_load) counters[Counter::skipped_shared_loads] += skipped;
      if (map.sites[step.first_site].kind == Traffic::shared_store) counters[Counter::skipped_shared_stores] += skipped;
    }
    Counters& last = places[map.steps[segment.end_step - 1].place].counters;
    last[Counter::branches] += double(own.runs) * segment.hidden_branches;
    if (segment.ends_in_condition) {
      last[Counter::conditions] += double(own.runs);
      last[Counter::split_conditions] += double(own.splits);
    }
    if (segment.ends_in_branch) {
      last[Counter::branches] += double(own.runs);
      last[Counter::divergent_branches] += double(own.splits);
    }
  }
}

void add_site(const Site& site, const SiteCount& count, const SiteFlow& flow, Place& place) {
  Counters& counters = place.counters;
  counters[site.kind].add(count.requests);
  if (moves_sectors(site.kind)) counters[Counter::l1_sectors] += double(count.requests.units);
  counters[Counter::l1_hits] += flow.l1_hits;
  counters[Counter::l2_sectors] += flow.l2_sectors;
  counters[Counter::dram_read_bytes] += flow.dram_read_bytes;
  counters[Counter::dram_write_bytes] += flow.dram_write_bytes;
  counters[Counter::link_bytes] += flow.link_bytes;
  if (is_shared(site.kind))
    counters.conflict_ways =
        std::max(counters.conflict_ways, double(count.requests.units) / double(count.requests.least_units));
  if (site.path == Path::spill) {
    counters[Counter::instructions] += double(count.requests.count);
    for (const Counter lanes : {Counter::thread_instructions, Counter::enabled_thread_instructions})
      counters[lanes] += double(count.requests.lanes);
  }
  if (count.worst.lanes == 0) return;
  const auto known = std::ranges::find(place.samples, site.kind, &Sample::kind);
  if (known == place.samples.end()) {
    place.samples.push_back(count.worst);
  } else if (count.worst.units - count.worst.least_units > known->units - known->least_units) {
    *known = count.worst;
  }
}

std::vector<Place> places_of(const LaunchModel& launch, std::span<const double> nanoseconds) {
  const auto& [map, counts, flows, shape, card] = launch;
  std::vector<Place> places(map.places.size());
  add_instructions(map, counts, places);
  for (size_t site = 0; site < map.sites.size(); ++site) {
    if (counts.sites[site].requests.count != 0)
      add_site(map.sites[site], counts.sites[site], flows[site], places[map.sites[site].place]);
  }
  for (size_t index = 0; index < places.size(); ++index) {
    const MappedPlace& mapped = map.places[index];
    Place& place = places[index];
    place.source = mapped.chain.front();
    place.inlined_at.assign(mapped.chain.begin() + 1, mapped.chain.end());
    place.counters[Counter::nanoseconds] = nanoseconds[index];
    place.counters.threads = counts.audiences[mapped.audience];
    place.line_threads = counts.audiences[mapped.line_audience];
  }
  std::erase_if(places, [](const Place& place) {
    return place.counters.threads == 0 && place.counters[Counter::instructions] == 0;
  });
  std::ranges::sort(places, {}, [](const Place& place) { return std::tie(place.source, place.inlined_at); });
  return places;
}

}  // namespace

WatchedGrid::WatchedGrid(const runtime::KernelLaunch& launch, TimelineItem::Pointer item, bool is_listed)
    : map_(static_cast<const WatchedKernel*>(launch.kernel->observer())->map),
      estimates_(static_cast<const WatchedKernel*>(launch.kernel->observer())->estimates),
      device_(*launch.device),
      item_(std::move(item)) {
  const isa::Dim3 grid = launch.shape.grid, block = launch.shape.block;
  result_ = {.kernel = map_->name,
             .symbol = map_->symbol,
             .device = device_.index(),
             .grid = {grid.x, grid.y, grid.z},
             .block = {block.x, block.y, block.z},
             .occupancy = occupancy_of(launch, is_listed)};
  const auto& kernel = *static_cast<const WatchedKernel*>(launch.kernel->observer());
  std::call_once(kernel.spills_added, [&] {
    const fatbin::DeviceCode code = launch.function->module().code();
    const unsigned arch = device_.card().architecture();
    const std::vector images = code.ptx_images(arch);
    if (const uint32_t stack = result_.occupancy.spilled_bytes)
      add_spills(*kernel.map, fatbin::find_spill_stores(images, arch, map_->symbol), stack);
    kernel.loads_bypass_l1 = loads_bypass_l1(images);
  });
  loads_bypass_l1_ = kernel.loads_bypass_l1;
  result_.caveats = {map_->caveats.begin(), map_->caveats.end()};
  shape_ = {grid, result_.block_warps(), uint32_t(device_.card()[cudaDevAttrMultiProcessorCount]),
            std::max(result_.occupancy.blocks, 1U), result_.occupancy.registers};
}

std::shared_ptr<machine::ClusterObserver> WatchedGrid::observe_clusters(const machine::Grid& grid) {
  const std::scoped_lock lock(mutex_);
  const auto unused = std::ranges::find(tallies_, 1, &std::shared_ptr<Tally>::use_count);
  if (unused != tallies_.end()) return *unused;
  return tallies_.emplace_back(std::make_shared<Tally>(map_, shape_, grid.state().cluster_size.volume()));
}

bool WatchedGrid::find_homes(LineSample& lines) const {
  bool uses_managed = false;
  std::vector<std::optional<runtime::Allocation>> latest(map_->sites.size());
  for (LineAccess& access : lines.accesses) {
    if (!is_global(map_->sites[access.site].kind)) continue;
    std::optional<runtime::Allocation>& home = latest[access.site];
    if (!home || !home->holds(access.line * line_size, 1)) {
      home = device_.memory().find(access.line * line_size);
      uses_managed = uses_managed || (home && home->kind == runtime::MemoryKind::managed);
    }
    access.is_on_host = home && home->on_host();
  }
  return uses_managed;
}

std::shared_ptr<const Estimate> WatchedGrid::estimate(GridCounts& counts, const Card& card) const {
  const Occupancy& occupancy = result_.occupancy;
  const uint64_t shared = uint64_t{shape_.resident_blocks} * (occupancy.static_shared + occupancy.dynamic_shared);
  Hasher hasher;
  hasher.add(fmt::format("{} {} {} {} {} {}", device_.index(), shape_.grid.volume(), shape_.warps,
                         shape_.resident_blocks, shape_.registers, shared));
  counts.add_to(hasher);
  const std::string key = hasher.hex();
  {
    const std::scoped_lock lock(estimates_->mutex);
    if (const auto known = estimates_->known.find(key); known != estimates_->known.end()) return known->second;
  }
  const auto made = std::make_shared<Estimate>();
  made->flows = model_caches(*map_, counts, {card, shape_.resident_blocks, shared, loads_bypass_l1_});
  made->timing = model_time({*map_, counts, made->flows, shape_, card}, made->nanoseconds);
  const std::scoped_lock lock(estimates_->mutex);
  if (estimates_->known.size() == Estimates::capacity) estimates_->known.erase(estimates_->known.begin());
  return estimates_->known[key] = made;
}

LaunchResult WatchedGrid::conclude() {
  GridCounts counts = tallies_.empty() ? GridCounts(*map_) : tallies_[0]->take_counts();
  for (size_t index = 1; index < tallies_.size(); ++index) counts.absorb(tallies_[index]->take_counts());
  tallies_.clear();

  Card card(device_.card());
  if (std::ranges::any_of(map_->steps,
                          [](const MappedInstruction& step) { return unit_of(step.cost.pipe) == Pipe::tensor; }))
    card.gigahertz *= card.tensor_clock_part;
  const bool uses_managed = find_homes(counts.lines);
  const std::shared_ptr<const Estimate> found = estimate(counts, card);
  result_.timing = found->timing;
  result_.places = places_of({*map_, counts, found->flows, shape_, card}, found->nanoseconds);
  for (const Place& place : result_.places) result_.counters.add(place.counters);
  result_.counters.threads = result_.blocks() * result_.block_threads();
  for (const SegmentCount& segment : counts.segments) {
    if (!map_->ptx.empty()) result_.segment_runs.push_back(segment.runs);
  }
  if (uses_managed)
    result_.caveats.emplace_back(
        "it uses managed memory, which is taken to be on the device already; moving it there can take far longer");
  if (has_polled_)
    result_.caveats.emplace_back("its blocks waited for each other, so the counts of their loops vary from run to run");
  return std::move(result_);
}

}  // namespace drywarp::profile
