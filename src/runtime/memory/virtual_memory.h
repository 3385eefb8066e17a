// Addresses and memory that the program obtains apart, and maps onto each other.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/memory/memory.h"
#include "support/file.h"

namespace drywarp::runtime {

// A file in memory, so that it can be mapped twice, or handed to another process.
class PhysicalMemory {
 public:
  // Counts against the device's capacity.
  PhysicalMemory(Memory& memory, unsigned device, size_t size);
  // What another one has exported.
  PhysicalMemory(int descriptor, unsigned device);
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;
  ~PhysicalMemory();

  int descriptor() const { return file_.get(); }
  unsigned device() const { return device_; }
  size_t size() const { return size_; }

  // As the program has asked. They change nothing else.
  bool is_shareable = false;
  bool is_compressible = false;

 private:
  Memory* charged_ = nullptr;
  FileDescriptor file_;
  unsigned device_;
  size_t size_ = 0;
};

// To observers a reservation is one allocation. All members may be called from any thread, and fail as a card does.
class VirtualMemory {
 public:
  static constexpr size_t granularity = machine::AddressSpace::page_size;

  struct Mapping {
    Address address;
    size_t size;
    std::shared_ptr<PhysicalMemory> memory;
    std::array<uint8_t, machine::AddressSpace::max_devices> access{};  // cudaMemAccessFlags
  };

  explicit VirtualMemory(Memory& memory) : memory_(memory) {}

  Address reserve(unsigned device, size_t size, size_t alignment);
  void free(Address address, size_t size);

  void map(Address address, size_t size, std::shared_ptr<PhysicalMemory> memory);
  // These two take whole mappings. No work that uses them may be under way when they lose their last access.
  void set_access(Address address, size_t size, unsigned device, uint8_t access);
  void unmap(Address address, size_t size);

  std::optional<Mapping> find(Address address) const;

 private:
  using Mappings = std::map<Address, Mapping>;

  std::pair<Mappings::iterator, Mappings::iterator> mappings_that_fill(Address address, size_t size);
  bool overlaps_mapping(Address address, size_t size) const;

  Memory& memory_;
  mutable std::mutex mutex_;
  Mappings mappings_;
};

}  // namespace drywarp::runtime
