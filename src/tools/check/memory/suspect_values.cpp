// Values that are written and yet wrong in some uses. They travel as taints, like the unwritten ones.
#include <cstring>

#include "check/memory/unwritten.h"
#include "isa/memory/address.h"

namespace drywarp::check {
namespace {

// Stores have no types. A half's exponent lies within a bfloat16's.
bool may_be_non_finite(uint64_t bits, uint32_t size, bool has_halves) {
  if (has_halves && size > 2) return may_be_non_finite(bits, 2, true) || may_be_non_finite(bits >> 16, size - 2, true);
  const uint64_t exponent = size == 8 ? uint64_t{0x7FF} << 52 : size == 4 ? 0xFF << 23 : 0x1F << 10;
  return (bits & exponent) == exponent;
}

// Whether a word may be the high half of a pointer into shared or local memory.
bool is_private_window(const Group& group, uint64_t word) {
  const uint32_t window = peek(reinterpret_cast<const uint32_t*>(group.memory)[word]);
  return window == isa::generic_window(ptx::Space::shared) >> 32 ||
         window == isa::generic_window(ptx::Space::local) >> 32;
}

}  // namespace

bool Unwritten::may_load_foreign_pointer(const Access& access, const Group& group) {
  if (access.writes || access.element_size != sizeof(void*) || group.region == nullptr ||
      group.region->type > RegionInfo::Type::managed)
    return false;
  bool has_any = false;
  for (uint64_t word = 1; word < access.size / 4; word += 2) {
    isa::for_each_lane(group.lanes, [&](unsigned lane) {
      has_any |= is_private_window(group, (access.addresses[lane] - group.base) / 4 + word);
    });
  }
  return has_any;
}

void Unwritten::find_foreign_pointers(const Access& access, const Group& group, std::span<Taints> taints) {
  for (size_t index = 0; index < taints.size(); ++index) {
    isa::for_each_lane(group.lanes, [&](unsigned lane) {
      const uint64_t word = (access.addresses[lane] - group.base) / 4 + 2 * index + 1;
      if (!is_private_window(group, word)) [[likely]]
        return;
      const Record other = peek(group.region->reads[word]);
      const Record write = (other & record::writes) != 0 ? other : peek(group.region->writes[word]);
      if (write != 0 && write < context_.activity->first_record)
        taints[index][lane] = intern(Origin::Type::foreign_pointer, access.site, nullptr) | taint::written_bytes;
    });
  }
}

void Unwritten::report_foreign_pointer(const isa::Warp& warp, unsigned lane, SiteId site, const Origin& origin) {
  context_.reporter.report({Kind::out_of_bounds, context_.sites.key(origin.site), 0, uint64_t(origin.type)}, [&] {
    Finding finding =
        context_.finding("a pointer into another launch's shared or local memory is used",
                         "only its own block can use shared memory, and only its own thread local memory: "
                         "pass the data through global memory");
    finding.places = {context_.activity->place(context_.who(warp, lane, site), "used"),
                      context_.sites.place(origin.site, "the pointer is loaded here")};
    return finding;
  });
}

Taint Unwritten::from_overflow(SiteId site, bool is_half, const std::function<std::string()>& describe) {
  const size_t known = origins_.size();
  const Taint taint = intern(Origin::Type::overflow, site, nullptr);
  if (origins_.size() != known) {
    origins_.back().computation = describe();
    origins_.back().is_half = is_half;
  }
  return taint & taint::origin_bits;
}

Taint Unwritten::check_stored_number(const Access& access, unsigned lane, size_t element, Taint taint) {
  const Origin* origin = origin_of(taint);
  if (origin == nullptr || origin->type != Origin::Type::overflow) return taint;
  if (const std::byte* values = access.values[element]) {
    uint64_t bits = 0;
    std::memcpy(&bits, values + size_t{lane} * std::max(access.element_size, 4U),
                std::min<size_t>(access.element_size, sizeof bits));
    if (!may_be_non_finite(bits, access.element_size, origin->is_half)) return 0;
  }
  context_.reporter.report({Kind::nan, context_.sites.key(origin->site)}, [&] {
    Finding finding = context_.finding("a NaN or an infinity is stored to global memory",
                                       "keep the operands in range, as by subtracting the maximum before exp or by "
                                       "testing a divisor, or use a wider type");
    finding.places = {context_.sites.place(origin->site, "made here, first by " + origin->computation),
                      context_.activity->place(context_.who(*access.warp, lane, access.site), "stored")};
    return finding;
  });
  return 0;
}

}  // namespace drywarp::check
