#include "isa/async/in_flight.h"

#include <utility>

#include "isa/async/mbarrier.h"
#include "isa/host.h"

namespace drywarp::isa {
namespace {

// A card's queues are finite too. Beyond these, the oldest operation completes.
constexpr size_t max_entries = 4096;
constexpr ptrdiff_t max_staged = 64;

// Enough for a block's other warps to run far ahead, and little beside the watchdog's patience.
constexpr uint64_t max_turns = 64;

std::byte* resolve(const Operation& operation, const Warp& warp, const Access& access, Stretch stretch) {
  const SpaceAddress where{access.space == ptx::Space::global ? access.space : ptx::Space::generic, stretch.address};
  if (access.data == Access::Data::signal)
    return reinterpret_cast<std::byte*>(&Mbarrier::find(operation, warp, stretch.lane, where));
  return resolve(operation, warp, stretch.lane, where, stretch.size, access.element_size, access.writes);
}

void test_and_issue(const Operation& operation, Warp& warp, Mask active) {
  for (const Access& access : operation.definition->description.accesses) {
    PageToucher pages;
    for_each_stretch(access, operation, warp, active, [&](Stretch stretch) {
      if (stretch.size == 0) return;
      const std::byte* memory = resolve(operation, warp, access, stretch);
      if (access.space == ptx::Space::global) return pages.reach(memory, stretch.size);
      touch(memory);
      touch(memory + stretch.size - 1);
    });
  }
  warp.block->in_flight->issue(operation, warp, active);
}

}  // namespace

Definition issued_later(Definition definition, Completion completion) {
  definition.body = std::exchange(definition.run, test_and_issue);
  definition.description.unit = Unit::memory;
  definition.description.is_collective = true;
  definition.description.completion = completion;
  return definition;
}

void InFlight::clear(Listener listener) {
  entries_.clear();
  running_ = nullptr;
  listener_ = std::move(listener);
}

void InFlight::issue(const Operation& operation, const Warp& warp, Mask active) {
  // Each lane of these has a source to stage, or a descriptor, of its own.
  const Description& description = operation.definition->description;
  if (description.completion == Completion::bulk_group ||
      std::ranges::count(description.accesses, Access::Data::descriptor, &Access::data) != 0) {
    for_each_lane(active, [&](unsigned lane) { add(operation, warp, lane_bit(lane)); });
  } else {
    add(operation, warp, active);
  }
  ++next_id_;
  const bool is_drawn = random_ != nullptr && (*random_)() % 2 == 0;
  if (!is_drawn && entries_.size() <= max_entries) return;
  for (size_t at = 0; at + max_entries < entries_.size(); ++at) complete(*entries_[at]);
  if (is_drawn) complete(*entries_[(*random_)() % entries_.size()]);
  remove_completed();
}

void InFlight::add(const Operation& operation, const Warp& warp, Mask lanes) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Entry>());
  Entry& entry = *entries_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();
  const Definition& definition = *operation.definition;
  const size_t count = definition.sources.size();
  entry.slots.assign(operation.sources, operation.sources + count);
  if (entry.sources.size() < count) entry.sources.resize(count);
  for (size_t index = 0; index < count; ++index) {
    if (entry.slots[index].register_mask == 0) continue;
    std::memcpy(&entry.sources[index], entry.slots[index].in(warp), size_of(definition.sources[index]));
    entry.slots[index].offset = index * sizeof(Source);
  }
  entry.warp = warp;
  entry.warp.registers = reinterpret_cast<std::byte*>(entry.sources.data());
  entry.operation = operation;
  entry.operation.sources = entry.slots.data();
  entry.lanes = lanes;
  entry.kind = definition.description.completion;
  entry.id = next_id_;
  entry.turn = turn_;
  entry.ages = {};
  entry.staged.clear();
  entry.barriers.clear();
  for (const Access& access : definition.description.accesses) {
    if (access.data != Access::Data::signal && access.data != Access::Data::descriptor) continue;
    for_each_stretch(access, operation, warp, lanes, [&](Stretch stretch) {
      const std::byte* bytes = resolve(operation, warp, access, stretch);
      if (access.data == Access::Data::descriptor) return entry.descriptor.assign(bytes, bytes + stretch.size);
      if (entry.barriers.empty() || entry.barriers.back() != bytes) entry.barriers.push_back(bytes);
    });
  }
}

