// What the corank examples share: an array on the device, and a main function that reports errors.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
class device_array {
 public:
  explicit device_array(const std::vector<T>& items) : count_(items.size()) {
    T* memory = nullptr;
    check(cudaMalloc(&memory, count_ * sizeof(T)));
    memory_.reset(memory);
    check(cudaMemcpy(memory, items.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(nullptr));  // That call may return before the last bytes have landed.
  }

  T* begin() const { return memory_.get(); }
  T* end() const { return begin() + count_; }

  T at(std::size_t index) const {
    T item{};
    check(cudaMemcpy(&item, begin() + index, sizeof(T), cudaMemcpyDeviceToHost));
    return item;
  }

  std::vector<T> to_host() const {
    std::vector<T> items(count_);
    check(cudaMemcpy(items.data(), begin(), count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return items;
  }

 private:
  struct release {
    void operator()(T* memory) const { cudaFree(memory); }
  };

  std::size_t count_;
  std::unique_ptr<T, release> memory_;
};

// Runs an example, which returns whether its result was right.
inline int run_example(bool (*example)()) {
  try {
    const bool right = example();
    std::puts(right ? "ok, equal to the result on the host" : "WRONG");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "error: %s\n", problem.what());
    return EXIT_FAILURE;
  }
}
