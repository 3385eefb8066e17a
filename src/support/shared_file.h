// Memory that the user's processes share, which no folder lists and no network reaches.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "support/file.h"

namespace drywarp {

// Names one process's descriptor of a file, in bytes that may travel to another.
struct FileReference {
  int32_t process = 0;
  int32_t descriptor = 0;
  uint64_t inode = 0;

  static FileReference to(int descriptor);

  // Whether that process still lives, and has the descriptor.
  bool is_held() const;
  // Nothing unless it is held, and is a file of `shared_file`.
  FileDescriptor open() const;
  bool is_own() const;

  friend auto operator<=>(const FileReference&, const FileReference&) = default;
};

// These throw an Error. Zeros cost no memory until they are touched.
FileDescriptor shared_file(size_t size);
std::shared_ptr<std::byte> map_shared(const FileDescriptor& file, size_t size);

// Lies in shared memory, and wakes those who wait for a change there.
class Doorbell {
 public:
  // Read this before looking for the change.
  uint32_t rings() const { return rings_; }
  void ring();
  void wait(uint32_t seen, std::chrono::milliseconds longest);

 private:
  std::atomic<uint32_t> rings_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace drywarp
