#include "check/memory/unwritten.h"

#include <fmt/core.h>

#include <cstring>

#include "check/host/host_writes.h"
#include "check/memory/byte_states.h"

namespace drywarp::check {
namespace {

bool is_global(const Group& group) { return group.region != nullptr && !group.region->is_shared(); }
bool counts_as_written(const Group& group) { return group.region != nullptr && group.region->counts_as_written(); }

// For at least eight words.
bool are_all_written(const uint8_t* states, uint64_t begin, uint64_t end) {
  constexpr uint64_t eight_written = uint64_t{0x0101'0101'0101'0101} * byte_states::all_written;
  const auto eight_at = [&](uint64_t word) {
    uint64_t eight = 0;
    std::memcpy(&eight, &states[word], sizeof eight);
    return eight;
  };
  uint64_t written = eight_at(end - 8);
  for (uint64_t word = begin; word < end - 8; word += 8) {
    written &= eight_at(word);
    if ((written & eight_written) != eight_written) break;
  }
  return (written & eight_written) == eight_written;
}

// Whether all the words that the lanes touch are, in a region.
bool are_all_written(const Access& access, const Group& group) {
  constexpr uint64_t widest_neighbourhood = 1024;  // in bytes, beyond which the lanes' own words are quicker to test
  const uint8_t* const states = group.region->states;
  const uint64_t base = group.base, words = (access.size + 3) / 4, first = access.addresses[0] - base;
  if (group.is_run) return are_all_written(states, first / 4, (first + uint64_t{isa::warp_size} * access.size + 3) / 4);
  if (group.highest - group.lowest <= widest_neighbourhood) {
    const uint64_t begin = group.lowest / 4, end = std::max(group.highest / 4 + words, begin + 8);
    if (end <= group.region->size / 4 && are_all_written(states, begin, end)) return true;
  }
  uint8_t written = byte_states::all_written;
  for (uint64_t word = 0; word < words; ++word) {
    const auto test = [&](unsigned lane) { written &= states[(access.addresses[lane] - base) / 4 + word]; };
    if (group.lanes != isa::all_lanes) {
      isa::for_each_lane(group.lanes, test);
    } else {
#pragma GCC unroll 32
      for (unsigned lane = 0; lane < isa::warp_size; ++lane) test(lane);
    }
  }
  return written == byte_states::all_written;
}

// Whether one of the bytes at `offset` lies in a long run of bytes that copies have left unwritten.
bool is_in_long_run(const Region& region, uint64_t offset, uint32_t size) {
  constexpr uint64_t reach = byte_states::least_reported_run - 1;
  uint64_t run = 0;
  for (uint64_t at = offset - std::min(offset, reach); at < std::min(offset + size + reach, region.size); ++at) {
    run = byte_states::is_copied(region.states, at) ? run + 1 : 0;
    if (run > reach) return true;
  }
  return false;
}

}  // namespace

Planes Unwritten::planes_of(const Access& access, const Group& group, unsigned lane) {
  return group.region != nullptr ? Planes{group.region->states, group.region->origins}
                                 : local_.planes(*access.warp, lane);
}

Taint Unwritten::intern(Origin::Type type, SiteId site, const Region* region) {
  // A kernel may allocate without end, so its blocks share an origin.
  const uint64_t start = region != nullptr && region->type != RegionInfo::Type::heap ? region->start : 0;
  const auto [entry, is_new] =
      taints_.try_emplace({type, site, start}, taint::fresh(uint32_t(context_.sites.size() + origins_.size())));
  if (is_new) origins_.push_back({type, site, region != nullptr ? std::optional<RegionInfo>(*region) : std::nullopt});
  return entry->second;
}

Taint Unwritten::from_absent_lane(SiteId site) {
  return intern(Origin::Type::absent_lane, site, nullptr) & taint::origin_bits;
}

const Unwritten::Origin* Unwritten::origin_of(Taint taint) const {
  const uint32_t index = taint::origin_of(taint);
  return taint != 0 && index >= context_.sites.size() ? &origins_[index - context_.sites.size()] : nullptr;
}

bool Unwritten::is_written_by_host(const Access& access, const Group& group, uint64_t offset, uint32_t size) {
  constexpr uint64_t least_page = 4096;
  const uint64_t page = (group.base + offset) / least_page;
  const bool is_untouched = untouched_pages_.contains(page) && !context_.sites.has().waits_for_memory;
  if (!is_untouched && absorb_host_writes(*group.region, offset)) return true;
  untouched_pages_.insert(page);
  // A strong read may be meant to wait for the host, and a page that was swapped out has left the host's table. An
  // atomic has changed the bytes by now.
  const std::span bytes(group.memory + offset, size);
  return context_.sites[access.site].waits || (!access.writes && std::ranges::count(bytes, std::byte{0}) != size);
}

Taint Unwritten::read(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size) {
  if (counts_as_written(group)) return 0;
  const Planes planes = planes_of(access, group, lane);
  Taint source = 0;
  uint32_t unwritten = 0;
  for (uint64_t word = offset / 4; word * 4 < offset + size; ++word) {
    const auto missing =
        uint32_t(record::bytes_within(word, offset, offset + size) & ~peek(planes.states[word * planes.stride]));
    if (missing == 0) continue;
    unwritten |= missing << 4 * (word - offset / 4) >> offset % 4;
    const Taint stored = planes.origins != nullptr ? planes.origins[word * planes.stride] : 0;
    const auto type = group.region != nullptr ? Origin::Type::memory : Origin::Type::local_memory;
    source = std::max(source, stored != 0 ? stored : intern(type, access.site, group.region));
  }
  if (source == 0 ||
      (is_global(group) && group.region->is_host_visible() && is_written_by_host(access, group, offset, size)))
    return 0;
  return source | (~unwritten & taint::written_bytes);
}

void Unwritten::write(const Access& access, const Group& group, unsigned lane, uint64_t offset, uint32_t size,
                      Taint taint) {
  uint32_t unwritten = taint::unwritten_bytes(taint, size);
  const bool is_reported =
      unwritten != 0 && is_global(group) && ((taint & taint::copied) == 0 || context_.process.options.all_copies);
  if (is_reported) {
    report(*access.warp, lane, access.site, taint, Use::store);
    unwritten = 0;
  }
  const Planes planes = planes_of(access, group, lane);
  for (uint64_t word = offset / 4; word * 4 < offset + size; ++word) {
    const auto bytes = unsigned(record::bytes_within(word, offset, offset + size));
    const unsigned missing = unwritten << offset % 4 >> 4 * (word - offset / 4) & bytes;
    uint8_t& state = planes.states[word * planes.stride];
    if (planes.origins == nullptr) {
      byte_states::store(state, bytes, missing);
    } else {
      state = uint8_t((state | bytes) & ~missing);
      if (missing != 0) planes.origins[word * planes.stride] = taint & ~taint::written_bytes;
    }
  }
  // The runtime's buffers take a launch's arguments, unused ones too.
  if (unwritten != 0 && is_global(group) && group.region->owner != runtime::Owner::runtime &&
      is_in_long_run(*group.region, offset, size)) {
    report(*access.warp, lane, access.site, taint, Use::store);
  }
}

void Unwritten::load(const Access& access, const Group& group, std::span<Taints> taints) {
  if (counts_as_written(group) || access.element_size > sizeof(uint64_t)) return;
  if (group.region != nullptr && are_all_written(access, group)) return;
  const Planes planes = planes_of(access, group, 0);
  const size_t lane_step = group.region == nullptr ? 1 : 0;
  const uint64_t words = (access.size + 3) / 4;
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    const uint64_t offset = access.addresses[lane] - group.base;
    const uint8_t* states = planes.states + lane * lane_step + offset / 4 * planes.stride;
    uint8_t written = peek(*states);
    for (uint64_t word = 1; word < words; ++word) written &= peek(states[word * planes.stride]);
    if (written == byte_states::all_written) [[likely]]
      return;
    for (size_t index = 0; index < taints.size(); ++index)
      taints[index][lane] = read(access, group, lane, offset + index * access.element_size, access.element_size);
  });
}

