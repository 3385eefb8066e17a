// Small programs for `drywarp check`. Each case has a planted fault, and a twin without it.
//
// A comment `// <- NAME` marks a line that the findings of the case NAME must show; `// v NAME` marks the next.
#pragma once

#include <cstdio>
#include <cstdlib>

struct Case {
  Case(const char* name, const char* kind, const char* options, const char* help, void (*run)(bool bad));
};

// `kind` is that of all its findings, or "" for a case that is only ever correct. `options` are drywarp's. `help` names
// the change that makes the twin, and some finding's help must have these words.
#define FULL_CASE(name, kind, options, help)                             \
  static void run_##name(bool bad);                                      \
  static const Case case_##name(#name, kind, options, help, run_##name); \
  static void run_##name([[maybe_unused]] bool bad)
#define CASE_WITH(name, kind, options) FULL_CASE(name, kind, options, "")
#define MENDED_BY(name, kind, help) FULL_CASE(name, kind, "", help)
#define CASE(name, kind) CASE_WITH(name, kind, "")
#define CORRECT(name) CASE(name, "")

// Ends the program with a status that the tests take for a failure of the case itself.
inline void require(bool holds) {
  if (!holds) std::_Exit(3);
}

// Zeroed, unless told otherwise.
template <class T = int>
class Array {
 public:
  explicit Array(size_t count, bool zeroed = true) {
    cudaMalloc(&data_, count * sizeof(T));
    if (zeroed) cudaMemset(data_, 0, count * sizeof(T));
    cudaDeviceSynchronize();
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { cudaFree(data_); }

  operator T*() const { return data_; }
  T first() const {
    T value;
    cudaMemcpy(&value, data_, sizeof value, cudaMemcpyDeviceToHost);
    return value;
  }

 private:
  T* data_ = nullptr;
};

class Stream {
 public:
  Stream() { cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }
  void wait_for(cudaStream_t other) const {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, other);
    cudaStreamWaitEvent(stream_, event);
    cudaEventDestroy(event);
  }

 private:
  cudaStream_t stream_ = nullptr;
};

inline __device__ unsigned thread_rank() { return blockIdx.x * blockDim.x + threadIdx.x; }
