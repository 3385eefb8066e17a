// What the card's microbenchmarks share: a timer, device buffers, and the form of a result.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

inline void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

inline int attribute(cudaDeviceAttr which) {
  int value = 0;
  must(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline void report(const std::string& name, double value, const char* unit) {
  std::printf("%-36s %10.3f %s\n", name.c_str(), value, unit);
}

// The median of five runs between two events, after one that warms up.
template <class Work>
double nanoseconds(Work work) {
  cudaEvent_t start, stop;
  must(cudaEventCreate(&start));
  must(cudaEventCreate(&stop));
  work();
  std::vector<float> times(5);
  for (float& time : times) {
    must(cudaEventRecord(start));
    work();
    must(cudaEventRecord(stop));
    must(cudaEventSynchronize(stop));
    must(cudaEventElapsedTime(&time, start, stop));
  }
  must(cudaGetLastError());
  must(cudaEventDestroy(start));
  must(cudaEventDestroy(stop));
  std::sort(times.begin(), times.end());
  return times[2] * 1e6;
}

// The time of `count` more units of work, which leaves out what a launch costs.
template <class Work>
double nanoseconds_each(int count, Work work) {
  return (nanoseconds([&] { work(2 * count); }) - nanoseconds([&] { work(count); })) / count;
}

template <class T>
class device_array {
 public:
  explicit device_array(size_t count) {
    must(cudaMalloc(&data_, count * sizeof(T)));
    must(cudaMemset(data_, 1, count * sizeof(T)));
  }
  explicit device_array(const std::vector<T>& values) : device_array(values.size()) {
    must(cudaMemcpy(data_, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }
  device_array(const device_array&) = delete;
  device_array& operator=(const device_array&) = delete;
  ~device_array() { cudaFree(data_); }
  T* get() const { return data_; }

 private:
  T* data_ = nullptr;
};
