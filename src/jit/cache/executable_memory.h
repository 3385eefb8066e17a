// Pages that are first written and then run, never both at once.
#pragma once

#include <cstddef>
#include <memory>

namespace drywarp::jit {

// Throws an Error where the system refuses.
class ExecutableMemory {
 public:
  ExecutableMemory() = default;
  explicit ExecutableMemory(size_t size);

  std::byte* data() const { return pages_.get(); }
  // Ends the writing.
  void seal();

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* pages) const;
  };

  std::unique_ptr<std::byte, Unmap> pages_{nullptr, Unmap{0}};
};

}  // namespace drywarp::jit
