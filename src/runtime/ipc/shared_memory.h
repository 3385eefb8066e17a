// Allocations that one process exports and others import.
#pragma once

#include <map>
#include <mutex>

#include "runtime/memory/memory.h"
#include "support/shared_file.h"

namespace drywarp::runtime {

class Device;
class Runtime;

// What a program's handle holds.
struct MemoryName {
  FileReference pages;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t serial = 0;
  int64_t bus = 0;  // of the device, which processes may number differently

  friend auto operator<=>(const MemoryName&, const MemoryName&) = default;
};

// The device on that bus, if it is visible.
Device& home_of(Runtime& runtime, int64_t bus, Device& otherwise);

// The first export from a page waits for the work that may use it.
MemoryName export_memory(Runtime& runtime, const Allocation& allocation);

// The memory lies on the exporter's device if that is visible, and `user` may reach it. Memory::release undoes this.
Address import_memory(Runtime& runtime, const MemoryName& name, Device& user, Owner owner);

// The imports of cudaIpcOpenMemHandle, which are counted. All members may be called from any thread.
class OpenedMemory {
 public:
  Address open(Runtime& runtime, const MemoryName& name, Device& user);
  void close(Runtime& runtime, Address address);

 private:
  struct Opening {
    Address address;
    unsigned count;
  };

  std::mutex mutex_;
  std::map<std::pair<MemoryName, unsigned>, Opening> openings_;  // by the user's device too
};

}  // namespace drywarp::runtime
