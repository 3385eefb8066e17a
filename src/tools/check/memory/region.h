// An allocation or a variable, with its shadow memory.
#pragma once

#include <map>
#include <shared_mutex>
#include <unordered_map>

#include "check/host/host_trace.h"
#include "check/races/clock.h"
#include "check/races/more_readers.h"
#include "ptx/ir/module.h"
#include "runtime/memory/memory.h"

namespace drywarp::check {

// Zeroed bytes, of which large ones cost memory only where they are touched.
class ZeroedMemory {
 public:
  ZeroedMemory() = default;
  explicit ZeroedMemory(size_t size);
  ZeroedMemory(ZeroedMemory&& other) noexcept { *this = std::move(other); }
  ZeroedMemory& operator=(ZeroedMemory&& other) noexcept;
  ~ZeroedMemory();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// What strong writes have released through the words of one region, or of one cluster.
class Releases {
 public:
  bool empty() const { return entries_.empty(); }
  // What is older than `watermark` is dropped: whoever acquires `clock` knows it anyway.
  void publish(uint64_t address, const Clock& clock, Record now, Record watermark);
  void acquire(uint64_t address, Clock& into) const;
  void clear() { *this = {}; }

 private:
  struct Entry {
    Clock clock;
    Record latest = 0;
  };

  std::unordered_map<uint64_t, Entry> entries_;
  Clock everywhere_;  // what was folded together to bound the table
};

// A place on the host, or else in a kernel.
struct Author {
  HostTrace trace;
  std::optional<Place> in_kernel;
  std::string kernel;

  Place place(std::string role) const;
  uint64_t key() const;
};

struct RegionInfo {
  enum class Type : uint8_t { device, heap, managed, pinned, registered, constant, shared, reserved_shared };

  Type type = Type::device;
  runtime::Owner owner = runtime::Owner::program;
  unsigned device = 0;
  uint64_t start = 0;  // a global address, or one within the block's shared memory
  uint64_t size = 0;
  std::string variable;  // demangled; empty for an allocation
  bool is_dynamic = false;
  bool is_read_only = false;
  bool is_array = false;
  Author allocated_by;
  std::optional<Author> freed_by;

  bool is_shared() const { return type >= Type::shared; }
  // Whether the host's own accesses can be caught.
  bool is_host_visible() const {
    return type == Type::managed || type == Type::pinned || (type == Type::registered && !is_read_only);
  }
  // Where the runtime or another process writes unseen, all bytes count as written.
  bool starts_unwritten() const;

  // "global memory", "shared memory `tile`"; given an element's offset and size, "shared memory `tile[17]`".
  std::string name() const;
  std::string name(uint64_t offset, uint64_t element_size) const;
  // Adds the place of an allocation, if the host or a kernel made it. `offset` is that of the access.
  void add_places(Finding& finding, std::optional<uint64_t> offset = std::nullopt) const;
};

class Region : public RegionInfo, public std::enable_shared_from_this<Region> {
 public:
  // One that is freed already has no shadow.
  explicit Region(RegionInfo info);

  // For shared memory, which the next block finds unused.
  void clear();

  bool counts_as_written() const { return !starts_unwritten() || was_written_unseen.load(std::memory_order_relaxed); }

  // By word. The latest plain write; a read or a strong write; and, where the first is crowded, another of those.
  Record* writes = nullptr;
  Record* reads = nullptr;
  Record* second_reads = nullptr;  // in global memory only for another activity than the first's
  // A bit for each byte that is written, and above those a bit for each that holds a copy of an unwritten one.
  uint8_t* states = nullptr;
  uint32_t* origins = nullptr;  // in shared memory: the Taint that was stored to a word, without its bytes

  std::atomic<bool> is_live = true;
  std::atomic<bool> has_been_opened = false;  // a freed region, to the host
  std::atomic<bool> has_second_reads = false;
  std::atomic<bool> has_pools = false;
  std::atomic<bool> was_written_unseen = false;  // perhaps, by a launch that is not checked
  std::atomic<uint32_t> widest_store = 0;        // by a kernel's thread, in bytes
  std::mutex strong_access;                      // makes an atomic and its bookkeeping one step
  std::mutex releases_mutex;
  Releases releases;
  Releases finished_reads;  // see Ordering::WarpOrder
  MoreReaders more_readers;
  std::atomic<Record> latest_writer = 0;  // no lower than the first record of the latest launch that has stored here

 private:
  static constexpr size_t cache_line = 64;

  // Vector code is quicker on whole lines. Small allocations may be many, and do without.
  bool has_aligned_planes() const { return is_shared() || size >= 4096; }
  // In words. Large planes are staggered, or a word's records would all compete for one set of the cache.
  uint64_t plane_length() const {
    return ptx::align_up((size + 3) / 4, has_aligned_planes() ? cache_line / sizeof(Record) : 1) +
           (size >= 1 << 16 ? 72 : 0);
  }

  ZeroedMemory shadow_;
};

// All members may be called from any thread.
class RegionMap {
 public:
  using Pointer = std::shared_ptr<Region>;

  void add(RegionInfo info);
  // Frees the regions that start in a range, and returns them. Each stays as a freed region until its addresses are
  // reused.
  std::vector<Pointer> release(uint64_t start, uint64_t size, const std::optional<Author>& by);

  // The live or freed region that holds an address.
  Pointer find(uint64_t address) const;
  // Or else the one that the address has most likely strayed from.
  Pointer find_nearest(uint64_t address) const;
  std::vector<Pointer> live_regions() const;
  bool has_host_visible() const { return host_visible_ != 0; }
  // Any byte of any region that exists now may be written unseen.
  void trust_all();

 private:
  mutable std::shared_mutex mutex_;
  std::map<uint64_t, Pointer> regions_;
  std::atomic<size_t> host_visible_ = 0;
  std::optional<std::vector<std::weak_ptr<Region>>> untrusted_;  // from the first `trust_all` on
};

// "_ZZ6kernelPfE4tile" gives "tile".
std::string variable_name(std::string_view symbol);

}  // namespace drywarp::check
