#include "runtime/device_calls/heap.h"

#include <algorithm>
#include <cstring>

#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

size_t charge_for(size_t size) { return round_up(std::max<size_t>(size, 1), DeviceHeap::least_alignment); }
size_t room_for(size_t size) {
  return charge_for(size) + (wants_gaps() ? std::clamp<size_t>(charge_for(size), 128, 4096) : 0);
}

}  // namespace

Address DeviceHeap::allocate(size_t size, size_t alignment, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  if (storage_.address() == 0) {
    // With gaps, there is room for them after even the smallest blocks, as far as the device has it.
    const size_t spare = wants_gaps() ? std::min<size_t>(9 * capacity, memory_.available(device_) / 4) : 0;
    try {
      storage_ = make_buffer(capacity + spare, Owner::heap);
    } catch (const CudaError&) {
      return 0;
    }
    free_.add(storage_.address(), storage_.size());
    available_ = capacity;
  }
  if (size > available_ || charge_for(size) > available_) return 0;
  std::optional<Address> address;
  while (!(address = free_.take(room_for(size), std::max(alignment, least_alignment)))) {
    if (resting_.empty()) return 0;
    free_.add(resting_.front().address, room_for(resting_.front().size));
    resting_.pop_front();
  }
  available_ -= charge_for(size);
  sizes_.emplace(*address, size);
  if (Observer* observer = Observer::get()) observer->heap_block_allocated(block(*address, size));
  return *address;
}

bool DeviceHeap::release(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sizes_.extract(address);
  if (!entry) return false;
  available_ += charge_for(entry.mapped());
  if (Observer* observer = Observer::get()) observer->released(block(address, entry.mapped()));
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

bool DeviceHeap::in_use() const {
  const std::scoped_lock lock(mutex_);
  return storage_.address() != 0;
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
