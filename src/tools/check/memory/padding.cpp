#include "check/memory/padding.h"

#include "check/memory/byte_states.h"

#include <algorithm>

namespace drywarp::check {
namespace {

// Whether [begin, end) is a whole run of unwritten bytes.
bool is_hole(const Region& region, uint64_t begin, uint64_t end) {
  if (begin == 0 || begin >= end || end > region.size || !byte_states::is_written(region.states, begin - 1))
    return false;
  while (begin < end && !byte_states::is_written(region.states, begin)) ++begin;
  return begin == end;
}

// Padding ends at a multiple of an alignment that is greater than its length. Some member needs that alignment and is
// stored at once, or else the struct asks for it, and then its neighbours in an array have the same hole.
bool is_padding(const Region& region, uint64_t begin, uint64_t end) {
  const uint64_t length = end - begin, alignment = std::bit_ceil(length + 1);
  if (length >= byte_states::least_reported_run || end % alignment != 0) return false;
  if (region.widest_store > length) return true;
  const auto repeats = [&](uint64_t period) {
    return is_hole(region, begin + period, end + period) ||
           (begin > period && is_hole(region, begin - period, end - period));
  };
  if (alignment < 16 && repeats(alignment)) return false;
  return std::ranges::any_of(std::array<uint64_t, 4>{16, 32, 48, 64}, repeats);
}

}  // namespace

std::optional<uint64_t> find_missing_result(const Region& region, uint64_t begin, uint64_t end) {
  constexpr uint64_t reach = byte_states::least_reported_run;
  const auto is_unwritten = [&](uint64_t at) { return !byte_states::is_written(region.states, at); };
  for (uint64_t at = begin; at < end;) {
    if (!is_unwritten(at)) {
      at += peek(region.states[at / 4]) == byte_states::all_written ? 4 - at % 4 : 1;
      continue;
    }
    const uint64_t first = at;
    bool is_copied = false;
    for (; at < end && is_unwritten(at); ++at) is_copied = is_copied || byte_states::is_copied(region.states, at);
    if (first == begin && at == end && at - first < reach) return first;
    if (is_copied) continue;
    // The copy may begin or end within the run.
    uint64_t low = first, high = at;
    while (low > 0 && high - low < reach && is_unwritten(low - 1)) --low;
    while (high < region.size && high - low < reach && is_unwritten(high)) ++high;
    if (!is_padding(region, low, high)) return first;
  }
  return std::nullopt;
}

}  // namespace drywarp::check
