#include "machine/memory/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <mutex>

#include "ptx/ir/module.h"
#include "support/report.h"
#include "support/shared_file.h"

namespace drywarp::machine {
namespace {

// The host-visible region lies between those of the first two devices, so that one window covers it and either.
constexpr unsigned host_region = 1;
constexpr unsigned region_of_device(unsigned device) { return device == 0 ? 0 : device + 1; }

// Nothing is mapped this close to a region's ends. Compiled code tests only a warp's base address against its window.
constexpr size_t margin = size_t{1} << 32;

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

// The card has room, and the program is about to hear that it has none.
void warn_of_host_memory() {
  static std::atomic_flag has_warned;
  if (!has_warned.test_and_set()) report_warning(std::string("an allocation fails because ") + out_of_host_memory);
}

// Ranges that touch count as one.
bool covers(const std::map<Address, size_t>& ranges, Address address, size_t size) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin() || address + size < address) return false;
  Address end = (--range)->first;
  for (; range != ranges.end() && range->first == end && end < address + size; ++range) end += range->second;
  return end >= address + size;
}

}  // namespace

AddressSpace::AddressSpace(unsigned devices)
    : devices_(devices),
      span_((devices + 1) * region_size),
      range_(2 * span_ + page_size),
      start_(ptx::align_up(range_.start(), page_size)) {}

std::optional<Address> AddressSpace::place(unsigned region, size_t size, bool is_mapped) {
  const std::unique_lock lock(mutex_);
  const Address limit = start_ + (region + 1) * region_size - margin;
  Address address = start_ + region * region_size + margin;
  for (auto next = taken_.lower_bound(address); next != taken_.end() && next->first < address + size; ++next) {
    address = next->first + next->second;
  }
  if (address + size > limit) return std::nullopt;
  taken_.emplace(address, size);
  if (is_mapped) mapped_.emplace(address, size);
  return address;
}

std::optional<Address> AddressSpace::map_device(unsigned device, size_t size) {
  if (size == 0 || size > region_size) return std::nullopt;
  size = ptx::align_up(size, page_size);
  const auto address = place(region_of_device(device), size);
  if (!address) return std::nullopt;
  if (!range_.map(*address + span_, size)) {
    warn_of_host_memory();
    unmap(*address);
    return std::nullopt;
  }
  // Huge pages make kernels much faster, but a vast allocation is usually touched only here and there.
  constexpr size_t vast = size_t{4} << 30;
  if (size < vast) madvise(pointer(*address + span_), size, MADV_HUGEPAGE);
  return address;
}

std::optional<Address> AddressSpace::map_host_visible(size_t size) {
  if (size == 0 || size > region_size) return std::nullopt;
  size = ptx::align_up(size, page_size);
  const auto address = place(host_region, size);
  if (!address) return std::nullopt;
  const FileDescriptor file(memfd_create("drywarp-host-visible", MFD_CLOEXEC));
  if (file && ftruncate(file.get(), off_t(size)) == 0 && range_.map(*address, size, file.get()) &&
      range_.map(*address + span_, size, file.get()))
    return address;
  warn_of_host_memory();
  unmap(*address);
  return std::nullopt;
}

std::optional<Address> AddressSpace::reserve(unsigned device, size_t size, size_t alignment) {
  if (size > region_size || alignment > region_size) return std::nullopt;
  const auto first = place(region_of_device(device), alignment + size + page_size, false);
  return first ? std::optional(ptx::align_up(*first + page_size, alignment)) : std::nullopt;
}

void AddressSpace::unmap(Address address) {
  detach(address);
  const std::unique_lock lock(mutex_);
  if (covers(taken_, address, 1)) taken_.erase(std::prev(taken_.upper_bound(address)));
}

bool AddressSpace::attach(Address address, size_t size, int file, bool is_shared_with_processes) {
  if (!range_.map(address + span_, size, file)) return false;
  const std::unique_lock lock(mutex_);
  mapped_.emplace(address, size);
  if (is_shared_with_processes) shared_files_.try_emplace(address);
  return true;
}

bool AddressSpace::move_into_file(Address address) {
  const std::unique_lock lock(mutex_);
  if (shared_files_.contains(address)) return true;
  const size_t size = mapped_.at(address);
  FileDescriptor file = shared_file(size);
  // What was never written still costs nothing.
  constexpr size_t piece = 64 << 10;
  for (size_t offset = 0; offset < size; offset += piece) {
    const auto* bytes = static_cast<const char*>(pointer(address + span_ + offset));
    const bool is_zero = bytes[0] == 0 && std::memcmp(bytes, bytes + 1, piece - 1) == 0;
    if (!is_zero && pwrite(file.get(), bytes, piece, off_t(offset)) != piece) return false;
  }
  if (!range_.map(address + span_, size, file.get())) return false;
  shared_files_.emplace(address, std::move(file));
  return true;
}

