#include "runtime/memory/free_ranges.h"

namespace drywarp::runtime {

uint64_t FreeRanges::add(uint64_t start, uint64_t size) {
  if (const auto next = sizes_by_start_.find(start + size); next != sizes_by_start_.end() && may_join_at(next->first)) {
    size += next->second;
    remove(next->first);
  }
  if (const auto next = sizes_by_start_.lower_bound(start); next != sizes_by_start_.begin() && may_join_at(start)) {
    const auto [previous_start, previous_size] = *std::prev(next);
    if (previous_start + previous_size == start) {
      remove(previous_start);
      start = previous_start;
      size += previous_size;
    }
  }
  insert(start, size);
  return size;
}

std::optional<uint64_t> FreeRanges::take(uint64_t size, uint64_t alignment) {
  for (auto candidate = by_size_.lower_bound({size, 0}); candidate != by_size_.end(); ++candidate) {
    const auto [room, start] = *candidate;
    const uint64_t skipped = round_up(start, alignment) - start;
    if (skipped > room - size) continue;
    remove(start);
    insert(start, skipped);
    insert(start + skipped + size, room - skipped - size);
    return start + skipped;
  }
  return std::nullopt;
}

void FreeRanges::remove(uint64_t start) {
  const auto range = sizes_by_start_.extract(start);
  by_size_.erase({range.mapped(), start});
}

void FreeRanges::insert(uint64_t start, uint64_t size) {
  if (size == 0) return;
  sizes_by_start_.emplace(start, size);
  by_size_.emplace(size, start);
}

}  // namespace drywarp::runtime
