// cuDNN's handle and tensors, and the packed copies of them on which all but convolutions are computed.
#pragma once

// The definitions take their visibility from these declarations, so this header must come first.
#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

#include <utility>
#include <vector>

#include "numeric/operands.h"

namespace drywarp::cudnn {

using namespace numeric;
using namespace replacement;

using Sizes = std::vector<int64_t>;
// Of a tensor, with the last axis varying fastest.
using Values = std::vector<double>;

inline void require_valid(bool condition, const char* reason) { require(condition, CUDNN_STATUS_BAD_PARAM, reason); }
// Where the real library does not support it either.
inline void require_supported(bool condition, const char* reason) {
  require(condition, CUDNN_STATUS_NOT_SUPPORTED, reason);
}

cudaStream_t stream_of(cudnnHandle_t handle);

Type type_of(cudnnDataType_t type);
int64_t product_of(std::span<const int64_t> sizes);
Sizes sizes_at(const int* sizes, int count, const char* name);
// To an array of the program's, or to its variables.
void give_first(const Sizes& sizes, int wanted, int* result);
void give_each(const Sizes& sizes, std::initializer_list<int*> results);
// With the channels varying fastest, if so told.
Sizes packed_strides(const Sizes& sizes, bool has_channels_last = false);

// A filter is one too.
struct Tensor {
  cudnnDataType_t data_type{};
  Sizes sizes, strides;
  cudnnTensorFormat_t format{};  // of a filter

  Type type() const { return type_of(data_type); }
  int64_t count() const { return product_of(sizes); }
  bool is_packed(bool has_channels_last) const;
  Shape shape() const;
  // Whether each of its sizes is 1 or that one.
  bool spreads_to(const Sizes& larger) const;
};

// These fail unless the descriptor has been set.
const Tensor& tensor_of(cudnnTensorDescriptor_t descriptor);
const Tensor& tensor_of(cudnnFilterDescriptor_t descriptor);
void set_tensor(cudnnTensorDescriptor_t descriptor, Tensor tensor);

// result = alpha * computed + beta * result, which is not read where beta is 0.
struct Blend {
  double alpha = 1, beta = 0;
};

// A tensor with its data.
struct Operand : Tensor {
  Operand(const char* given_name, const Tensor& tensor, const void* start);
  template <class Descriptor>
  Operand(const char* given_name, Descriptor* descriptor, const void* start)
      : Operand(given_name, tensor_of(descriptor), start) {}

  // Scalars are doubles for a tensor of doubles, and otherwise floats.
  double scalar(const char* scalar_name, const void* address) const;
  Blend blend(const void* alpha, const void* beta) const { return {scalar("alpha", alpha), scalar("beta", beta)}; }
  void require_like(const Tensor& other) const;

  Values read(DeviceAccess& device) const { return read(device, sizes); }
  // Repeated along its axes of size 1.
  Values read(DeviceAccess& device, const Sizes& larger) const;
  void write(DeviceAccess& device, const Values& values, Blend how = {}) const;

  const char* name;
  Pointer pointer;
};

// Calls `visit(index, offset)` for each element of a tensor with these sizes and strides.
template <class Visit>
void for_each_element(const Sizes& sizes, const Sizes& strides, const Visit& visit) {
  Sizes place(sizes.size());
  const int64_t count = product_of(sizes), length = sizes.back(), step = strides.back();
  for (int64_t index = 0, start = 0; index < count; index += length) {
    for (int64_t within = 0; within < length; ++within) visit(index + within, start + within * step);
    for (size_t axis = sizes.size() - 1; axis-- > 0;) {
      start += strides[axis];
      if (++place[axis] < sizes[axis]) break;
      start -= strides[axis] * std::exchange(place[axis], 0);
    }
  }
}

// The strides by which an array of sizes `smaller`, which has these, is repeated along its axes of size 1.
Sizes spreading(const Sizes& smaller, Sizes strides);

}  // namespace drywarp::cudnn

// Defines the functions that create and destroy one kind of descriptor.
#define DESCRIPTOR_FUNCTIONS(Name, table)                                              \
  cudnnStatus_t cudnnCreate##Name##Descriptor(cudnn##Name##Descriptor_t* descriptor) { \
    return call(__func__, [&] { (table).create(descriptor); });                        \
  }                                                                                    \
  cudnnStatus_t cudnnDestroy##Name##Descriptor(cudnn##Name##Descriptor_t descriptor) { \
    return call(__func__, [&] {                                                        \
      if (descriptor != nullptr) (table).destroy(descriptor);                          \
    });                                                                                \
  }
