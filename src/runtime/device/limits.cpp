#include "runtime/device/limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "machine/launch.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

constexpr size_t default_stack_size = 1024;

}  // namespace

DeviceLimits::DeviceLimits(const DeviceDescription& card, Memory& memory, unsigned device)
    : card_(card), memory_(memory), device_(device) {
  reset();
}

size_t DeviceLimits::get(cudaLimit which) const {
  require(size_t(which) < count);
  require(which != cudaLimitDevRuntimeSyncDepth || card_.architecture() < 90, cudaErrorUnsupportedLimit);
  return values_[which];
}

// The bounds and steps are an H100's.
void DeviceLimits::set(cudaLimit which, size_t value) {
  get(which);
  if (is_frozen_[which]) fail(cudaErrorInvalidValue, {"a kernel that uses this limit has been launched"});
  switch (which) {
    case cudaLimitStackSize: require(value <= machine::max_stack_size); return resize_stacks(round_up(value, 16));
    case cudaLimitPrintfFifoSize: value = round_up(std::clamp<size_t>(value, 512 << 10, size_t{2} << 30), 256); break;
    case cudaLimitMallocHeapSize:
      value = std::min<size_t>(round_up(std::clamp<size_t>(value, 4 << 20, SIZE_MAX / 2), 64 << 10), 17'681'179'680);
      break;
    case cudaLimitDevRuntimePendingLaunchCount: value = std::clamp<size_t>(value, 32, 599'186); break;
    case cudaLimitMaxL2FetchGranularity: require(value <= 128); break;
    case cudaLimitPersistingL2CacheSize: {
      const size_t most = card_[cudaDevAttrMaxPersistingL2CacheSize];
      require(value <= most);
      value = std::min(most, round_up(value, std::max(card_[cudaDevAttrL2CacheSize] / 16, 1)));
      break;
    }
    default: break;
  }
  values_[which] = value;
}

void DeviceLimits::grow_stack(size_t size) {
  if (size > values_[cudaLimitStackSize]) set(cudaLimitStackSize, std::min<size_t>(size, machine::max_stack_size));
}

void DeviceLimits::reset() {
  std::ranges::fill(is_frozen_, false);
  resize_stacks(default_stack_size);
  values_[cudaLimitPrintfFifoSize] = size_t(card_[cudaDevAttrMultiProcessorCount]) << 16;
  values_[cudaLimitMallocHeapSize] = 8 << 20;
  values_[cudaLimitDevRuntimeSyncDepth] = 2;
  values_[cudaLimitDevRuntimePendingLaunchCount] = 2048;
  values_[cudaLimitMaxL2FetchGranularity] = 64;
  values_[cudaLimitPersistingL2CacheSize] = size_t(card_[cudaDevAttrMaxPersistingL2CacheSize]) * 3 / 10;
}

// An H100's takes 2 MiB for each multiprocessor besides the stacks, under 1% in all. A device file may describe a card
// with far less memory than any real one, which keeps most of it.
size_t DeviceLimits::context_size() const {
  constexpr size_t page = machine::AddressSpace::page_size;
  const size_t usual = page * card_[cudaDevAttrMultiProcessorCount] + stacks_size(default_stack_size);
  return std::min(usual, card_.memory / 32 / page * page);
}

// Every thread that could be resident has a stack.
size_t DeviceLimits::stacks_size(size_t for_each_thread) const {
  const size_t threads = size_t(card_[cudaDevAttrMultiProcessorCount]) * card_[cudaDevAttrMaxThreadsPerMultiProcessor];
  return round_up(threads * for_each_thread, machine::AddressSpace::page_size);
}

void DeviceLimits::resize_stacks(size_t for_each_thread) {
  const std::scoped_lock lock(stacks_mutex_);
  const size_t usual = stacks_size(default_stack_size);
  const size_t wanted = std::max(context_size() + stacks_size(for_each_thread), usual) - usual;
  if (wanted > charged_ + memory_.available(device_)) {
    fail(cudaErrorMemoryAllocation,
         {fmt::format("a stack of {} bytes for every thread that the card can hold takes {} MiB", for_each_thread,
                      stacks_size(for_each_thread) >> 20)});
  }
  wanted > charged_ ? memory_.charge(device_, wanted - charged_) : memory_.refund(device_, charged_ - wanted);
  charged_ = wanted;
  values_[cudaLimitStackSize] = for_each_thread;
}

}  // namespace drywarp::runtime
