// The allocations of graphs on one device. Each has a fixed address, and is in use from a launch until it is freed.
#pragma once

#include <driver_types.h>

#include <map>
#include <memory>
#include <mutex>

#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// A card gives pools and graphs their memory in such pieces.
constexpr size_t pool_chunk = 32 << 20;

// A sum of bytes and its high-water mark.
struct Gauge {
  uint64_t current = 0;
  uint64_t high = 0;

  void add(uint64_t bytes) { high = std::max(high, current += bytes); }
};

struct GraphBuffer : Buffer {
  using Buffer::Buffer;

  bool is_freed_by_own_graph = false;  // and so by no other
};

// Only what is in use counts against the card's capacity, since a card lets allocations share memory. All members may
// be called from any thread.
class GraphMemory {
 public:
  GraphMemory(Memory& memory, unsigned device) : memory_(memory), device_(device) {}

  std::shared_ptr<GraphBuffer> reserve(size_t size);
  // Fails unless a graph's allocation starts there.
  std::shared_ptr<GraphBuffer> find(Address address) const;
  void begin_use(const std::shared_ptr<const Buffer>& buffer);
  // The caller keeps the result until the work that uses it is done. Null if the address is not in use.
  std::shared_ptr<const Buffer> end_use(Address address);
  // For any address within an allocation.
  bool in_use(Address address) const;

  uint64_t attribute(cudaGraphMemAttributeType which) const;
  void reset_high_water_mark(cudaGraphMemAttributeType which);
  void trim();
  void reset();

 private:
  void set_used(uint64_t bytes);

  Memory& memory_;
  unsigned device_;
  mutable std::mutex mutex_;
  std::map<Address, std::weak_ptr<GraphBuffer>> known_;
  std::map<Address, std::shared_ptr<const Buffer>> in_use_;
  Gauge used_;
  Gauge reserved_;  // what a card would have to keep: the most in use at once since the last trim
};

}  // namespace drywarp::runtime