void Unwritten::store(const Access& access, const Group& group, std::span<const Taints> taints) {
  const uint32_t element_size = access.element_size;
  if (is_global(group) && group.region->widest_store.load(std::memory_order_relaxed) < access.size)
    group.region->widest_store = access.size;
  isa::Mask careful = access.size < 4 ? group.lanes : 0;
  for (const Taints& row : taints.first(element_size <= sizeof(uint64_t) ? taints.size() : 0))
    careful |= group.lanes & tainted_lanes(row);
  if (group.is_run && careful == 0) {
    std::fill_n(group.region->states + (access.addresses[0] - group.base) / 4, isa::warp_size * access.size / 4,
                byte_states::all_written);
    return;
  }
  isa::for_each_lane(careful, [&](unsigned lane) {
    for (size_t index = 0; index < taints.size(); ++index)
      write(access, group, lane, access.addresses[lane] - group.base + index * element_size, element_size,
            is_global(group) ? check_stored_number(access, lane, index, taints[index][lane]) : taints[index][lane]);
  });

  const Planes planes = planes_of(access, group, 0);
  const size_t lane_step = group.region == nullptr ? 1 : 0;
  for (uint64_t word = 0; word < access.size / 4; ++word) {
    isa::for_each_lane(group.lanes & ~careful, [&addresses = access.addresses, planes, lane_step,
                                                base = group.base - 4 * word](unsigned lane) {
      planes.states[lane * lane_step + (addresses[lane] - base) / 4 * planes.stride] = byte_states::all_written;
    });
  }
}

