// Every allocation that the runtime knows, on all devices and on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "machine/memory/address_space.h"
#include "runtime/memory/free_ranges.h"

namespace drywarp::runtime {

class Task;

using machine::Address;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }

enum class MemoryKind : uint8_t { device, managed, pinned, registered };

// Who gives an allocation back. The last two are the memory of other processes, by a handle or through a pool.
enum class Owner : uint8_t { program, module, pool, graph, heap, runtime, mapping, import, pool_import };

struct Allocation {
  Address address = 0;
  size_t size = 0;
  MemoryKind kind = MemoryKind::device;
  Owner owner = Owner::program;
  unsigned device = 0;                     // that holds it, or that was current when it was made
  unsigned flags = 0;                      // as the program gave them
  uint32_t context = 0;                    // the id of the one in which the program made it, if any
  uint64_t serial = 0;                     // unique in the process
  bool has_synchronous_transfers = false;  // CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
  bool is_array = false;                   // the texels of one

  bool holds(Address start, size_t length) const {
    return start >= address && start - address <= size && length <= size - (start - address);
  }
  bool is_freed_plainly() const { return owner == Owner::program || owner == Owner::pool_import; }
  bool on_host() const { return kind == MemoryKind::pinned || kind == MemoryKind::registered; }
};

// Small allocations share pages and large ones get their own, in a card's layout. All members may be called from any
// thread, and none waits for a device. Where the observer wants gaps, each has one on either side, and the addresses of
// a released one rest for long before they are used again.
class Memory {
 public:
  static constexpr size_t granule = 512;

  Memory(machine::AddressSpace& space, unsigned devices, uint64_t device_capacity);

  // Chooses the request's address. Fails with cudaErrorMemoryAllocation.
  Address allocate(Allocation request, size_t alignment = granule);
  void register_host(const Allocation& range);
  // Chooses addresses for Owner::mapping, which have no memory yet. See VirtualMemory.
  Address reserve(Allocation request, size_t alignment);
  // Maps a file of whole pages, in whose first the allocation starts.
  Address attach(Allocation request, int file, size_t file_size, size_t offset);
  // Undoes any of the four. False if no allocation starts there.
  bool release(Address address, Task* task = nullptr);
  // Under a Controller, released memory stays as it is until this or the next allocation.
  void give_back_retained();
  // What the program itself allocated or registered while `device` was current; in one context, if that is given.
  void release_program_memory(unsigned device, std::optional<uint32_t> context = std::nullopt);
  // For memory that has no address of its own. Fails with cudaErrorMemoryAllocation.
  void charge(unsigned device, size_t size);
  void refund(unsigned device, size_t size);

  void set_synchronous_transfers(Address start, bool is_on);
  // Whether some device may write there. Mappings and registrations can be read-only.
  bool is_writable(Address address, size_t size) const;

  // The allocation that contains an address.
  std::optional<Allocation> find(Address address) const;
  uint64_t available(unsigned device) const;
  machine::AddressSpace& space() const { return space_; }

 private:
  // The pages of one device, or those that the host can see.
  struct Arena {
    FreeRanges small{machine::AddressSpace::page_size};
    std::optional<Address> spare_page;  // kept so that a loop of small allocations makes no system calls
    uint64_t mapped = 0;
  };

  // An allocation with its gaps.
  static Allocation footprint_of(Allocation allocation);
  Address enter(Allocation allocation);
  Address take(const Allocation& footprint, size_t alignment);
  void retire(const Allocation& allocation);
  void give_back(const Allocation& footprint);
  void put_to_rest(const Allocation& footprint);
  Arena& arena_of(const Allocation& allocation);
  Address map_pages(const Allocation& request, size_t size);
  void unmap_pages(Arena& arena, Address address, size_t size);

  machine::AddressSpace& space_;
  uint64_t device_capacity_;
  mutable std::mutex mutex_;
  std::vector<Arena> device_arenas_;
  std::vector<Arena> graph_arenas_;  // which take no capacity: GraphMemory charges what is in use
  Arena host_arena_;
  std::map<Address, Allocation> allocations_;
  std::deque<Allocation> resting_;  // footprints, the oldest first
  std::vector<Allocation> retained_;
  uint64_t resting_cost_ = 0;
  uint64_t last_serial_ = 0;
};

// Memory that an object of the runtime owns.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Memory& memory, const Allocation& request, size_t alignment = Memory::granule);
  static Buffer zeroed(Memory& memory, const Allocation& request, size_t alignment = Memory::granule);
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  Address address() const { return address_; }
  size_t size() const { return size_; }
  // As the host reaches them.
  std::span<std::byte> bytes() const;

 private:
  Memory* memory_ = nullptr;
  Address address_ = 0;
  size_t size_ = 0;
};

}  // namespace drywarp::runtime
