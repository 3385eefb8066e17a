// The package's algorithms, on arrays of any type and strides. nvcc reads this as C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "number_type.h"

namespace corank::python {

using Shape = std::vector<std::int64_t>;

struct Array {
  void* data;
  NumberType type;
  Shape shape;
  Shape strides;  // In items.
};

// From 0. Without one, an array counts as flattened.
using Axis = std::optional<int>;

// The library that the arrays belong to. Its memory stays valid until the stream has run the call.
class Caller {
 public:
  struct Memory {
    void* data;
    NumberType type;
  };

  Caller(int device, void* stream) : device_(device), stream_(stream) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  virtual ~Caller() = default;

  int device() const { return device_; }
  void* stream() const { return stream_; }

  // The call's next result, in C order. A library without 64-bit types gives a narrower one.
  virtual Memory result(const Shape& shape, NumberType type) = 0;
  virtual void* scratch(std::size_t bytes) = 0;
  // Runs something that waits for the device, letting the caller's other threads work.
  virtual void wait(const std::function<void()>& action) = 0;

 private:
  int device_;
  void* stream_;
};

void sort(Caller& caller, const Array& x, Axis axis, bool descending);
void argsort(Caller& caller, const Array& x, Axis axis, bool descending);
void topk(Caller& caller, const Array& x, std::int64_t k, Axis axis, bool largest);
void median(Caller& caller, const Array& x, Axis axis);
void merge(Caller& caller, const Array& a, const Array& b);
void searchsorted(Caller& caller, const Array& a, const Array& v, bool right);
void isin(Caller& caller, const Array& element, const Array& test_elements, bool invert);
void unique(Caller& caller, const Array& x, bool return_index, bool return_inverse, bool return_counts);

// For a library that has no allocator to ask.
std::shared_ptr<void> allocate(int device, std::size_t bytes);
void synchronize(int device, void* stream);

}  // namespace corank::python
