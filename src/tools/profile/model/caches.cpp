#include "profile/model/caches.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace drywarp::profile {
namespace {

using Event = BlockTrace::Event;

// A stable radix sort, which passes over the bits that all keys share.
template <class Item, class Key>
void sort_stably(std::vector<Item>& items, std::vector<Item>& spare, Key Item::* key) {
  constexpr unsigned digits = 256;
  uint64_t differences = 0;
  bool is_sorted = true;
  for (size_t at = 1; at < items.size(); ++at) {
    differences |= items[at].*key ^ items[0].*key;
    is_sorted &= items[at - 1].*key <= items[at].*key;
  }
  while (differences != 0 && !is_sorted) {
    const int shift = std::countr_zero(differences);
    differences &= ~(uint64_t{digits - 1} << shift);
    std::array<uint32_t, digits> places{};
    for (const Item& item : items) ++places[(item.*key >> shift) % digits];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), 0U);
    spare.resize(items.size());
    for (const Item& item : items) spare[places[(item.*key >> shift) % digits]++] = item;
    items.swap(spare);
  }
}

// The last key counts most.
template <class Item, class... Keys>
void sort_by(std::vector<Item>& items, Keys Item::*... keys) {
  std::vector<Item> spare;
  (sort_stably(items, spare, keys), ...);
}

// Fully associative; the line that was used longest ago makes room.
template <class Line>
class SectorCache {
 public:
  // It will be touched at most `touches` times.
  SectorCache(double bytes, size_t touches)
      : capacity_(std::min(size_t(std::max(bytes / line_size, 1.0)), touches + 1)),
        bucket_shift_(64 - std::bit_width(2 * capacity_)),
        buckets_(size_t{1} << (64 - bucket_shift_)) {
    entries_.reserve(capacity_ + 1);
    entries_.emplace_back();
  }

  template <class Evicted>
  Line& touch(uint64_t number, Evicted evicted) {
    uint32_t index = link_to(number);
    if (index != 0) {
      unlist(index);
    } else {
      if (entries_.size() <= capacity_) {
        index = uint32_t(entries_.size());
        entries_.emplace_back();
      } else {
        index = entries_[0].newer;
        evicted(entries_[index].line);
        unlist(index);
        link_to(entries_[index].number) = entries_[index].next_in_bucket;
      }
      entries_[index] = {.number = number, .next_in_bucket = std::exchange(bucket_of(number), index)};
    }
    entries_[index].newer = 0;
    entries_[index].older = std::exchange(entries_[0].older, index);
    entries_[entries_[index].older].newer = index;
    return entries_[index].line;
  }

 private:
  // Entry 0 holds no line. It ends the buckets, and closes the ring of lines by age.
  struct Entry {
    uint64_t number = 0;
    uint32_t next_in_bucket = 0, newer = 0, older = 0;
    Line line{};
  };

  // With another factor than the sample's, whose lines all have low hashes.
  uint32_t& bucket_of(uint64_t number) { return buckets_[number * 0xbf58476d1ce4e5b9 >> bucket_shift_]; }
  uint32_t& link_to(uint64_t number) {
    uint32_t* link = &bucket_of(number);
    while (*link != 0 && entries_[*link].number != number) link = &entries_[*link].next_in_bucket;
    return *link;
  }
  void unlist(uint32_t index) {
    entries_[entries_[index].older].newer = entries_[index].newer;
    entries_[entries_[index].newer].older = entries_[index].older;
  }

  size_t capacity_;
  unsigned bucket_shift_;
  std::vector<uint32_t> buckets_;
  std::vector<Entry> entries_;
};

struct L1Line {
  uint8_t valid = 0;
  std::pair<uint32_t, uint32_t> asked_by;  // the trace and the ordinal of its last miss
};

struct L2Line {
  uint8_t valid = 0;
  uint8_t dirty = 0;
  uint8_t fetched = 0;
  uint8_t loaded = 0;
  uint32_t writer = 0;
  std::pair<uint32_t, uint32_t> asked_by;   // the wave and the ordinal of its last miss
  std::pair<uint32_t, uint32_t> loaded_by;  // and of its last load
  double written_bytes = 0;
};

