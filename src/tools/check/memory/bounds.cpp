#include "check/memory/bounds.h"

#include <fmt/core.h>

#include <numeric>

#include "isa/memory/address.h"

namespace drywarp::check {
namespace {

constexpr uint64_t shared_window = isa::generic_window(ptx::Space::shared);
constexpr uint64_t local_window = isa::generic_window(ptx::Space::local);
constexpr uint64_t parameter_window = isa::generic_window(ptx::Space::param);

bool is_in(uint64_t window, uint64_t address) { return address >> 32 == window >> 32; }

// Of the active lanes, the group takes those that begin at most `last` bytes into it.
void take_lanes(Group& group, const Access& access, const LaneLayout& layout, isa::Mask active, uint64_t last) {
  const uint64_t base = group.base, first = access.addresses[0] - base;
  const bool are_all_inside = first <= last && layout.below <= first && layout.above <= last - first;
  group.lanes =
      are_all_inside ? active : active & lanes_where([&](unsigned i) { return access.addresses[i] - base <= last; });
  group.is_run = (layout.follows | 1) == isa::all_lanes && group.lanes == isa::all_lanes;
  group.follows = layout.follows;
  group.repeats = layout.repeats;
  group.lowest = are_all_inside ? first - layout.below : 0;
  group.highest = are_all_inside ? first + layout.above : UINT64_MAX;
}

// A site mostly goes on as it did. Its next accesses would otherwise wait for each of these planes in turn. GCC drops a
// call of a function that only prefetches.
[[gnu::always_inline]] inline void prefetch_ahead(const Access& access, const Group& group, uint64_t distance) {
  constexpr uint64_t bytes_in_line_of_records = 64 / sizeof(Record) * 4;
  const Region& region = *group.region;
  for (const unsigned lane : {0U, isa::warp_size / 2}) {
    const uint64_t start = access.addresses[lane] - group.base + distance;
    if (start >= region.size) return;
    __builtin_prefetch(&region.states[start / 4]);
    for (uint64_t at = start, end = std::min(start + uint64_t{access.size} * isa::warp_size / 2, region.size); at < end;
         at += bytes_in_line_of_records) {
      __builtin_prefetch(&group.memory[at]);
      __builtin_prefetch(&region.writes[at / 4]);
      __builtin_prefetch(&region.reads[at / 4]);
    }
  }
}

}  // namespace

std::string where_outside(const RegionInfo& region, uint64_t address) {
  if (int64_t(address - region.start) < 0) return bytes_text(region.start - address) + " before";
  const uint64_t end = region.start + region.size;
  if (address < end) return "across the end of";
  return address == end ? "just past the end of" : bytes_text(address - end) + " past the end of";
}

Bounds::Bounds(Context& context, const machine::Grid& grid)
    : context_(context),
      launch_(grid.launch()),
      shared_(context.block_ranks.size()),
      cache_(context.sites.size()),
      layouts_(cache_.size()) {
  for (auto& regions : shared_) {
    regions.push_back(std::make_shared<Region>(
        RegionInfo{.type = RegionInfo::Type::reserved_shared, .size = isa::reserved_shared_size}));
    for (const machine::SharedVariable& variable : grid.kernel().shared_variables()) {
      regions.push_back(std::make_shared<Region>(
          RegionInfo{.type = RegionInfo::Type::shared,
                     .start = variable.address,
                     .size = variable.is_dynamic ? grid.launch().dynamic_shared : variable.size,
                     .variable = variable_name(variable.name),
                     .is_dynamic = variable.is_dynamic}));
    }
  }
}

void Bounds::start_cluster() {
  for (const auto& regions : shared_) {
    for (const auto& region : std::span(regions).subspan(1)) region->clear();
  }
}

void Bounds::retire() {
  for (const Touch& touch : std::exchange(touches_, {})) context_.activity->add_touch(touch);
  cache_ = {};
  evicted_ = {};
}

const LaneLayout& Bounds::layout_of(const Access& access) {
  std::unique_ptr<LaneLayout>& layout = layouts_[access.site];
  if (!layout) layout = std::make_unique<LaneLayout>();
  if (!layout->fits(access.addresses, access.size)) layout->measure(access.addresses, access.size);
  return *layout;
}

Group Bounds::find_shared(const isa::Warp& warp, uint64_t address) {
  const uint32_t rank = isa::rank_of({ptx::Space::shared_cluster, address}, *warp.block);
  if (rank >= shared_.size()) return {};
  const uint64_t offset = address % (uint64_t{1} << isa::cluster_rank_shift);
  for (const auto& region : shared_[rank]) {
    if (offset - region->start < region->size)
      return {
          region.get(), address - offset + region->start, warp.block->cluster_shared[rank] + region->start, 0, false,
          rank};
  }
  return {};
}

Group Bounds::find_global(const Access& access, unsigned lane) {
  const uint64_t address = access.addresses[lane];
  Cached& cached = cache_[access.site];
  if (!cached.region || address - cached.region->start >= cached.region->size || !cached.region->is_live) [[unlikely]] {
    RegionMap::Pointer region = context_.process.regions.find(address);
    if (!region || !region->is_live) return {};
    std::byte* memory = isa::find_memory(*access.warp, lane, {ptx::Space::global, region->start}, 1);
    if (memory == nullptr) return {};
    evicted_.push_back(std::exchange(cached, {std::move(region), memory}).region);
  }
  return {cached.region.get(), cached.region->start, cached.memory};
}

Group Bounds::find(const Access& access, unsigned lane) {
  const isa::Lanes<uint64_t>& addresses = access.addresses;
  if (is_in(local_window, addresses[lane]))
    return {.base = local_window, .lanes = lanes_where([&](unsigned i) { return is_in(local_window, addresses[i]); })};
  Group group =
      is_in(shared_window, addresses[lane]) ? find_shared(*access.warp, addresses[lane]) : find_global(access, lane);
  if (group.region == nullptr) return {};
  // Atomics on bytes are built from those on words.
  const bool takes_whole_words =
      access.strength != Strength::plain && access.size == 4 && access.reads && context_.sites.has().compares_words;
  const uint64_t size = takes_whole_words ? ptx::align_up(group.region->size, 4) : group.region->size;
  if (size < access.size) return {};
  vectorized([&] { take_lanes(group, access, layout_of(access), isa::all_lanes, size - access.size); });
  return (group.lanes & isa::lane_bit(lane)) != 0 ? group : Group{};
}

Group* Bounds::locate_as_before(const Access& access, isa::Mask active) {
  Cached& cached = cache_[access.site];
  Group& group = cached.usual;
  const Region* region = group.region;
  if (region == nullptr || region->size < access.size || !region->is_live.load(std::memory_order_relaxed) ||
      region->has_pools.load(std::memory_order_relaxed))
    return nullptr;
  // One checker may serve clusters whose storage differs.
  if (region->is_shared()) group.memory = access.warp->block->cluster_shared[0] + region->start;
  const LaneLayout& layout = layout_of(access);
  take_lanes(group, access, layout, active, region->size - access.size);
  const uint64_t first = access.addresses[0];
  if (group.lanes != active || ((first | layout.bits) & (access.alignment - 1)) != 0) return nullptr;
  if (!region->is_shared() && std::popcount(layout.follows) >= int{isa::warp_size / 2})
    prefetch_ahead(access, group, 2 * (first - std::exchange(cached.latest_address, first)));
  has_just_reported_ = false;
  if (region->is_host_visible()) note_touch(access, group);
  return &group;
}

std::span<Group> Bounds::locate(const Access& access, isa::Mask active) {
  groups_.clear();
  evicted_.clear();
  has_just_reported_ = false;
  const uint64_t any_bits = vectorized(
      [&] { return std::accumulate(access.addresses.begin(), access.addresses.end(), uint64_t{0}, std::bit_or()); });
  if (const uint64_t low_bits = access.alignment - 1; (any_bits & low_bits) != 0) [[unlikely]] {
    const isa::Mask misaligned =
        active & lanes_where([&](unsigned lane) { return (access.addresses[lane] & low_bits) != 0; });
    isa::for_each_lane(misaligned, [&](unsigned lane) { report_misaligned(access, lane); });
    active &= ~misaligned;
  }
  while (active != 0) {
    const unsigned lane = isa::first_lane(active);
    Group group = find(access, lane);
    group.lanes &= active;
    group.is_run = group.is_run && group.lanes == isa::all_lanes;
    active &= ~(group.lanes | isa::lane_bit(lane));
    if (group.lanes != 0) {
      if (group.region != nullptr && is_own(access, group)) {
        // In a cluster, one address means another block's memory to each.
        if (!group.region->is_shared() || shared_.size() == 1) cache_[access.site].usual = group;
      } else if (group.region != nullptr && report_stray(access, group)) {
        continue;
      }
      groups_.push_back(group);
      if (group.region != nullptr && group.region->has_pools.load(std::memory_order_relaxed))
        check_pools(access, group);
      if (group.region != nullptr && group.region->is_host_visible()) note_touch(access, group);
    } else if (is_in(shared_window, access.addresses[lane])) {
      report_shared(access, lane);
    } else if (!is_in(parameter_window, access.addresses[lane])) {
      report_global(access, lane);
    }
  }
  return groups_;
}

void Bounds::note_touch(const Access& access, const Group& group) {
  auto touch = std::ranges::find(touches_, group.region, [](const Touch& each) { return each.region.get(); });
  if (touch == touches_.end()) touch = touches_.insert(touch, {cache_[access.site].region});
  touch->writes = touch->writes || access.writes;
  isa::for_each_lane(group.is_run ? isa::lane_bit(0) | isa::lane_bit(isa::warp_size - 1) : group.lanes,
                     [&](unsigned lane) {
                       touch->begin = std::min(touch->begin, access.addresses[lane] - group.base);
                       touch->end = std::max(touch->end, access.addresses[lane] - group.base + access.size);
                     });
}

Finding Bounds::finding_at(const Access& access, unsigned lane, const std::string& message, std::string help) const {
  Finding finding = context_.finding(message, std::move(help));
  finding.places.push_back(
      context_.activity->place(context_.who(*access.warp, access.thread_of(lane), access.site), access.verb()));
  return finding;
}

void Bounds::report_misaligned(const Access& access, unsigned lane) {
  has_just_reported_ = true;
  context_.reporter.report({Kind::misaligned, context_.sites.key(access.site)}, [&] {
    const uint64_t address = access.addresses[lane];
    const Group group = find(access, lane);
    const std::string memory = group.region != nullptr ? " in " + group.region->name() : "";
    Finding finding = finding_at(
        access, lane, fmt::format("misaligned {}{}", access.noun(), memory),
        fmt::format("the address is {} past a multiple of {}; look for a pointer that was cast to a wider type",
                    bytes_text(address % access.alignment), access.alignment));
    if (group.region != nullptr) group.region->add_places(finding, address - group.base);
    return finding;
  });
}

void Bounds::report_shared(const Access& access, unsigned lane) {
  has_just_reported_ = true;
  context_.reporter.report({Kind::out_of_bounds, context_.sites.key(access.site)}, [&] {
    const auto address = uint32_t(access.addresses[lane]);
    const bool is_remote = (address >> isa::cluster_rank_shift) - isa::first_owner < shared_.size();
    const int64_t offset = is_remote ? int64_t{address % (1U << isa::cluster_rank_shift)} : int64_t{int32_t(address)};
    const auto distance = [&](const auto& region) {
      return std::max(int64_t(region->start) - offset, offset - int64_t(region->start + region->size));
    };
    const std::span variables = std::span(shared_[0]).subspan(1);
    const std::string what = "out-of-bounds " + access.noun();
    if (variables.empty())
      return finding_at(access, lane, what + " in shared memory", "the kernel declares no shared memory");
    const RegionMap::Pointer own = find_own(access, access.addresses[lane], false);
    const Region& meant = own && own->is_shared() ? *own : **std::ranges::min_element(variables, {}, distance);
    return finding_at(
        access, lane, fmt::format("{} {} {}", what, where_outside(meant, uint64_t(offset)), meant.name()),
        meant.is_dynamic
            ? fmt::format("the launch gives {} of it; the third value between <<< and >>> counts bytes",
                          bytes_text(meant.size))
            : fmt::format("the access is to {}, but the variable has {}",
                          meant.name(uint64_t(offset) - meant.start, access.size), bytes_text(meant.size)));
  });
}

void Bounds::report_global(const Access& access, unsigned lane) {
  has_just_reported_ = true;
  const uint64_t address = access.addresses[lane];
  const RegionMap::Pointer nearest = context_.process.regions.find_nearest(address);
  const bool is_inside = nearest && address - nearest->start < nearest->size;
  const Kind kind = is_inside && nearest->freed_by ? Kind::use_after_free : Kind::out_of_bounds;
  context_.reporter.report({kind, context_.sites.key(access.site)}, [&] {
    const std::string what = access.noun();
    constexpr uint64_t near_null = 1 << 24;
    const bool is_traced =
        !is_inside && address >= near_null && (!nearest || context_.sites[access.site].provenance.is_complete);
    if (const RegionMap::Pointer own = is_traced ? find_own(access, address, false) : nullptr; own && !own->is_shared())
      return describe_overrun(access, lane, *own);
    if (!nearest) {
      if (address < near_null) {
        return finding_at(access, lane, fmt::format("{} through a null pointer (address {:#x})", what, address),
                          context_.sites.has().allocates
                              ? "malloc and new give null once the heap is full: test for that, and raise "
                                "cudaLimitMallocHeapSize with cudaDeviceSetLimit"
                              : "allocate the memory before the launch, and test the result of cudaMalloc");
      }
      return finding_at(
          access, lane, fmt::format("{} at {:#x}, outside the device's memory,", what, address),
          "a kernel cannot use a pointer to the host's stack or heap: use cudaMalloc or cudaMallocManaged");
    }
    Finding finding;
    if (kind == Kind::use_after_free) {
      finding = finding_at(access, lane, fmt::format("{} in freed {}", access.noun(), nearest->name()),
                           "free the memory only after the last work that uses it");
    } else if (is_inside && address + access.size <= nearest->start + nearest->size) {
      finding = finding_at(
          access, lane,
          fmt::format("{} on device {} to the memory of device {}", what, context_.activity->device, nearest->device),
          "launch on the device that holds the memory, or call cudaDeviceEnablePeerAccess");
    } else {
      return describe_overrun(access, lane, *nearest);
    }
    nearest->add_places(finding);
    return finding;
  });
}

}  // namespace drywarp::check
