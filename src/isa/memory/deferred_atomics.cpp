#include "isa/memory/deferred_atomics.h"
#include "isa/definition.h"
#include "support/host/processor.h"

#include <algorithm>
#include <utility>

namespace drywarp::isa {
namespace {

template <class T>
void add_all(uintptr_t address, void* sums, size_t size) {
  for (size_t i = 0; i < size / sizeof(T); ++i) {
    if (const T sum = std::exchange(static_cast<T*>(sums)[i], 0); sum != 0)
      __atomic_fetch_add(reinterpret_cast<T*>(address) + i, sum, __ATOMIC_SEQ_CST);
  }
}

}  // namespace

void Block::flush_deferred() const {
  if (std::exchange(deferred_range, {}).size != 0) deferred->flush();
}

void access_after_deferred(const Operation& operation, Warp& warp, Mask active) {
  const auto& addresses = operation.source<uint64_t>(warp, 0);
  const uint64_t bias = uint64_t(operation.offset(0)) + warp.grid().backing_offset;
  DeferredAtomics& sums = *warp.block->deferred;
  for_each_lane(active, [&](unsigned lane) {
    if (sums.holds(addresses[lane] + bias)) sums.flush();
  });
  operation.definition->run(operation, warp, active);
}

bool DeferredAtomics::claim(uintptr_t tag) {
  const size_t place = place_of(tag);
  if (tags_[place] != 0) return false;
  // A piece lies within one page, so if this does not fault, the flush will not.
  __atomic_load_n(reinterpret_cast<const volatile char*>(tag), __ATOMIC_RELAXED);
  sums_.resize(piece_size * pieces / sizeof(uint64_t));
  const uintptr_t start = tag - tag % piece_size;
  const uintptr_t first = claimed_.empty() ? start : std::min(range_.first, start);
  range_ = {first, std::max(range_.first + range_.size, start + piece_size) - first};
  claimed_.push_back(place);
  tags_[place] = tag;
  return true;
}

void DeferredAtomics::make_room_in_list(Adder adder) {
  constexpr size_t capacity = 1 << 15;
  work_off_list();
  adder_ = adder;
  counters_.resize(capacity);
  addends_.resize(capacity);
  sorted_addends_.resize(capacity);
  ranks_.resize(capacity);
  positions_.resize(most_counters);
}

// Whether sorting costs less than the atomics that it is likely to save.
bool DeferredAtomics::list_is_scattered() const {
  uint32_t changes = 0;
  for (size_t i = 1; i < listed_; ++i) changes += counters_[i] != counters_[i - 1] ? 1 : 0;
  return changes > listed_ / 8 && changes > claimed_.size() * counters_in_piece;
}

void DeferredAtomics::add_to(size_t counter, std::span<const uint64_t> addends) {
  const uintptr_t target = start_of(counter / counters_in_piece) + counter % counters_in_piece * counter_size;
  adder_(reinterpret_cast<void*>(target), addends);
}

void DeferredAtomics::add_by_runs() {
  constexpr size_t stride = 32;
  const std::span counters = std::span(counters_).first(listed_);
  for (size_t first = 0, end = 1; first < counters.size(); first = end++) {
    while (end + stride <= counters.size() && counters[end] == counters[first] &&
           std::ranges::equal(counters.subspan(end - 1, stride), counters.subspan(end, stride)))
      end += stride;
    while (end < counters.size() && counters[end] == counters[first]) ++end;
    add_to(counters[first], std::span(addends_).subspan(first, end - first));
  }
}

// A sort by counting keeps the order of each counter's addends.
void DeferredAtomics::add_by_counters() {
  const std::span counters = std::span(counters_).first(listed_);
  const std::span positions = positions_, ranks = ranks_;
  const std::span addends = addends_, sorted = sorted_addends_;
  in_batches(
      counters.size(), [&](size_t i) { return counters[i]; },
      [&](size_t i, Counter counter) { ranks[i] = positions[counter]++; });
  uint16_t total = 0;
  for (const size_t place : claimed_) {
    for (uint16_t& position : positions.subspan(place * counters_in_piece, counters_in_piece))
      total += std::exchange(position, total);
  }
  in_batches(
      counters.size(), [&](size_t i) { return size_t{positions[counters[i]]} + ranks[i]; },
      [&](size_t i, size_t position) { sorted[position] = addends[i]; });
  for (size_t i = claimed_.size(), end = total; i-- > 0;) {
    fetch_claimed(i - 1);
    for (size_t counter = (claimed_[i] + 1) * counters_in_piece; counter-- > claimed_[i] * counters_in_piece;) {
      const size_t first = std::exchange(positions[counter], 0);
      if (first < end) add_to(counter, sorted.subspan(first, end - first));
      end = first;
    }
  }
}

void DeferredAtomics::work_off_list() {
  list_is_scattered() ? add_by_counters() : add_by_runs();
  listed_ = 0;
}

// Another core has most likely written it last, and atomics would wait for each of its lines in turn.
void DeferredAtomics::fetch_claimed(size_t index) const {
  constexpr size_t line_size = 64;
  for (size_t at = 0; index < claimed_.size() && at < piece_size; at += line_size)
    host::prefetch_for_writing(start_of(claimed_[index]) + at);
}

void DeferredAtomics::flush_claimed() {
  work_off_list();
  range_ = {};
  for (size_t i = 0; i < claimed_.size(); ++i) {
    fetch_claimed(i + 1);
    const size_t place = claimed_[i];
    const auto add = tags_[place] % piece_size == sizeof(uint32_t) ? add_all<uint32_t> : add_all<uint64_t>;
    add(start_of(place), &sums_[place * piece_size / sizeof(uint64_t)], piece_size);
    tags_[place] = 0;
  }
  claimed_.clear();
}

}  // namespace drywarp::isa
