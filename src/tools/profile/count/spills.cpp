// Belady's rule: the value whose next use is furthest gives up its register. A segment is taken to follow itself, as a
// loop's body does.
#include "profile/count/spills.h"

#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "machine/execution/cluster.h"

namespace drywarp::profile {
namespace {

struct Touch {
  uint32_t reg = 0;
  uint32_t place = 0;
  bool writes = false;
};

std::vector<Touch> touches_of(const KernelMap& map, const Segment& segment) {
  std::vector<Touch> touches;
  for (const MappedInstruction& step : map.steps_of(segment)) {
    for (uint32_t at = step.first_source; at < step.end_result; ++at) {
      if (map.register_words[map.registers[at]] != 0)
        touches.push_back({map.registers[at], step.place, at >= step.first_result});
    }
  }
  return touches;
}

// Those that some segment reads before it has written them.
std::vector<bool> find_lasting(const KernelMap& map) {
  std::vector<bool> lasting(map.register_count);
  std::vector<const Segment*> writers(map.register_count);
  for (const Segment& segment : map.segments) {
    for (const Touch& touch : touches_of(map, segment)) {
      if (touch.writes) writers[touch.reg] = &segment;
      if (writers[touch.reg] != &segment) lasting[touch.reg] = true;
    }
  }
  return lasting;
}

// The reloads, and as writes the spills, of a round after the first.
std::vector<Touch> allocate(const KernelMap& map, std::span<const Touch> touches, const std::vector<bool>& lasting,
                            uint32_t registers) {
  constexpr size_t dead = SIZE_MAX;
  const size_t count = touches.size();
  std::vector<size_t> distances(count);  // to the next use of the value
  std::unordered_map<uint32_t, size_t> next;
  for (size_t at = 2 * count; at-- > 0;) {
    const uint32_t reg = touches[at % count].reg;
    const size_t later = std::exchange(next[reg], at);
    if (at >= count) continue;
    const bool leaves_segment = later >= count && lasting[reg];
    distances[at] = !touches[later % count].writes ? later - at : leaves_segment ? 2 * count : dead;
  }

  std::vector<Touch> traffic;
  std::set<std::pair<size_t, uint32_t>> held;                    // by next use
  std::unordered_map<uint32_t, std::pair<size_t, bool>> values;  // of those: the next use, and whether it has changed
  uint32_t words = 0;
  const auto release = [&](uint32_t reg) {
    const auto value = values.extract(reg);
    if (!value) return std::optional<bool>();
    held.erase({value.mapped().first, reg});
    words -= map.register_words[reg];
    return std::optional(value.mapped().second);
  };
  for (size_t at = 0; at < 2 * count; ++at) {
    if (at == count) traffic.clear();
    const Touch& touch = touches[at % count];
    const std::optional<bool> has_changed = release(touch.reg);
    if (!has_changed && !touch.writes) traffic.push_back(touch);
    if (distances[at % count] == dead) continue;
    while (!held.empty() && words + map.register_words[touch.reg] > registers) {
      const uint32_t victim = held.rbegin()->second;
      if (release(victim) == true) traffic.push_back({victim, touch.place, true});
    }
    held.emplace(at + distances[at % count], touch.reg);
    values[touch.reg] = {at + distances[at % count], touch.writes || has_changed == true};
    words += map.register_words[touch.reg];
  }
  return traffic;
}

}  // namespace

void add_spills(KernelMap& map, uint32_t stored_bytes, uint32_t stack_bytes) {
  if (stored_bytes == 0 || stack_bytes < 4) return;
  const std::vector<bool> lasting = find_lasting(map);
  const auto traffic_of = [&](const Segment& segment, uint32_t registers) {
    return allocate(map, touches_of(map, segment), lasting, registers);
  };
  const auto stores_more = [&](uint32_t registers) {
    uint64_t bytes = 0;
    for (const Segment& segment : map.segments) {
      for (const Touch& touch : traffic_of(segment, registers))
        bytes += touch.writes ? 4 * map.register_words[touch.reg] : 0;
    }
    return bytes > stored_bytes;
  };
  // A few stores say little of how many values are only reloaded, so the stack bounds those.
  const uint32_t stack_words = stack_bytes / 4;
  uint32_t registers = reserved_registers;
  for (uint32_t step = 512; step != 0; step /= 2) registers += stores_more(registers + step - 1) ? step : 0;
  std::unordered_map<uint32_t, uint32_t> slots;
  uint32_t next_slot = 0;
  std::map<std::pair<uint32_t, bool>, uint32_t> sites;  // by place and direction
  for (Segment& segment : map.segments) {
    uint32_t reloads = 0;
    for (const Touch& touch : traffic_of(segment, registers)) {
      if (!touch.writes && ++reloads > 2 * stack_words) continue;
      const auto [site, is_new] = sites.emplace(std::pair(touch.place, touch.writes), uint32_t(map.sites.size()));
      if (is_new)
        map.sites.push_back({touch.writes ? Traffic::local_store : Traffic::local_load, 4, touch.place, Path::spill});
      const auto [slot, is_first] = slots.emplace(touch.reg, next_slot);
      if (is_first) next_slot += map.register_words[touch.reg];
      for (uint32_t word = 0; word < map.register_words[touch.reg]; ++word)
        segment.spills.push_back(
            {site->second, machine::max_stack_size - 4 * ((slot->second + word) % stack_words + 1)});
    }
  }
  if (!sites.empty()) map.caveats.insert("it spills registers, so its traffic to local memory is an estimate");
}

}  // namespace drywarp::profile