void Unwritten::update(const Access& access, const Group& group, const Taints& operands, std::span<Taints> results) {
  const bool exchanges = context_.sites[access.site].exchanges || context_.sites[access.site].updates_field;
  const uint32_t size = access.element_size;
  if (size > sizeof(uint64_t))
    return isa::for_each_lane(group.lanes, [&](unsigned lane) { store_words(access, group, lane); });
  load(access, group, results);
  for (size_t index = 0; index < results.size(); ++index) {
    Taints& olds = results[index];
    isa::for_each_lane(group.lanes & (tainted_lanes(olds) | tainted_lanes(operands)), [&](unsigned lane) {
      const uint64_t offset = access.addresses[lane] - group.base + index * size;
      if (exchanges) return write(access, group, lane, offset, size, operands[lane]);
      // Atomics on bytes are built from those on words, whose other bytes need no value.
      if (operands[lane] == 0 && taint::unwritten_bytes(olds[lane], size) != (1U << size) - 1)
        return void(olds[lane] = 0);
      const Taint taint = std::max(olds[lane], operands[lane]) & taint::origin_bits;
      if (is_global(group) && check_stored_number(access, lane, 0, taint) != 0)
        report(*access.warp, lane, access.site, taint, Use::atomic);
      write(access, group, lane, offset, size, is_global(group) ? 0 : taint);
      if (is_global(group)) olds[lane] = 0;
    });
  }
}

bool Unwritten::is_written(const Access& access, const Group& group) {
  if (counts_as_written(group)) return true;
  if (access.alignment >= std::min(access.size, 4U)) return are_all_written(access, group);
  uint8_t written = byte_states::all_written;
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    const uint64_t begin = access.addresses[lane] - group.base;
    for (uint64_t word = begin / 4; word * 4 < begin + access.size; ++word) written &= peek(group.region->states[word]);
  });
  return written == byte_states::all_written;
}

void Unwritten::mark_written(const Access& access, const Group& group) {
  if (is_global(group) && group.region->widest_store.load(std::memory_order_relaxed) < access.size)
    group.region->widest_store = access.size;
  isa::for_each_lane(group.lanes, [&](unsigned lane) {
    const uint64_t begin = access.addresses[lane] - group.base;
    if ((begin | access.size) % 4 != 0) return store_words(access, group, lane);
    std::fill_n(group.region->states + begin / 4, access.size / 4, byte_states::all_written);
  });
}

