// A sparse vector with a dense one.
#include "structure.h"

#include <cstring>

namespace drywarp::cusparse {
namespace {

struct VectorPair {
  VectorPair(cusparseHandle_t handle, cusparseConstSpVecDescr_t sparse, cusparseConstDnVecDescr_t dense)
      : state(handle_of(handle)), x(object_of(sparse)), y(object_of(dense)), type(x.values.type) {
    require_valid(x.rows == y.rows, "the sizes do not agree");
    require_supported(type == y.values.type, "the value types differ");
  }

  Indices read_indices(DeviceAccess& device) const {
    const Indices indices(device, "indices", x.major, x.entries, x.base, Use::read);
    indices.require_below(device, x.entries, y.rows);
    return indices;
  }

  // Calls `visit` with the places of each entry in the two vectors. The dense one's other elements are not touched.
  template <class Visit>
  void for_each(DeviceAccess& device, Use of_x, Use of_y, const Visit& visit) const {
    const Indices indices = read_indices(device);
    auto* const values = static_cast<std::byte*>(reach(device, "vecX", x.values, Shape::array(x.entries), of_x));
    const size_t size = size_of(type);
    for (int64_t entry = 0; entry < x.entries;) {
      const int64_t first = indices[entry];
      int64_t end = first + 1;
      while (entry + end - first < x.entries && indices[entry + end - first] == end) ++end;
      auto* const dense = static_cast<std::byte*>(reach(device, "vecY", y.values, y.rows_between(first, end), of_y));
      for (int64_t index = first; index < end; ++index, ++entry) visit(values + entry * size, dense + index * size);
    }
  }

  void require_dot(cusparseOperation_t operation, Type compute) const {
    require_operation(operation, type);
    require_value_type(compute);
    require_supported(compute == arithmetic_for(type) || (type == CUDA_R_8I && compute == CUDA_R_32I),
                      "the types do not go together");
  }

  Handle state;
  Sparse x;
  Dense y;
  Type type;
};

}  // namespace
}  // namespace drywarp::cusparse

using namespace drywarp::cusparse;

cusparseStatus_t cusparseGather(cusparseHandle_t handle, cusparseConstDnVecDescr_t y, cusparseSpVecDescr_t x) {
  return call(__func__, [&] {
    const VectorPair pair(handle, x, y);
    enqueue(pair.state.stream, [pair](DeviceAccess& device) {
      pair.for_each(device, Use::write, Use::read,
                    [&](void* to, void* from) { std::memcpy(to, from, size_of(pair.type)); });
    });
  });
}

cusparseStatus_t cusparseScatter(cusparseHandle_t handle, cusparseConstSpVecDescr_t x, cusparseDnVecDescr_t y) {
  return call(__func__, [&] {
    const VectorPair pair(handle, x, y);
    enqueue(pair.state.stream, [pair](DeviceAccess& device) {
      pair.for_each(device, Use::read, Use::write,
                    [&](void* from, void* to) { std::memcpy(to, from, size_of(pair.type)); });
    });
  });
}

cusparseStatus_t cusparseAxpby(cusparseHandle_t handle, const void* alpha, cusparseConstSpVecDescr_t x,
                               const void* beta, cusparseDnVecDescr_t y) {
  return call(__func__, [&] {
    const VectorPair pair(handle, x, y);
    const Type compute = arithmetic_for(pair.type);
    const Scalar first = pair.state.scalar("alpha", alpha, compute), second = pair.state.scalar("beta", beta, compute);
    enqueue(pair.state.stream, [=](DeviceAccess& device) {
      const Number factor = first.read(device), kept = second.read(device);
      Staging staging(device, compute);
      const Indices indices = pair.read_indices(device);
      const void* in = staging.use("vecX", pair.x.values, Shape::array(pair.x.entries), Use::read);
      void* out = staging.use("vecY", pair.y.values, pair.y.shape(), kept == 0.0 ? Use::write : Use::update);
      scale(compute, out, pair.y.shape(), kept);
      with_type(compute, [&]<class Value>(Value) {
        for (int64_t entry = 0; entry < pair.x.entries && factor != 0.0; ++entry)
          static_cast<Value*>(out)[indices[entry]] += narrow<Value>(factor) * static_cast<const Value*>(in)[entry];
      });
      staging.write_back();
    });
  });
}

cusparseStatus_t cusparseRot(cusparseHandle_t handle, const void* c, const void* s, cusparseSpVecDescr_t x,
                             cusparseDnVecDescr_t y) {
  return call(__func__, [&] {
    const VectorPair pair(handle, x, y);
    const Type type = pair.type;
    const Scalar first = pair.state.scalar("c_coeff", c, arithmetic_for(type)),
                 second = pair.state.scalar("s_coeff", s, arithmetic_for(type));
    enqueue(pair.state.stream, [=](DeviceAccess& device) {
      const Number cosine = first.read(device), sine = second.read(device);
      pair.for_each(device, Use::update, Use::update, [&](void* sparse, void* dense) {
        const Number a = load(type, sparse), b = load(type, dense);
        store(type, sparse, 0, cosine * a + sine * b);
        store(type, dense, 0, cosine * b - sine * a);
      });
    });
  });
}

cusparseStatus_t cusparseSpVV_bufferSize(cusparseHandle_t handle, cusparseOperation_t operation,
                                         cusparseConstSpVecDescr_t x, cusparseConstDnVecDescr_t y,
                                         const void* /*result*/, cudaDataType compute, size_t* size) {
  return call(__func__, [&] {
    VectorPair(handle, x, y).require_dot(operation, compute);
    ask_for_buffer(size);
  });
}

cusparseStatus_t cusparseSpVV(cusparseHandle_t handle, cusparseOperation_t operation, cusparseConstSpVecDescr_t x,
                              cusparseConstDnVecDescr_t y, void* result, cudaDataType compute, void* buffer) {
  return call(__func__, [&] {
    const VectorPair pair(handle, x, y);
    pair.require_dot(operation, compute);
    const auto dot = [=](DeviceAccess& device) {
      use_buffer(device, buffer);
      Number sum;
      pair.for_each(device, Use::read, Use::read, [&](void* first, void* second) {
        sum += conjugate_if(operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, load(pair.type, first)) *
               load(pair.type, second);
      });
      return sum;
    };
    const Handle& state = pair.state;
    if (state.scalars_on_device() || !services().is_being_captured(state.stream))
      return deliver(state.stream, "result", {result, compute}, state.scalars_on_device(), dot);
    // Unlike cuBLAS's, it can be captured, and each launch then writes to the host.
    require_on_host(result, "result");
    enqueue(state.stream, [=](DeviceAccess& device) { store(compute, result, 0, dot(device)); });
  });
}
