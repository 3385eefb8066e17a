// Stream-ordered allocation: a block that a stream has freed serves that stream at once, and others when it gets there.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/graphs/graph_memory.h"
#include "runtime/streams/work.h"

namespace drywarp::runtime {

class Stream;

// Owned by a shared_ptr, and kept alive by its allocations. All members may be called from any thread.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  explicit MemoryPool(Device& device, uint64_t max_size = 0)
      : device_(device), max_size_(round_up(max_size, pool_chunk)) {}

  Device& device() const { return device_; }

  Address allocate(size_t size, Stream& stream);
  bool holds(Address address) const;
  // Without a stream, the block is free when all of the device's work so far is done.
  void release(Address address, Stream* stream);

  void trim_to(uint64_t bytes);
  void trim_to_threshold();
  // Frees everything, in use or not.
  void reset();

  // The reuse policies are booleans, and only remembered.
  uint64_t attribute(cudaMemPoolAttr which) const;
  void set_attribute(cudaMemPoolAttr which, uint64_t value);

  cudaMemAccessFlags access(const Device& from) const;
  void set_access(Device& from, cudaMemAccessFlags flags);
  // Gives the devices that may use the pool access to memory that was imported for it.
  void grant(Address address, size_t size) const;

  // With other processes. Set before the program has the pool.
  enum class Sharing : uint8_t { none, exportable, imported };
  Sharing sharing = Sharing::none;
  uint64_t shared_id = 0;
  std::atomic<bool> has_been_exported = false;

 private:
  struct UsedBlock {
    Buffer buffer;
    size_t requested;
    std::shared_ptr<MemoryPool> pool;
  };

  struct FreeBlock {
    Buffer buffer;
    uint64_t stream = 0;
    TaskPtr freed;  // null if nothing has to be waited for
  };

  Address take(size_t size, uint64_t stream);
  void grant(const Buffer& buffer) const;
  Buffer find_or_make(size_t size, uint64_t stream);
  void put_back(Address address, uint64_t stream, TaskPtr freed);
  void release_idle_blocks(uint64_t bytes_to_keep);

  Device& device_;
  uint64_t max_size_;
  mutable std::mutex mutex_;
  std::map<Address, UsedBlock> used_blocks_;
  std::multimap<size_t, FreeBlock> free_blocks_;  // by size
  Gauge used_;
  Gauge reserved_;
  uint64_t release_threshold_ = 0;
  std::array<bool, 3> reuse_policies_{true, true, true};
  machine::DeviceSet accessors_ = 0;
};

// The pools of one device. All members may be called from any thread.
class DevicePools {
 public:
  explicit DevicePools(Device& device) : default_(std::make_shared<MemoryPool>(device)), all_{default_} {}

  const std::shared_ptr<MemoryPool>& default_pool() const { return default_; }
  std::shared_ptr<MemoryPool> current() const;
  void set_current(std::shared_ptr<MemoryPool> pool);
  std::vector<std::shared_ptr<MemoryPool>> all() const;
  // Null where the address is not that of a block in use.
  std::shared_ptr<MemoryPool> holding(Address address) const;
  void add(const std::shared_ptr<MemoryPool>& pool);
  void reset();

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<MemoryPool> default_;
  std::shared_ptr<MemoryPool> current_ = default_;
  std::vector<std::weak_ptr<MemoryPool>> all_;
};

}  // namespace drywarp::runtime
