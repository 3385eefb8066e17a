// The memory behind malloc, new and free in kernels.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// All members may be called from any thread.
class DeviceHeap {
 public:
  static constexpr size_t least_alignment = 16;

  DeviceHeap(Memory& memory, unsigned device) : memory_(memory), device_(device) {}

  // 0 when the heap is full. The first call gives the heap its capacity.
  Address allocate(size_t size, size_t alignment, size_t capacity);
  // False if `allocate` did not return the address, or it has been released.
  bool release(Address address);
  // A copy of constant text that kernels can read.
  Address intern(const char* text);

  bool in_use() const;
  void reset();

 private:
  Buffer make_buffer(size_t size, Owner owner);
  Allocation block(Address address, size_t size) const;

  Memory& memory_;
  unsigned device_;
  mutable std::mutex mutex_;
  Buffer storage_;
  FreeRanges free_;
  size_t available_ = 0;
  std::unordered_map<Address, size_t> sizes_;  // as asked for
  std::deque<Allocation> resting_;             // freed blocks, where the observer wants gaps
  std::map<std::string_view, Buffer> texts_;
};

}  // namespace drywarp::runtime
