// The allocations of graphs on one device. Each has a fixed address, and is in use from a launch until it is freed.
#pragma once

#include <driver_types.h>

#include <map>
#include <memory>
#include <mutex>

#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// A sum of bytes and its high-water mark.
struct Gauge {
  uint64_t current = 0;
  uint64_t high = 0;

  void add(uint64_t bytes) { high = std::max(high, current += bytes); }
};

// All members may be called from any thread.
class GraphMemory {
 public:
  GraphMemory(Memory& memory, unsigned device) : memory_(memory), device_(device) {}

  std::shared_ptr<const Buffer> reserve(size_t size);
  void begin_use(const std::shared_ptr<const Buffer>& buffer);
  // The caller keeps the result until the work that uses it is done. Null if the address is not in use.
  std::shared_ptr<const Buffer> end_use(Address address);
  bool in_use(Address address) const;

  uint64_t attribute(cudaGraphMemAttributeType which) const;
  void reset_high_water_mark(cudaGraphMemAttributeType which);
  void trim();
  void reset();

 private:
  Memory& memory_;
  unsigned device_;
  mutable std::mutex mutex_;
  std::map<Address, std::shared_ptr<const Buffer>> in_use_;
  Gauge used_;
  Gauge reserved_;  // what a card would have to keep: the most in use at once since the last trim
};

}  // namespace drywarp::runtime
