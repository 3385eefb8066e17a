#include "runtime/device_heap.h"

#include <algorithm>
#include <cstring>

#include "runtime/status.h"

namespace drywarp::runtime {

Address DeviceHeap::allocate(size_t size, size_t alignment, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  if (storage_.address() == 0) {
    try {
      storage_ = make_buffer(capacity);
    } catch (const CudaError&) {
      return 0;
    }
    free_.add(storage_.address(), capacity);
  }
  if (size > storage_.size()) return 0;
  size = round_up(std::max<size_t>(size, 1), least_alignment);
  const auto address = free_.take(size, std::max(alignment, least_alignment));
  if (address) sizes_.emplace(*address, size);
  return address.value_or(0);
}

bool DeviceHeap::release(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sizes_.extract(address);
  if (entry) free_.add(address, entry.mapped());
  return !entry.empty();
}

Address DeviceHeap::intern(const char* text) {
  const std::scoped_lock lock(mutex_);
  Buffer& copy = texts_[text];
  if (copy.address() == 0) {
    copy = make_buffer(std::strlen(text) + 1);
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
  texts_.clear();
}

Buffer DeviceHeap::make_buffer(size_t size) {
  return {memory_, {.size = size, .owner = Owner::heap, .device = device_}};
}

}  // namespace drywarp::runtime