int AddressSpace::file_behind(Address address) const {
  const std::shared_lock lock(mutex_);
  const auto entry = shared_files_.find(address);
  return entry != shared_files_.end() ? entry->second.get() : -1;
}

void AddressSpace::set_writable(Address address, size_t size, bool is_writable) const {
  mprotect(pointer(address + span_), size, is_writable ? PROT_READ | PROT_WRITE : PROT_READ);
}

void AddressSpace::detach(Address address) {
  const std::unique_lock lock(mutex_);
  const auto range = mapped_.find(address);
  if (range == mapped_.end()) return;
  range_.unmap(address + span_, range->second);
  if (!device_of(address)) range_.unmap(address, range->second);
  mapped_.erase(range);
  shared_files_.erase(address);
  grants_.erase(address);
}

void AddressSpace::discard(Address address, size_t size) const {
  madvise(pointer(address + span_), size, device_of(address) ? MADV_DONTNEED : MADV_REMOVE);
}

void AddressSpace::register_host(std::span<std::byte> memory) {
  const std::unique_lock lock(mutex_);
  registered_[reinterpret_cast<Address>(memory.data())] = memory.size();
}

void AddressSpace::unregister_host(const std::byte* start) {
  const std::unique_lock lock(mutex_);
  registered_.erase(reinterpret_cast<Address>(start));
}

void AddressSpace::grant(Address address, size_t size, Grant grant) {
  if (devices_ == 1 && device_of(address) && !grant.is_read_only()) return revoke(address);
  const std::unique_lock lock(mutex_);
  grants_[address] = {size, grant};
  has_grants_ = true;
}

void AddressSpace::revoke(Address address) {
  if (!has_grants_) return;
  const std::unique_lock lock(mutex_);
  grants_.erase(address);
}

bool AddressSpace::is_shared_with_processes() const {
  const std::shared_lock lock(mutex_);
  if (!shared_files_.empty()) return true;
  std::ifstream maps(registered_.empty() ? "" : "/proc/self/maps");
  Address first = 0, end = 0;
  char dash = 0;
  for (std::string permissions, rest; std::getline(maps >> std::hex >> first >> dash >> end >> permissions, rest);) {
    const auto next = registered_.lower_bound(end);
    if (permissions.ends_with('s') && next != registered_.begin() &&
        std::prev(next)->first + std::prev(next)->second > first)
      return true;
  }
  return false;
}

std::byte* AddressSpace::backing(Address address, size_t size) const {
  const std::shared_lock lock(mutex_);
  size = std::max<size_t>(size, 1);
  if (covers(mapped_, address, size)) return static_cast<std::byte*>(pointer(address + span_));
  return covers(registered_, address, size) ? static_cast<std::byte*>(pointer(address)) : nullptr;
}

void* AddressSpace::host_address(Address address) const {
  return pointer(address - start_ < span_ ? address + span_ : address);
}

std::optional<unsigned> AddressSpace::device_of(Address address) const {
  const size_t region = (address - start_) / region_size;
  if (region > devices_ || region == host_region) return std::nullopt;
  return region == 0 ? 0 : unsigned(region - 1);
}

std::optional<Address> AddressSpace::backed_by(const void* host) const {
  const Address address = reinterpret_cast<Address>(host) - span_;
  return address - start_ < span_ ? std::optional(address) : std::nullopt;
}

void AddressSpace::open_window(isa::Grid& grid, unsigned device) const {
  const unsigned own = region_of_device(device);
  const bool next_to_host = device < 2;
  grid.window_start = start_ + (next_to_host ? std::min(own, host_region) : own) * region_size + margin / 2;
  grid.window_size = (next_to_host ? 2 : 1) * region_size - margin;
  grid.backing_offset = span_;
}

std::byte* AddressSpace::find(Address address, size_t size, Reach reach, bool writes) const {
  const auto home = device_of(address);
  bool is_allowed = !home || home == reach.device || (reach.peers >> *home & 1) != 0;
  if (has_grants_ && (writes || home != reach.device)) {
    const std::shared_lock lock(mutex_);
    if (const auto next = grants_.upper_bound(address); next != grants_.begin()) {
      const auto& [length, grant] = std::prev(next)->second;
      if (address - std::prev(next)->first < length && (home != reach.device || grant.is_read_only()))
        is_allowed = ((writes ? grant.writers : grant.readers) >> reach.device & 1) != 0;
    }
  }
  if (!is_allowed) return nullptr;
  return address - start_ < span_ ? static_cast<std::byte*>(pointer(address + span_)) : backing(address, size);
}

}  // namespace drywarp::machine
