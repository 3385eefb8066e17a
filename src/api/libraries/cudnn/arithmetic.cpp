// Arithmetic on whole tensors: copies, sums with repetition, and reductions.
#include "activation.h"

namespace drywarp::cudnn {
namespace {

struct TensorOperation {
  cudnnOpTensorOp_t kind{};
  cudnnNanPropagation_t nan{};
};

struct Reduction {
  cudnnReduceTensorOp_t kind = CUDNN_REDUCE_TENSOR_ADD;
  cudnnNanPropagation_t nan{};
  bool has_indices = false;
};

Handles<TensorOperation> tensor_operations("opTensorDesc", CUDNN_STATUS_BAD_PARAM);
Handles<Reduction> reductions("reduceTensorDesc", CUDNN_STATUS_BAD_PARAM);

// Whether `value` takes the place of `best`.
bool beats(double value, double best, bool is_most, cudnnNanPropagation_t nan) {
  if (std::isnan(value) || std::isnan(best)) return std::isnan(nan == CUDNN_PROPAGATE_NAN ? value : best);
  return is_most ? value > best : value < best;
}

double operate(const TensorOperation& operation, double a, double b) {
  switch (operation.kind) {
    case CUDNN_OP_TENSOR_ADD: return a + b;
    case CUDNN_OP_TENSOR_MUL: return a * b;
    case CUDNN_OP_TENSOR_SQRT: return std::sqrt(a);
    case CUDNN_OP_TENSOR_NOT: return 1 - a;
    default: return beats(b, a, operation.kind == CUDNN_OP_TENSOR_MAX, operation.nan) ? b : a;
  }
}

void copy_tensor(cudnnHandle_t handle, const void* alpha, const Operand& from, const void* beta, const Operand& to) {
  enqueue(stream_of(handle), [=, blend = to.blend(alpha, beta)](DeviceAccess& device) {
    to.write(device, from.read(device, to.sizes), blend);
  });
}

// An index counts among the elements that are reduced to one.
void reduce(DeviceAccess& device, const Reduction& reduction, const Operand& from, const Operand& to, Blend blend,
            uint32_t* indices) {
  const cudnnReduceTensorOp_t kind = reduction.kind;
  const bool is_product = kind == CUDNN_REDUCE_TENSOR_MUL || kind == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS;
  const bool is_extreme = kind >= CUDNN_REDUCE_TENSOR_MIN && kind <= CUDNN_REDUCE_TENSOR_AMAX;
  const Values values = from.read(device);
  Values results(to.count(), is_product ? 1 : 0);
  std::vector<uint32_t> seen(results.size()), places(results.size());
  for_each_element(from.sizes, spreading(to.sizes, packed_strides(to.sizes)), [&](int64_t index, int64_t own) {
    const double value =
        kind == CUDNN_REDUCE_TENSOR_AMAX || kind == CUDNN_REDUCE_TENSOR_NORM1 ? std::abs(values[index]) : values[index];
    double& result = results[own];
    if (is_product) {
      result *= value == 0 && kind == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS ? 1 : value;
    } else if (!is_extreme) {
      result += kind == CUDNN_REDUCE_TENSOR_NORM2 ? value * value : value;
    } else if (seen[own] == 0 || beats(value, result, kind != CUDNN_REDUCE_TENSOR_MIN, reduction.nan)) {
      result = value, places[own] = seen[own];
    }
    ++seen[own];
  });
  for (double& result : results)
    result = kind == CUDNN_REDUCE_TENSOR_AVG     ? result / seen[0]
             : kind == CUDNN_REDUCE_TENSOR_NORM2 ? std::sqrt(result)
                                                 : result;
  to.write(device, results, blend);
  if (is_extreme && reduction.has_indices)
    std::ranges::copy(places, device.write("indices", indices, Shape::array(places.size())));
}

void enqueue_reduction(cudnnHandle_t handle, const Reduction& reduction, const void* alpha, const Operand& from,
                       const void* beta, const Operand& to, void* indices) {
  require_valid(
      to.spreads_to(from.sizes) && (to.data_type == CUDNN_DATA_DOUBLE) == (from.data_type == CUDNN_DATA_DOUBLE),
      "the result does not go with the input's sizes or type");
  require_supported(from.data_type != CUDNN_DATA_BFLOAT16, "the type is bfloat16");
  enqueue(stream_of(handle), [=, blend = to.blend(alpha, beta)](DeviceAccess& device) {
    reduce(device, reduction, from, to, blend, static_cast<uint32_t*>(indices));
  });
}

size_t size_of_indices(const Reduction& reduction, const Tensor& result) {
  return reduction.has_indices ? result.count() * sizeof(uint32_t) : 0;
}

}  // namespace
}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

