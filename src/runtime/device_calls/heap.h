// The memory behind malloc, new and free in kernels.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "machine/external_call.h"
#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// All members may be called from any thread.
class DeviceHeap {
 public:
  static constexpr size_t least_alignment = 16;

  DeviceHeap(Memory& memory, unsigned device) : memory_(memory), device_(device) {}

  // Before the launch of a kernel that may allocate. Only the first call counts. Fails if the card has no room.
  void provide(size_t capacity);
  // 0 when the heap is full.
  Address allocate(size_t size, size_t alignment, const machine::ExternalCall& caller);
  // False if `allocate` did not return the address, or it has been released.
  bool release(Address address, const machine::ExternalCall& caller);
  // A copy of constant text that kernels can read.
  Address intern(const char* text);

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