struct L1Sample {
  double requests = 0;
  double cycles = 0;
  double sectors = 0;
  double missed_sectors = 0;
  double lines = 0;
  double missed_lines = 0;
};

// The resident blocks' warps take turns, a request each.
std::vector<L1Sample> replay_l1(const KernelMap& map, std::deque<BlockTrace>& traces, const CacheSetting& setting) {
  struct Turn {
    uint32_t wave, ordinal, trace, warp, event;
  };
  std::ranges::sort(traces, {}, &BlockTrace::block);
  std::vector<Turn> turns;
  size_t touches = 0;
  for (uint32_t trace = 0; trace < traces.size(); ++trace) {
    touches += traces[trace].lines.size();
    for (uint32_t at = 0; at < traces[trace].events.size(); ++at) {
      const Event& event = traces[trace].events[at];
      if (event.line_count != 0)
        turns.push_back({trace / setting.resident_blocks, event.ordinal, trace, event.warp, at});
    }
  }
  sort_by(turns, &Turn::warp, &Turn::trace, &Turn::ordinal, &Turn::wave);

  SectorCache<L1Line> cache(setting.card.l1_bytes - double(setting.shared_bytes), touches);
  std::vector<L1Sample> samples(map.sites.size());
  for (const Turn& turn : turns) {
    Event& event = traces[turn.trace].events[turn.event];
    const Site& site = map.sites[event.subject];
    L1Sample& sample = samples[event.subject];
    for (const BlockTrace::Line& line :
         std::span(traces[turn.trace].lines).subspan(event.first_line, event.line_count)) {
      auto missed = uint8_t(line.sectors);
      bool is_under_way = true;
      if (!site.bypasses_l1 &&
          !(setting.loads_bypass_l1 && site.kind == Traffic::global_load && site.path == Path::plain)) {
        L1Line& held = cache.touch(line.number, [](const auto&) {});
        missed &= ~held.valid;
        held.valid |= line.sectors;
        if (missed != 0) held.asked_by = {turn.trace, turn.ordinal};
        is_under_way = held.asked_by == std::pair(turn.trace, turn.ordinal);
      }
      sample.sectors += sectors_in(line.sectors);
      sample.missed_sectors += sectors_in(missed);
      sample.missed_lines += double(missed != 0);
      event.missed_lines += uint8_t(is_under_way);
      event.missed_sectors += sectors_in(is_load(site.kind) ? missed : line.sectors);
    }
    ++sample.requests;
    sample.cycles += l1_cycles(site, event, setting.card);
    sample.lines += event.line_count;
  }
  return samples;
}

// A site that the trace does not reach is taken to miss.
SiteFlow flow_through_l1(const Site& site, const SiteCount& count, const L1Sample& sample, const Card& card) {
  const auto requests = double(count.requests.count), sectors = double(count.requests.units),
             lines = double(count.lines);
  if (sample.requests == 0)
    return {.l1_cycles = site.path == Path::bulk ? 0 : std::max(requests * card.l1_request_interval, lines),
            .l2_sectors = sectors,
            .l2_lines = lines};
  const double missed = sectors * sample.missed_sectors / sample.sectors;
  const bool writes_through = !is_load(site.kind);
  const double missed_lines = lines * sample.missed_lines / sample.lines;
  // A line that a load misses passes through the banks twice, in and out.
  return {
      .l1_cycles = requests * sample.cycles / sample.requests + (writes_through || is_copied(site) ? 0 : missed_lines),
      .l1_hits = sectors - missed,
      .l2_sectors = writes_through ? sectors : missed,
      .l2_lines = writes_through ? lines : missed_lines};
}

uint8_t fetched_with(uint8_t sectors, const Card& card) {
  if (card.dram_fetch_bytes >= line_size) return 0xf;
  return card.dram_fetch_bytes > sector_size ? sectors | (sectors & 0x5) << 1 | (sectors & 0xa) >> 1 : sectors;
}

