// CUDA's error codes: how the runtime raises them, and their names.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace drywarp::runtime {

const char* error_name(cudaError_t code);
const char* error_text(cudaError_t code);

// Why a call fails, for a checker to pass on. Either part may be empty.
struct Cause {
  std::string text;
  uint64_t address = 0;  // of the memory in question
};

// A call's answer to the program. Whatever the user must be told has been reported before this is thrown.
class CudaError : public std::exception {
 public:
  explicit CudaError(cudaError_t code, Cause cause = {}) : code_(code), cause_(std::move(cause)) {}

  cudaError_t code() const { return code_; }
  const Cause& cause() const { return cause_; }
  const char* what() const noexcept override { return error_name(code_); }

 private:
  cudaError_t code_;
  Cause cause_;
};

[[noreturn]] void fail(cudaError_t code);
[[noreturn]] void fail(cudaError_t code, Cause cause);

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) fail(code);
}

// Reports an error of drywarp's own and marks the run as failed. A program that retries sees each message once.
void report_failure_once(std::string_view message);

// For what a card would do and drywarp cannot.
[[noreturn]] void refuse(std::string_view message, cudaError_t code = cudaErrorNotSupported);

// Within a handler: the code for the exception in flight. Any but a CudaError is reported.
cudaError_t current_exception_code() noexcept;

}  // namespace drywarp::runtime