void Unwritten::store_words(const Access& access, const Group& group, unsigned lane) {
  const uint64_t offset = access.addresses[lane] - group.base;
  for (uint32_t at = 0; at < access.size; at += 4)
    write(access, group, lane, offset + at, std::min(access.size - at, 4U), 0);
}

void Unwritten::copy_local(const isa::Warp& warp, isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size) {
  local_.claim(warp, lanes, from, size);
  local_.claim(warp, lanes, to, size);
  isa::for_each_lane(lanes, [&](unsigned lane) {
    const Planes planes = local_.planes(warp, lane);
    const uint32_t step = (from | to | size) % 4 == 0 ? 4 : 1;
    for (uint32_t at = 0; at < size; at += step) {
      const size_t source = (from + at) / 4 * planes.stride, target = (to + at) / 4 * planes.stride;
      const unsigned bytes = (1U << step) - 1;
      const unsigned written = planes.states[source] >> (from + at) % 4 & bytes;
      planes.states[target] = uint8_t((planes.states[target] & ~(bytes << (to + at) % 4)) | written << (to + at) % 4);
      if (written != bytes) planes.origins[target] = planes.origins[source];
    }
  });
}

void Unwritten::report(const isa::Warp& warp, unsigned lane, SiteId site, Taint taint, Use use) {
  const Origin unset{.site = taint::origin_of(taint)};
  const Origin& origin = origin_of(taint) != nullptr ? *origin_of(taint) : unset;
  if (origin.type == Origin::Type::foreign_pointer && use == Use::address)
    report_foreign_pointer(warp, lane, site, origin);
  if (origin.type >= Origin::Type::foreign_pointer) return;
  const Kind kind = origin.type == Origin::Type::absent_lane ? Kind::sync : Kind::uninitialized;
  // All uses of one value are one mistake.
  context_.reporter.report({kind, context_.sites.key(origin.site), 0, uint64_t(origin.type)}, [&] {
    constexpr std::array<std::pair<const char*, const char*>, 5> uses{{{"decides a branch", "tested"},
                                                                       {"is used in an address", "used"},
                                                                       {"is stored to global memory", "stored"},
                                                                       {"goes into an atomic", "used"},
                                                                       {"is passed to a function", "passed"}}};
    const auto [predicate, verb] = uses[size_t(use)];
    std::string subject = "an uninitialized variable";
    std::string role = "the variable has no value yet when it is used here";
    std::string help = "give the variable a value where it is declared";
    if (origin.type == Origin::Type::absent_lane) {
      subject = "a value shuffled from an absent lane";
      role = "the shuffle reads a lane that is outside its mask, or has exited";
      help = "read only from lanes that take part, or let all lanes shuffle and give the idle ones a neutral value";
    } else if (origin.type != Origin::Type::unset_register) {
      const std::string memory = origin.region ? origin.region->name() : "local memory";
      subject = "an uninitialized value from " + memory;
      role = "read here, from bytes that hold no written value";
      help = !origin.region ? "initialize the array where it is declared, as in `int counts[8] = {};`"
             : origin.region->is_shared()
                 ? "shared memory starts with no value: write each element, and then synchronize, before it is read"
                 : "an allocation starts with no value: fill all of it first, and remember that sizes count bytes";
    }
    Finding finding = context_.finding(fmt::format("{} {}", subject, predicate), std::move(help));
    const std::string thread = context_.activity->thread_name(context_.who(warp, lane, site));
    finding.places = {context_.sites.place(site, fmt::format("{} by {}", verb, thread)),
                      context_.sites.place(origin.site, std::move(role))};
    finding.places[0].thread = context_.who(warp, lane, site).thread;
    if (origin.region) origin.region->add_places(finding);
    return finding;
  });
}

}  // namespace drywarp::check