// What is still dirty at the end is written after the kernel, and not counted.
void replay_l2(const KernelMap& map, GridCounts& counts, const CacheSetting& setting, std::vector<SiteFlow>& flows) {
  const Card& card = setting.card;
  const double weight = std::ldexp(1, int(counts.lines.thinning));
  const auto bytes_of = [&](unsigned sectors) { return weight * sector_size * sectors_in(sectors); };
  const auto write_back = [&](const L2Line& line) {
    flows[line.writer].dram_write_bytes += bytes_of(line.dirty);
    const bool has_holes = weight * line.written_bytes < 0.75 * bytes_of(line.dirty);
    if (has_holes) flows[line.writer].dram_read_bytes += bytes_of(line.dirty & ~line.fetched);
  };
  sort_by(counts.lines.accesses, &LineAccess::sectors, &LineAccess::site, &LineAccess::line, &LineAccess::ordinal,
          &LineAccess::wave);
  SectorCache<L2Line> cache(card.l2_bytes / weight, counts.lines.accesses.size());
  std::vector<std::array<double, 2>> by_home(map.sites.size());  // accesses to the device's memory, and the host's
  for (const LineAccess& access : counts.lines.accesses) {
    const Traffic kind = map.sites[access.site].kind;
    ++by_home[access.site][size_t(access.is_on_host)];
    // A thread reads its local memory soon after writing it.
    if (access.is_on_host || kind == Traffic::local_load) continue;
    L2Line& line = cache.touch(access.line, write_back);
    if (const uint8_t missed = access.sectors & ~line.valid; missed != 0 && !is_store(kind)) {
      const uint8_t fetched = fetched_with(missed, card) & ~line.valid;
      flows[access.site].dram_read_bytes += bytes_of(fetched);
      if (line.fetched == 0)
        flows[access.site].dram_overhead_bytes += std::max(weight * card.dram_line_bytes - bytes_of(fetched), 0.0);
      line.fetched |= fetched;
      line.asked_by = {access.wave, access.ordinal};
    }
    if (line.fetched != 0 && line.asked_by == std::pair(access.wave, access.ordinal))
      flows[access.site].awaited_dram_bytes += bytes_of(access.sectors);
    line.valid |= access.sectors | line.fetched;
    if (is_load(kind)) {
      if (std::exchange(line.loaded_by, {access.wave, access.ordinal}) != std::pair(access.wave, access.ordinal))
        line.loaded = 0;
      flows[access.site].distinct_sectors += bytes_of(access.sectors & ~line.loaded) / sector_size;
      line.loaded |= access.sectors;
      continue;
    }
    const Requests& requests = counts.sites[access.site].requests;
    line.dirty |= access.sectors;
    line.writer = access.site;
    line.written_bytes += sectors_in(access.sectors) * double(requests.bytes) / double(requests.units);
  }
  for (size_t site = 0; site < flows.size(); ++site) {
    const auto [on_device, on_host] = by_home[site];
    if (on_host != 0) flows[site].link_bytes = flows[site].l2_sectors * sector_size * on_host / (on_device + on_host);
  }
}

}  // namespace

double l1_cycles(const Site& site, const Event& request, const Card& card) {
  if (!moves_sectors(site.kind)) return request.passes;
  if (site.path == Path::texture) return card.l1_request_interval;  // a card keeps texels in tiles
  if (is_copied(site)) return site.path == Path::bulk ? 0 : request.line_count * card.l1_line_interval;
  return std::max({card.l1_request_interval, double(request.passes), request.line_count * card.l1_line_interval});
}

double port_cycles(const Site& site, double wavefronts, double l2_sectors, const Card& card) {
  // A bulk copy may go to several blocks, so what arrives is counted.
  if (site.path == Path::bulk && site.kind == Traffic::global_load) return 0;
  if (site.path == Path::bulk && site.kind == Traffic::shared_store)
    return wavefronts * line_size / sector_size * card.port_load_interval;
  return l2_sectors * (is_load(site.kind) ? card.port_load_interval : card.port_store_interval);
}

std::vector<SiteFlow> model_caches(const KernelMap& map, GridCounts& counts, const CacheSetting& setting) {
  const std::vector<L1Sample> samples = replay_l1(map, counts.traces, setting);
  std::vector<SiteFlow> flows(map.sites.size());
  for (size_t site = 0; site < flows.size(); ++site) {
    if (moves_sectors(map.sites[site].kind))
      flows[site] = flow_through_l1(map.sites[site], counts.sites[site], samples[site], setting.card);
  }
  replay_l2(map, counts, setting, flows);
  return flows;
}

}  // namespace drywarp::profile
