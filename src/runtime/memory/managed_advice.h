// What the program has said about where its managed memory should be. Nothing migrates, so it is only remembered.
#pragma once

#include <driver_types.h>

#include <functional>
#include <map>
#include <mutex>

#include "runtime/memory/memory.h"

namespace drywarp::runtime {

// Locations are device ordinals, cudaCpuDeviceId or cudaInvalidDeviceId.
struct Advice {
  bool read_mostly = false;
  int preferred_location = cudaInvalidDeviceId;
  int last_prefetch_location = cudaInvalidDeviceId;
  uint32_t accessed_by = 0;  // the host is bit 0, and device n is bit n + 1
};

// It works in whole pages of the host, as a card does. All members may be called from any thread.
class ManagedAdvice {
 public:
  void change(Address start, size_t size, const std::function<void(Advice&)>& edit);
  // What holds for every page of the range.
  Advice common_to(Address start, size_t size);

 private:
  using Runs = std::map<Address, Advice>;  // each holds up to the next

  Runs::iterator split_at(Address address);

  std::mutex mutex_;
  Runs runs_{{0, {}}};
};

}  // namespace drywarp::runtime
