// An access must lie in the object that its pointer comes from, and not merely in some object.
#include <fmt/core.h>

#include <cstring>

#include "check/memory/bounds.h"

namespace drywarp::check {
namespace {

uint64_t parameter_at(const machine::Launch& launch, uint64_t offset) {
  uint64_t value = 0;
  if (offset < launch.parameters.size() && launch.parameters.size() - offset >= sizeof value)
    std::memcpy(&value, &launch.parameters[offset], sizeof value);
  return value;
}

// Only these are sure to have no bytes that belong together with a neighbour's.
bool stands_alone(const Region& region) {
  return region.type != RegionInfo::Type::registered && region.type != RegionInfo::Type::reserved_shared &&
         region.owner < runtime::Owner::runtime;
}

std::string advice_on_index(int64_t index, uint64_t length) {
  constexpr int64_t far = 1 << 20, wrap = int64_t{1} << 32;
  const std::string fact = fmt::format("this is element {} where {} of that size fit", index, with_commas(length));
  if (index < -far)
    return fact +
           "; the index has probably overflowed an int: compute it in 64 bits, with a cast to size_t before the "
           "multiplication";
  if (index > wrap - far && index < wrap)
    return fact + "; an unsigned index has probably gone below zero: test it before subtracting";
  return fact + "; test the index against the length";
}

}  // namespace

// Nothing for a parameter that is no pointer, or null.
std::optional<uint64_t> Bounds::address_of(const Base& base) const {
  if (base.type == Base::Type::variable) return launch_.segments[base.segment] + base.offset;
  if (base.type != Base::Type::parameter) return base.offset;
  constexpr int64_t least_pointer = int64_t{1} << 36;
  const uint64_t value = parameter_at(launch_, base.offset);
  return int64_t(value) >= least_pointer ? std::optional(value) : std::nullopt;
}

// Or whether nothing is known.
bool Bounds::is_own(const Access& access, const Group& group) const {
  const Provenance& provenance = context_.sites[access.site].provenance;
  if (!provenance.is_complete) return true;
  bool has_base = false;
  for (const Base& base : provenance.bases) {
    const std::optional<uint64_t> address = address_of(base);
    if (address && *address - group.region->start <= group.region->size) return true;
    has_base = has_base || address.has_value();
  }
  return !has_base;
}

// Of the objects that the pointer can come from, the nearest to `address`. The host may have moved a pointer before it
// passed it on, so only one to the very start of an allocation is sure to mean that.
RegionMap::Pointer Bounds::find_own(const Access& access, uint64_t address, bool must_be_sure) const {
  RegionMap::Pointer own;
  const auto distance = [&](const Region& region) { return std::min(address - region.start, region.start - address); };
  for (const Base& base : context_.sites[access.site].provenance.bases) {
    const std::optional<uint64_t> start = address_of(base);
    if (!start) continue;
    const auto variable = std::ranges::find(shared_[0], *start, [](const auto& each) { return each->start; });
    const RegionMap::Pointer region = base.type == Base::Type::local ? nullptr
                                      : variable != shared_[0].end() ? *variable
                                                                     : context_.process.regions.find(*start);
    if (!region || !region->is_live || (must_be_sure && (region->start != *start || !stands_alone(*region))))
      return nullptr;
    if (!own || distance(*region) < distance(*own)) own = region;
  }
  return own;
}

// Some libraries pass one pointer, and the distance from it to another allocation as a stride.
bool Bounds::is_reached_by_offset(const Region& own, const Region& other) const {
  for (uint64_t offset = 0; offset < launch_.parameters.size(); offset += sizeof(uint64_t)) {
    for (uint64_t scale = 1; scale <= 16; scale *= 2) {
      if (own.start + scale * parameter_at(launch_, offset) - other.start < other.size) return true;
    }
  }
  return false;
}

bool Bounds::report_stray(const Access& access, const Group& group) {
  const Region& other = *group.region;
  const unsigned lane = isa::first_lane(group.lanes);
  const uint64_t address = access.addresses[lane] - group.base + other.start;
  const RegionMap::Pointer own = stands_alone(other) ? find_own(access, address, true) : nullptr;
  if (!own || own->is_shared() != other.is_shared() || (!other.is_shared() && is_reached_by_offset(*own, other)))
    return false;
  has_just_reported_ = true;
  isa::for_each_lane(group.lanes, [&](unsigned /*lane*/) {
    context_.reporter.report({Kind::out_of_bounds, context_.sites.key(access.site)}, [&] {
      Access within = access;
      within.addresses[lane] = address;
      Finding finding = describe_overrun(within, lane, *own);
      finding.places[0].role += ", and lands in " + (other.variable.empty() ? "another allocation" : other.name());
      return finding;
    });
  });
  return true;
}

Finding Bounds::describe_overrun(const Access& access, unsigned lane, const RegionInfo& own) const {
  const uint64_t address = access.addresses[lane];
  const std::string name = own.variable.empty() ? "an allocation of " + own.name() : own.name();
  Finding finding =
      finding_at(access, lane, fmt::format("out-of-bounds {} {} {}", access.noun(), where_outside(own, address), name),
                 advice_on_index(int64_t(address - own.start) / int64_t{access.size}, own.size / access.size));
  own.add_places(finding);
  return finding;
}

void Bounds::check_pools(const Access& access, const Group& group) {
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    const std::optional<Pools::Miss> miss = context_.process.pools.find_miss(access.addresses[lane], access.size);
    if (!miss) return;
    context_.reporter.report({Kind::out_of_bounds, context_.sites.key(access.site)}, [&] {
      if (!miss->piece_below) {
        return finding_at(access, lane, fmt::format("out-of-bounds {} in an unused part of a pool", access.noun()),
                          "use only the regions that are registered with NVTX, and only until they are unregistered");
      }
      Finding finding = describe_overrun(access, lane, *miss->piece_below);
      finding.places[0].role += ", in a pool that NVTX describes";
      return finding;
    });
  });
}

}  // namespace drywarp::check
