// A device's limits, and the memory that a card sets aside for a context and its stacks.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "runtime/device/description.h"
#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// All members may be called from any thread, and fail as a card does.
class DeviceLimits {
 public:
  DeviceLimits(const DeviceDescription& card, Memory& memory, unsigned device);

  size_t get(cudaLimit which) const;
  void set(cudaLimit which, size_t value);
  // A launch raises the limit to what its kernel is known to need, and it stays there.
  void grow_stack(size_t size);
  // The size of the heap or of printf's buffer is fixed once a kernel that uses it has been launched.
  void freeze(cudaLimit which) { is_frozen_[which] = true; }
  void reset();

  // What each context takes of the card's memory, with the default stacks.
  size_t context_size() const;

 private:
  static constexpr size_t count = cudaLimitPersistingL2CacheSize + 1;

  size_t stacks_size(size_t for_each_thread) const;
  void resize_stacks(size_t for_each_thread);

  const DeviceDescription& card_;
  Memory& memory_;
  unsigned device_;
  std::array<std::atomic<size_t>, count> values_{};
  std::array<std::atomic<bool>, count> is_frozen_{};
  std::mutex stacks_mutex_;
  size_t charged_ = 0;
};

}  // namespace drywarp::runtime
