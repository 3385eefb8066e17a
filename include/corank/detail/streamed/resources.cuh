// Owners of memory, streams, events and threads, and ranges that know where they lie.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <future>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "../call.cuh"

namespace corank::detail {

// Makes a device the calling thread's current one for a while.
class device_scope {
 public:
  device_scope(const call& call, int device) : previous_(call.device()), changed_(device != previous_) {
    if (changed_) call.check(cudaSetDevice(device), "choosing a device");
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (changed_) cudaSetDevice(previous_);
  }

 private:
  int previous_;
  bool changed_;
};

template <auto Release>
struct released_by {
  template <class T>
  void operator()(T* handle) const {
    Release(handle);
  }
};

// A call that fails must not return while copies still touch the caller's memory.
inline void drain_and_destroy(cudaStream_t stream) {
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
}

// Suits every item, and is what CUDA's own allocations have.
inline constexpr std::size_t buffer_alignment = 256;

inline void free_pageable(std::byte* memory) { ::operator delete(memory, std::align_val_t{buffer_alignment}); }

using device_memory = std::unique_ptr<std::byte, released_by<cudaFree>>;
using pinned_memory = std::unique_ptr<std::byte, released_by<cudaFreeHost>>;
using pageable_memory = std::unique_ptr<std::byte, released_by<free_pageable>>;
using owned_stream = std::unique_ptr<std::remove_pointer_t<cudaStream_t>, released_by<drain_and_destroy>>;
using owned_event = std::unique_ptr<std::remove_pointer_t<cudaEvent_t>, released_by<cudaEventDestroy>>;

inline std::string allocating(std::size_t bytes, const std::string& where) {
  return "allocating " + std::to_string(bytes) + " bytes " + where;
}

inline device_memory allocate_on_device(const call& call, int device, std::size_t bytes) {
  const device_scope scope(call, device);
  void* memory = nullptr;
  call.check(cudaMalloc(&memory, bytes), allocating(bytes, "on device " + std::to_string(device)).c_str());
  return device_memory(static_cast<std::byte*>(memory));
}

inline pinned_memory allocate_pinned(const call& call, std::size_t bytes) {
  void* memory = nullptr;
  call.check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
             allocating(bytes, "of pinned memory").c_str());
  return pinned_memory(static_cast<std::byte*>(memory));
}

inline pageable_memory allocate_pageable(const call& call, std::size_t bytes) {
  void* const memory = ::operator new(bytes, std::align_val_t{buffer_alignment}, std::nothrow);
  if (memory == nullptr) call.reject(allocating(bytes, "of host memory failed"), cudaErrorMemoryAllocation);
  return pageable_memory(static_cast<std::byte*>(memory));
}

inline owned_stream create_stream(const call& call, int device) {
  const device_scope scope(call, device);
  cudaStream_t stream = nullptr;
  call.check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return owned_stream(stream);
}

inline owned_event create_event(const call& call) {
  cudaEvent_t event = nullptr;
  call.check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return owned_event(event);
}

// Runs task(0) ... task(count - 1) on a thread each. All have ended before it returns, or throws what one threw.
inline void in_parallel(int count, const std::function<void(int)>& task) {
  std::vector<std::future<void>> others;
  for (int index = 1; index < count; ++index) others.push_back(std::async(std::launch::async, task, index));
  if (count > 0) task(0);
  for (std::future<void>& other : others) other.get();
}

// Bytes in the host's memory or in a device's. If they are keys with values, the region knows where those lie too.
struct region {
  static constexpr int pageable = -1;  // Also mapped files and managed memory: whatever the host must copy.
  static constexpr int pinned = -2;

  struct attached_values {
    std::byte* first;
    int home;
    std::size_t key_bytes;
    std::size_t value_bytes;
  };

  bool on_device() const { return home >= 0; }
  region values() const { return {attached.first, of_values(bytes), attached.home}; }
  std::size_t all_bytes() const { return bytes + of_values(bytes); }

  region part(std::size_t offset, std::size_t length) const {
    region result{first + offset, length, home, attached};
    result.attached.first += of_values(offset);
    return result;
  }

  std::size_t of_values(std::size_t of_keys) const { return of_keys / attached.key_bytes * attached.value_bytes; }

  std::byte* first;
  std::size_t bytes;
  int home;  // A device, or one of the two above.
  attached_values attached{nullptr, pageable, 1, 0};
};

// The sizes of an item, or of a key and its value.
struct item_layout {
  std::size_t pair_bytes() const { return item_bytes + value_bytes; }
  std::size_t alignment() const { return max(item_alignment, value_alignment); }

  // `count` keys and their values in one piece of memory. Whichever are more strictly aligned come first.
  region packed(std::byte* memory, count_t count, int home) const {
    const bool values_first = value_alignment > item_alignment;
    return {memory + (values_first ? count * value_bytes : 0),
            count * item_bytes,
            home,
            {memory + (values_first ? 0 : count * item_bytes), home, item_bytes, value_bytes}};
  }

  std::size_t item_bytes;
  std::size_t item_alignment;
  std::size_t value_bytes = 0;
  std::size_t value_alignment = 1;
};

// Of the keys alone.
inline std::size_t total_bytes(const std::vector<region>& regions) {
  std::size_t bytes = 0;
  for (const region& one : regions) bytes += one.bytes;
  return bytes;
}

inline int home_of(const call& call, const std::byte* address) {
  cudaPointerAttributes attributes{};
  call.check(cudaPointerGetAttributes(&attributes, address), "finding a device");
  if (attributes.type == cudaMemoryTypeDevice) return attributes.device;
  return attributes.type == cudaMemoryTypeHost ? region::pinned : region::pageable;
}

inline void await_device(const call& call, int device) {
  const device_scope scope(call, device);
  call.check(cudaDeviceSynchronize(), "waiting for earlier work");
}

// Finds where the caller's bytes lie. If that is on a device, waits for the work that may still be writing them.
inline region locate(const call& call, const void* memory, std::size_t bytes) {
  auto* const first = static_cast<std::byte*>(const_cast<void*>(memory));
  if (bytes == 0) return {first, 0, region::pageable};
  const region found{first, bytes, home_of(call, first)};
  const region last{first + (bytes - 1), 1, home_of(call, first + (bytes - 1))};
  if (found.home != last.home) {
    if (found.on_device() || last.on_device()) call.reject("a range lies only partly in a device's memory");
    return {first, bytes, region::pageable};
  }
  if (found.on_device()) await_device(call, found.home);
  return found;
}

// Copies between the host and a device, which need not be the current one, and waits for that.
inline void copy_now(const call& call, int device, std::byte* to, const std::byte* from, std::size_t bytes) {
  const device_scope scope(call, device);
  call.check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copying");
  call.check(cudaStreamSynchronize(cudaStreamPerThread), "copying");
}

}  // namespace corank::detail
