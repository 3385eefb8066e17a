#include "machine/memory/address_range.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <map>
#include <mutex>
#include <utility>

#include "support/error.h"

namespace drywarp::machine {
namespace {

constexpr int untouched_pages = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

// Between the start of Linux's bottom-up layout, at 0x2aaa..., and position-independent executables, at 0x5555...
struct UnusedAddresses {
  static constexpr uintptr_t end = 0x5400'0000'0000;
  std::mutex mutex;
  uintptr_t next = 0x3000'0000'0000;
  std::multimap<size_t, uintptr_t> returned;  // by size
} unused_addresses;

bool are_addresses_limited() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

AddressRange::AddressRange(size_t size) : size_(size), is_reserved_(!are_addresses_limited()) {
  if (is_reserved_) {
    void* const reserved = mmap(nullptr, size, PROT_NONE, untouched_pages, -1, 0);
    if (reserved != MAP_FAILED) start_ = reinterpret_cast<uintptr_t>(reserved);
  } else {
    auto& [mutex, next, returned] = unused_addresses;
    const std::scoped_lock lock(mutex);
    if (const auto known = returned.extract(size)) {
      start_ = known.mapped();
    } else if (size <= UnusedAddresses::end - next) {
      start_ = std::exchange(next, next + size);
    }
  }
  if (start_ == 0)
    throw Error(fmt::format("the process has no {} GiB of addresses left for the GPU's memory", size >> 30));
}

AddressRange::~AddressRange() {
  munmap(reinterpret_cast<void*>(start_), size_);
  if (is_reserved_) return;
  const std::scoped_lock lock(unused_addresses.mutex);
  unused_addresses.returned.emplace(size_, start_);
}

bool AddressRange::map(uintptr_t address, size_t size, int file) const {
  const int flags = (file < 0 ? untouched_pages : MAP_SHARED) | (is_reserved_ ? MAP_FIXED : MAP_FIXED_NOREPLACE);
  void* const wanted = reinterpret_cast<void*>(address);
  return mmap(wanted, size, PROT_READ | PROT_WRITE, flags, file, 0) == wanted;
}

void AddressRange::unmap(uintptr_t address, size_t size) const {
  void* const pages = reinterpret_cast<void*>(address);
  if (!is_reserved_ || mmap(pages, size, PROT_NONE, untouched_pages | MAP_FIXED, -1, 0) == MAP_FAILED)
    munmap(pages, size);
}

}  // namespace drywarp::machine