DESCRIPTOR_FUNCTIONS(OpTensor, tensor_operations)
DESCRIPTOR_FUNCTIONS(ReduceTensor, reductions)

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t of_x, const void* x,
                                   const void* beta, cudnnTensorDescriptor_t of_y, void* y) {
  return call(__func__, [&] {
    require_valid(tensor_of(of_x).sizes == tensor_of(of_y).sizes, "the tensors differ in their sizes");
    copy_tensor(handle, alpha, {"x", of_x, x}, beta, {"y", of_y, y});
  });
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t of_a, const void* a,
                             const void* beta, cudnnTensorDescriptor_t of_c, void* c) {
  return call(__func__, [&] {
    const Operand from("A", of_a, a), to("C", of_c, c);
    require_valid(from.spreads_to(to.sizes) && from.data_type == to.data_type,
                  "`A` does not go with the sizes or type of `C`");
    copy_tensor(handle, alpha, from, beta, to);
  });
}

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t of_y, void* y, const void* value) {
  return call(__func__, [&] {
    const Operand to("y", of_y, y);
    enqueue(stream_of(handle), [to, number = to.scalar("valuePtr", value)](DeviceAccess& device) {
      to.write(device, Values(to.count(), number));
    });
  });
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t of_y, void* y, const void* alpha) {
  return call(__func__, [&] {
    const Operand to("y", of_y, y);
    enqueue(stream_of(handle), [to, factor = to.scalar("alpha", alpha)](DeviceAccess& device) {
      to.write(device, to.read(device), {factor});
    });
  });
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t descriptor, cudnnOpTensorOp_t kind,
                                         cudnnDataType_t /*compute*/, cudnnNanPropagation_t nan) {
  return call(__func__, [&] {
    require_valid(unsigned(kind) <= CUDNN_OP_TENSOR_NOT, "the operation is unknown");
    require_nan_option(nan);
    tensor_operations[descriptor] = {kind, nan};
  });
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t descriptor, const void* alpha,
                            cudnnTensorDescriptor_t of_a, const void* a, const void* b_factor,
                            cudnnTensorDescriptor_t of_b, const void* b, const void* beta, cudnnTensorDescriptor_t of_c,
                            void* c) {
  return call(__func__, [&] {
    const Operand first("A", of_a, a), second("B", of_b, b), result("C", of_c, c);
    require_valid(first.sizes == result.sizes && second.spreads_to(result.sizes) && first.data_type == second.data_type,
                  "the tensors' sizes or types do not go together");
    enqueue(stream_of(handle), [=, operation = tensor_operations[descriptor], blend = result.blend(alpha, beta),
                                factor = result.scalar("alpha2", b_factor)](DeviceAccess& device) {
      Values values = first.read(device);
      const Values others = operation.kind < CUDNN_OP_TENSOR_SQRT ? second.read(device, result.sizes) : values;
      for (size_t index = 0; index < values.size(); ++index)
        values[index] = operate(operation, blend.alpha * values[index], factor * others[index]);
      result.write(device, values, {1, blend.beta});
    });
  });
}

cudnnStatus_t cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t descriptor, cudnnReduceTensorOp_t kind,
                                             cudnnDataType_t /*compute*/, cudnnNanPropagation_t nan,
                                             cudnnReduceTensorIndices_t indices, cudnnIndicesType_t width) {
  return call(__func__, [&] {
    require_valid(unsigned(kind) <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS, "the operation is unknown");
    require_nan_option(nan);
    require_supported(indices == CUDNN_REDUCE_TENSOR_NO_INDICES || width == CUDNN_32BIT_INDICES,
                      "indices must have 32 bits");
    reductions[descriptor] = {kind, nan, indices != CUDNN_REDUCE_TENSOR_NO_INDICES};
  });
}

cudnnStatus_t cudnnGetReductionIndicesSize(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t descriptor,
                                           cudnnTensorDescriptor_t /*of_a*/, cudnnTensorDescriptor_t of_c,
                                           size_t* size) {
  return call(__func__, [&] {
    stream_of(handle), on_host(size, "sizeInBytes") = size_of_indices(reductions[descriptor], tensor_of(of_c));
  });
}

cudnnStatus_t cudnnGetReductionWorkspaceSize(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t /*descriptor*/,
                                             cudnnTensorDescriptor_t /*of_a*/, cudnnTensorDescriptor_t /*of_c*/,
                                             size_t* size) {
  return call(__func__, [&] { stream_of(handle), on_host(size, "sizeInBytes") = 0; });
}

cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t descriptor, void* indices,
                                size_t size, void* /*workspace*/, size_t /*room*/, const void* alpha,
                                cudnnTensorDescriptor_t of_a, const void* a, const void* beta,
                                cudnnTensorDescriptor_t of_c, void* c) {
  return call(__func__, [&] {
    require_valid(size >= size_of_indices(reductions[descriptor], tensor_of(of_c)),
                  "`indicesSizeInBytes` is too small");
    enqueue_reduction(handle, reductions[descriptor], alpha, {"A", of_a, a}, beta, {"C", of_c, c}, indices);
  });
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha, cudnnTensorDescriptor_t of_dy,
                                           const void* dy, const void* beta, cudnnTensorDescriptor_t of_db, void* db) {
  return call(__func__,
              [&] { enqueue_reduction(handle, {}, alpha, {"dy", of_dy, dy}, beta, {"db", of_db, db}, nullptr); });
}
