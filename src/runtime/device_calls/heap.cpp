#include "runtime/device_calls/heap.h"

#include <algorithm>
#include <cstring>

#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

// An H100 hands out units of 80 bytes, and puts 16 bytes of its own before each block.
size_t units_for(size_t size) { return round_up(size + 16, 80); }

// It keeps more for itself where the blocks are small: 8 MiB hold 90,670 single units.
size_t charge_for(size_t size) { return size <= 512 ? units_for(size) * 92 / 80 : units_for(size); }

size_t room_for(size_t size) {
  return units_for(size) + (wants_gaps() ? std::clamp<size_t>(units_for(size), 128, 4096) : 0);
}

}  // namespace

void DeviceHeap::provide(size_t capacity) {
  const std::scoped_lock lock(mutex_);
  if (storage_.address() != 0) return;
  // With gaps, there is room for them after even the smallest blocks, as far as the device has it.
  const size_t spare = wants_gaps() ? std::min<size_t>(2 * capacity, memory_.available(device_) / 4) : 0;
  storage_ = make_buffer(capacity + spare, Owner::heap);
  free_.add(storage_.address(), storage_.size());
  available_ = capacity;
}

Address DeviceHeap::allocate(size_t size, size_t alignment, const machine::ExternalCall& caller) {
  const std::scoped_lock lock(mutex_);
  if (size > available_ || charge_for(size) > available_) return 0;
  std::optional<Address> address;
  while (!(address = free_.take(room_for(size), std::max(alignment, least_alignment)))) {
    if (resting_.empty()) return 0;
    free_.add(resting_.front().address, room_for(resting_.front().size));
    resting_.pop_front();
  }
  available_ -= charge_for(size);
  sizes_.emplace(*address, size);
  if (Observer* observer = Observer::get()) observer->heap_block_allocated(block(*address, size), caller);
  return *address;
}

bool DeviceHeap::release(Address address, const machine::ExternalCall& caller) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sizes_.extract(address);
  if (!entry) return false;
  available_ += charge_for(entry.mapped());
  if (Observer* observer = Observer::get()) observer->heap_block_released(block(address, entry.mapped()), caller);
  if (wants_gaps()) {
    resting_.push_back(block(address, entry.mapped()));
  } else {
    free_.add(address, room_for(entry.mapped()));
  }
  return true;
}

Allocation DeviceHeap::block(Address address, size_t size) const {
  return {.address = address, .size = size, .owner = Owner::heap, .device = device_};
}

Address DeviceHeap::intern(const char* text) {
  const std::scoped_lock lock(mutex_);
  Buffer& copy = texts_[text];
  if (copy.address() == 0) {
    copy = make_buffer(std::strlen(text) + 1, Owner::runtime);
    std::memcpy(copy.bytes().data(), text, copy.size());
  }
  return copy.address();
}

void DeviceHeap::reset() {
  const std::scoped_lock lock(mutex_);
  storage_ = {};
  free_ = FreeRanges();
  sizes_.clear();
  resting_.clear();
  texts_.clear();
}

Buffer DeviceHeap::make_buffer(size_t size, Owner owner) {
  return {memory_, {.size = size, .owner = owner, .device = device_}};
}

}  // namespace drywarp::runtime
