// The exception that every algorithm throws.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace corank {

// A bad argument (cudaErrorInvalidValue), a failed allocation, or a launch that CUDA refused.
class error : public std::runtime_error {
 public:
  error(cudaError_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

}  // namespace corank
