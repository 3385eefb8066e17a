// Where a call runs and where its scratch memory comes from: the first argument of every algorithm.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

namespace corank {
namespace detail {
class call;
}

class execution {
 public:
  explicit execution(cudaStream_t stream) : stream_(stream) {}

  // Scratch comes from this device memory, of any alignment, which is in use until the stream has run the call.
  [[nodiscard]] execution with_scratch(void* memory, std::size_t bytes) const {
    execution result(stream_);
    result.has_scratch_ = true;
    result.scratch_ = memory;
    result.scratch_bytes_ = bytes;
    return result;
  }

  // Scratch comes from this stream-ordered pool instead of corank's own.
  [[nodiscard]] execution with_pool(cudaMemPool_t pool) const {
    execution result(stream_);
    result.pool_ = pool;
    return result;
  }

  cudaStream_t stream() const { return stream_; }

 private:
  friend class detail::call;
  template <class Calls>
  friend std::size_t scratch_size(Calls&& calls);

  cudaStream_t stream_;
  cudaMemPool_t pool_ = nullptr;
  bool has_scratch_ = false;
  void* scratch_ = nullptr;
  std::size_t scratch_bytes_ = 0;
  std::size_t* measured_bytes_ = nullptr;
};

inline execution on(cudaStream_t stream) { return execution(stream); }

// The bytes that with_scratch needs for all that `calls(execution)` does with its argument. Nothing is launched.
template <class Calls>
std::size_t scratch_size(Calls&& calls) {
  std::size_t bytes = 0;
  execution dry_run(nullptr);
  dry_run.measured_bytes_ = &bytes;
  calls(dry_run);
  return bytes;
}

}  // namespace corank
