#include "check/memory/region.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <functional>

#include "check/reporter.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/report.h"

namespace drywarp::check {
namespace {

constexpr size_t least_mapped = size_t{1} << 20;

}  // namespace

ZeroedMemory::ZeroedMemory(size_t size) {
  void* start = size < least_mapped
                    ? std::calloc(std::max<size_t>(size, 1), 1)
                    : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == nullptr || start == MAP_FAILED)
    throw Error("check cannot reserve " + bytes_text(size) + " of shadow memory: " + out_of_host_memory);
  // Huge pages save most of the time, but a small or a vast allocation would pay for much that it never touches.
  if (size >= size_t{16} << 20 && size < size_t{16} << 30) madvise(start, size, MADV_HUGEPAGE);
  bytes_ = {static_cast<std::byte*>(start), size};
}

ZeroedMemory& ZeroedMemory::operator=(ZeroedMemory&& other) noexcept {
  std::swap(bytes_, other.bytes_);
  return *this;
}

ZeroedMemory::~ZeroedMemory() {
  if (bytes_.size() < least_mapped) {
    std::free(bytes_.data());
  } else {
    munmap(bytes_.data(), bytes_.size());
  }
}

void Releases::publish(uint64_t address, const Clock& clock, Record now, Record watermark) {
  constexpr size_t most_entries = size_t{1} << 16;
  if (entries_.size() == most_entries) {
    for (const auto& [word, entry] : std::exchange(entries_, {})) {
      if (entry.latest >= watermark) everywhere_.join(entry.clock);
    }
  }
  Entry& entry = entries_[address / 4];
  if (entry.latest < watermark) entry.clock = {};
  entry.clock.join(clock);
  entry.latest = std::max(entry.latest, now);
}

void Releases::acquire(uint64_t address, Clock& into) const {
  into.join(everywhere_);
  if (const auto entry = entries_.find(address / 4); entry != entries_.end()) into.join(entry->second.clock);
}

Place Author::place(std::string role) const {
  if (!in_kernel) return trace.place(std::move(role));
  Place place = *in_kernel;
  place.role = role + place.role;
  return place;
}

uint64_t Author::key() const {
  if (!in_kernel) return trace.hash();
  return std::hash<std::string>{}(in_kernel->lines.back().file) + in_kernel->lines.back().line;
}

bool RegionInfo::starts_unwritten() const {
  using enum runtime::Owner;
  // Mapped memory may have been written at another address, or by another process.
  if (type == Type::device) return is_array || (owner != module && owner != runtime && owner < mapping);
  if (type == Type::managed || type == Type::pinned) return owner == program;
  return type == Type::heap || type == Type::shared;
}

std::string RegionInfo::name() const {
  if (is_array) return "CUDA array memory";
  constexpr std::array spaces{"global", "heap", "managed", "pinned", "registered", "constant", "shared", "shared"};
  const std::string space = fmt::format("{}{} memory", is_dynamic ? "dynamic " : "", spaces[size_t(type)]);
  return variable.empty() ? space : fmt::format("{} `{}`", space, variable);
}

std::string RegionInfo::name(uint64_t offset, uint64_t element_size) const {
  std::string whole = name();
  if (variable.empty() || (offset == 0 && element_size == size)) return whole;
  return whole.insert(whole.size() - 1, fmt::format("[{}]", int64_t(offset) / int64_t(element_size)));
}

void RegionInfo::add_places(Finding& finding, std::optional<uint64_t> offset) const {
  if (!variable.empty() || is_shared()) return;
  if (freed_by) finding.places.push_back(freed_by->place("freed here"));
  const std::string where = offset ? fmt::format("at byte {} of ", with_commas(*offset)) : "";
  finding.places.push_back(allocated_by.place(fmt::format("{}{} allocated here", where, bytes_text(size))));
}

