// Arrays as the contiguous rows along one axis that the algorithms work on, copied only where they are not so already.
#pragma once

#include <corank/detail/numbers/plan.cuh>
#include <corank/execution.cuh>

#include "algorithms.h"

namespace corank::python {

inline execution on_stream_of(const Caller& caller) { return on(static_cast<cudaStream_t>(caller.stream())); }

std::int64_t size_of(const Shape& shape);
detail::equal_rows rows_of(const Shape& shape, Axis axis);

const void* as_rows(Caller& caller, const Array& array, Axis axis, NumberType type);

// One of the call's results. The algorithm writes rows to data(), and then calls finish().
class Result {
 public:
  Result(Caller& caller, const Shape& shape, Axis axis, NumberType type);

  template <class T>
  T* data() const {
    return static_cast<T*>(rows_.data);
  }

  void finish() const;

 private:
  Caller& caller_;
  Array rows_;
  Array result_;
};

}  // namespace corank::python
