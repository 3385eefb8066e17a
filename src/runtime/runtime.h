// The process's virtual GPU: its devices, and the objects that the program has created.
#pragma once

#include <deque>
#include <memory>

#include "runtime/device/device.h"
#include "runtime/graphs/executable_graph.h"
#include "runtime/handles.h"
#include "runtime/memory/image_object.h"
#include "runtime/memory/managed_advice.h"
#include "runtime/memory/pool.h"
#include "runtime/memory/virtual_memory.h"
#include "runtime/platform.h"
#include "runtime/streams/event.h"
#include "runtime/streams/stream.h"

namespace drywarp::runtime {

// Made by the first call that needs a device and never destroyed, because programs call CUDA from their destructors.
// All members may be called from any thread.
class Runtime {
 public:
  // Fails as a card does where no device is visible, and in a child that was forked after the first call.
  static Runtime& get();
  static bool has_started();

  const Settings& settings() const { return platform_.settings; }
  const CudaEnvironment& environment() const { return platform_.environment; }
  IssueOrder& issue_order() { return platform_.issue_order; }
  Memory& memory() { return platform_.memory; }
  VirtualMemory& virtual_memory() { return virtual_memory_; }
  int device_count() const { return int(devices_.size()); }
  Device& device(int ordinal);

  // The calling thread's.
  Device& current_device();
  void set_current_device(int ordinal);
  std::shared_ptr<Stream> per_thread_stream();

  // As cudaFree: waits for the work that may use the memory, unless that is a pool's.
  void free(Address address);
  void free_in_order(Address address, Stream& stream);
  // For pinned and registered memory, which every device can reach.
  void free_host(Address address, MemoryKind kind);

  void reset(Device& device);

  ManagedAdvice managed_advice;
  HandleTable<Stream, cudaErrorInvalidResourceHandle> streams;
  HandleTable<Event, cudaErrorInvalidResourceHandle> events;
  HandleTable<Array, cudaErrorInvalidResourceHandle> arrays;
  HandleTable<MipmappedArray, cudaErrorInvalidResourceHandle> mipmapped_arrays;
  ImageObjects images;
  HandleTable<MemoryPool> pools;
  HandleTable<Graph> graphs;
  HandleTable<ExecutableGraph> executable_graphs;

 private:
  Runtime(const Settings& settings, const CudaEnvironment& environment, std::vector<DeviceDescription> cards);

  Allocation allocation_at(Address address);
  void release_to_pool(const Allocation& allocation, Stream* stream);
  void wait_for_users_of(const Allocation& allocation);

  Platform platform_;
  VirtualMemory virtual_memory_{platform_.memory};
  std::deque<Device> devices_;
};

}  // namespace drywarp::runtime
