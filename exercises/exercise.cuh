// What the exercises share: an array on the GPU, and the test of a result.
#pragma once

#include <cstdio>
#include <cstdlib>

class DeviceArray {
 public:
  // With no values yet.
  explicit DeviceArray(int size) : size_(size), host_(new int[size]) { cudaMalloc(&device_, bytes()); }
  // Element i is value_of(i).
  template <class Function>
  DeviceArray(int size, Function value_of) : DeviceArray(size) {
    for (int i = 0; i < size; ++i) host_[i] = value_of(i);
    cudaMemcpy(device_, host_, bytes(), cudaMemcpyHostToDevice);
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() {
    cudaFree(device_);
    delete[] host_;
  }

  int* data() const { return device_; }

  // Gives an exit status: 0 if each element i is wanted(i).
  template <class Function>
  int expect(Function wanted) const {
    cudaMemcpy(host_, device_, bytes(), cudaMemcpyDeviceToHost);
    for (int i = 0; i < size_; ++i) {
      if (host_[i] == wanted(i)) continue;
      std::printf("element %d is %d, and should be %d\n", i, host_[i], wanted(i));
      return EXIT_FAILURE;
    }
    std::puts("the result is right");
    return EXIT_SUCCESS;
  }

 private:
  size_t bytes() const { return size_ * sizeof(int); }

  int size_;
  int* host_;
  int* device_ = nullptr;
};

inline int own_index(int i) { return i; }
inline int one(int /*i*/) { return 1; }
inline int zero(int /*i*/) { return 0; }