Region::Region(RegionInfo info) : RegionInfo(std::move(info)), is_live(!freed_by) {
  if (freed_by) return;
  const uint64_t count = plane_length();
  const size_t slack = has_aligned_planes() ? cache_line : 0;
  shadow_ = ZeroedMemory(count * (3 * sizeof(Record) + (is_shared() ? sizeof(uint32_t) : 0) + 1) + slack);
  // What `clear` needs no clearing of comes first.
  second_reads = reinterpret_cast<Record*>(
      ptx::align_up(reinterpret_cast<uintptr_t>(shadow_.bytes().data()), std::max<size_t>(slack, 1)));
  writes = second_reads + count;
  reads = writes + count;
  origins = is_shared() ? reinterpret_cast<uint32_t*>(reads + count) : nullptr;
  states = reinterpret_cast<uint8_t*>(shadow_.bytes().last(count).data());
  // An atomic on the last bytes takes their whole word.
  if (size % 4 != 0) states[size / 4] = uint8_t(record::bytes & record::bytes << size % 4);
}

void Region::clear() {
  std::fill(reinterpret_cast<std::byte*>(writes), std::to_address(shadow_.bytes().end()), std::byte{0});
  more_readers.clear();
}

void RegionMap::add(RegionInfo info) {
  const auto region = std::make_shared<Region>(std::move(info));
  const std::unique_lock lock(mutex_);
  auto first = regions_.lower_bound(region->start);
  if (first != regions_.begin() && std::prev(first)->first + std::prev(first)->second->size > region->start) --first;
  regions_.erase(first, regions_.upper_bound(region->start + std::max<uint64_t>(region->size, 1) - 1));
  regions_.emplace(region->start, region);
  if (region->is_host_visible()) ++host_visible_;
  if (!untrusted_) return;
  if (untrusted_->size() > 2 * regions_.size())
    std::erase_if(*untrusted_, std::mem_fn(&std::weak_ptr<Region>::expired));
  untrusted_->push_back(region);
}

void RegionMap::trust_all() {
  const std::unique_lock lock(mutex_);
  if (!untrusted_) {
    untrusted_.emplace();
    for (const auto& [start, region] : regions_) untrusted_->push_back(region);
  }
  for (const std::weak_ptr<Region>& each : std::exchange(*untrusted_, {})) {
    if (const Pointer region = each.lock()) region->was_written_unseen = true;
  }
}

std::vector<RegionMap::Pointer> RegionMap::release(uint64_t start, uint64_t size, const std::optional<Author>& by) {
  std::vector<Pointer> released;
  const std::unique_lock lock(mutex_);
  const uint64_t end = start + std::max<uint64_t>(size, 1);
  for (auto entry = regions_.lower_bound(start); entry != regions_.end() && entry->first < end;) {
    Pointer& region = entry->second;
    if (region->is_live.exchange(false)) {
      released.push_back(region);
      if (region->is_host_visible()) --host_visible_;
      RegionInfo freed = *region;
      freed.freed_by = by;
      region = by ? std::make_shared<Region>(std::move(freed)) : nullptr;
    }
    entry = region ? std::next(entry) : regions_.erase(entry);
  }
  return released;
}

RegionMap::Pointer RegionMap::find(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto next = regions_.upper_bound(address);
  if (next == regions_.begin()) return nullptr;
  const Pointer& region = std::prev(next)->second;
  return address - region->start < region->size ? region : nullptr;
}

RegionMap::Pointer RegionMap::find_nearest(uint64_t address) const {
  constexpr uint64_t farthest = uint64_t{1} << 31;
  const std::shared_lock lock(mutex_);
  const auto next = regions_.upper_bound(address);
  const Pointer below = next != regions_.begin() ? std::prev(next)->second : nullptr;
  const uint64_t past = below ? address - std::min(address, below->start + below->size) : farthest;
  const uint64_t before = next != regions_.end() ? next->first - address : farthest;
  if (std::min(past, before) >= farthest) return nullptr;
  return past <= before ? below : next->second;
}

std::vector<RegionMap::Pointer> RegionMap::live_regions() const {
  std::vector<Pointer> live;
  const std::shared_lock lock(mutex_);
  for (const auto& [start, region] : regions_) {
    if (region->is_live) live.push_back(region);
  }
  return live;
}

std::string variable_name(std::string_view symbol) {
  std::string name = demangle(symbol);
  const size_t scope = name.rfind("::");
  return scope == name.npos || name.ends_with('>') ? name : name.substr(scope + 2);
}

}  // namespace drywarp::check