void InFlight::commit(const Warp& warp, Mask lanes, Completion kind) {
  for (const auto& entry : entries_) {
    if (!entry->is_of(warp, kind)) continue;
    for (unsigned lane = 0; lane < warp_size; ++lane) entry->ages[lane] += (lanes & lane_bits[lane]) != 0 ? 1 : 0;
  }
}

void InFlight::wait(const Warp& warp, Mask lanes, Completion kind, uint32_t kept, bool only_reads) {
  for (const auto& entry : entries_) {
    if (!entry->is_of(warp, kind)) continue;
    Mask due = 0;
    for (unsigned lane = 0; lane < warp_size; ++lane) due |= lane_bits[lane] & -Mask{entry->ages[lane] > kept};
    if ((due & lanes & entry->lanes) != 0) only_reads ? stage(*entry) : complete(*entry, due & lanes);
  }
  const auto is_staged = [](const auto& entry) { return !entry->staged.empty() && entry->lanes != 0; };
  while (only_reads && std::ranges::count_if(entries_, is_staged) > max_staged)
    complete(**std::ranges::find_if(entries_, is_staged));
  remove_completed();
}

void InFlight::stage(Entry& entry) {
  if (!entry.staged.empty()) return;
  const Access& source = entry.operation.definition->description.accesses[0];
  const Entry* outer = std::exchange(running_, &entry);
  for_each_stretch(source, entry.operation, entry.warp, entry.lanes, [&](Stretch stretch) {
    if (stretch.size == 0) return;
    const std::byte* bytes = resolve(entry.operation, entry.warp, source, stretch);
    entry.staged.insert(entry.staged.end(), bytes, bytes + stretch.size);
  });
  running_ = outer;
}

void InFlight::advance(const Mbarrier& barrier) {
  const bool phase = barrier.phase();
  for (size_t at = 0; at < entries_.size() && barrier.phase() == phase; ++at) {
    const bool is_too_young = entries_[at]->kind == Completion::pipeline && entries_[at]->turn == turn_;
    if (!is_too_young && std::ranges::count(entries_[at]->barriers, reinterpret_cast<const std::byte*>(&barrier)) != 0)
      complete(*entries_[at]);
  }
  remove_completed();
}

void InFlight::let_time_pass() {
  ++turn_;
  for (size_t at = 0; at < entries_.size() && entries_[at]->turn + max_turns < turn_; ++at) complete(*entries_[at]);
  remove_completed();
}

void InFlight::complete_all() {
  for (const auto& entry : entries_) complete(*entry);
  remove_completed();
}

void InFlight::complete_earlier_copies(const Warp& warp, Mask lanes) {
  for (size_t at = 0; entries_[at].get() != running_; ++at) {
    if (entries_[at]->is_of(warp, Completion::group)) complete(*entries_[at], lanes);
  }
}

void InFlight::complete(Entry& entry, Mask lanes) {
  lanes &= entry.lanes;
  if (lanes == 0) return;
  entry.lanes &= ~lanes;
  for (size_t at = 0; entry.kind == Completion::pipeline && entries_[at].get() != &entry; ++at) {
    if (entries_[at]->kind == entry.kind && entries_[at]->warp.block == entry.warp.block) complete(*entries_[at]);
  }
  const Entry* outer = std::exchange(running_, &entry);
  entry.operation.definition->body(entry.operation, entry.warp, lanes);
  running_ = outer;
  if (listener_) listener_(entry.id, lanes);
}

void InFlight::remove_completed() {
  for (auto& entry : entries_) {
    if (entry->lanes == 0) spare_.push_back(std::move(entry));
  }
  std::erase(entries_, nullptr);
}

}  // namespace drywarp::isa
