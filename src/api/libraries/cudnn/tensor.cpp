#include "tensor.h"

#include <numeric>

namespace drywarp::cudnn {
namespace {

Handles<Tensor> tensors("a tensor's descriptor", CUDNN_STATUS_BAD_PARAM);
Handles<Tensor> filters("a filter's descriptor", CUDNN_STATUS_BAD_PARAM);

const Tensor& if_set(Tensor& tensor) {
  require_valid(!tensor.sizes.empty(), "a descriptor has not been set");
  return tensor;
}

Tensor validated(Tensor tensor) {
  require_valid(unsigned(tensor.data_type) <= CUDNN_DATA_FAST_FLOAT_FOR_FP8, "the data type is unknown");
  require_valid(std::ranges::min(tensor.sizes) > 0 && std::ranges::min(tensor.strides) > 0,
                "a size or a stride is not positive");
  require_supported(std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), 1.0, std::multiplies()) < 0x1p40,
                    "the tensor is too large");
  return tensor;
}

Tensor in_format(cudnnDataType_t type, cudnnTensorFormat_t format, const Sizes& sizes) {
  require_valid(unsigned(format) <= CUDNN_TENSOR_NCHW_VECT_C, "the format is unknown");
  if (format == CUDNN_TENSOR_NCHW_VECT_C) refuse("a tensor with vectors of channels");
  validated({type, sizes, sizes});
  return {type, sizes, packed_strides(sizes, format == CUDNN_TENSOR_NHWC), format};
}

size_t bytes_of(const Tensor& tensor) {
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) last += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  return (last + 1) * size_of(tensor.type());
}

}  // namespace

Type type_of(cudnnDataType_t type) {
  switch (type) {
    case CUDNN_DATA_FLOAT: return CUDA_R_32F;
    case CUDNN_DATA_DOUBLE: return CUDA_R_64F;
    case CUDNN_DATA_HALF: return CUDA_R_16F;
    case CUDNN_DATA_BFLOAT16: return CUDA_R_16BF;
    case CUDNN_DATA_INT8: return CUDA_R_8I;
    case CUDNN_DATA_UINT8: return CUDA_R_8U;
    case CUDNN_DATA_INT32: return CUDA_R_32I;
    default: refuse("data type " + std::to_string(type));
  }
}

int64_t product_of(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Sizes sizes_at(const int* sizes, int count, const char* name) {
  require_valid(count > 0, "there are no dimensions");
  require_supported(count <= CUDNN_DIM_MAX, "there are too many dimensions");
  return {&on_host(sizes, name), sizes + count};
}

void give_first(const Sizes& sizes, int wanted, int* result) {
  std::copy_n(sizes.begin(), std::clamp<int>(wanted, 0, int(sizes.size())), &on_host(result, "a result"));
}

void give_each(const Sizes& sizes, std::initializer_list<int*> results) {
  require_valid(sizes.size() == results.size(), "the descriptor has another number of dimensions");
  for (size_t axis = 0; int* const result : results) on_host(result, "a result") = int(sizes[axis++]);
}

Sizes packed_strides(const Sizes& sizes, bool has_channels_last) {
  Sizes strides(sizes.size());
  const bool moves = has_channels_last && sizes.size() > 2;
  int64_t step = moves ? sizes[1] : 1;
  for (size_t axis = sizes.size(); axis-- > 0;)
    strides[axis] = moves && axis == 1 ? 1 : std::exchange(step, step * sizes[axis]);
  return strides;
}

Sizes spreading(const Sizes& smaller, Sizes strides) {
  for (size_t axis = 0; axis < smaller.size(); ++axis) strides[axis] *= int64_t{smaller[axis] != 1};
  return strides;
}

bool Tensor::is_packed(bool has_channels_last) const {
  return spreading(sizes, strides) == spreading(sizes, packed_strides(sizes, has_channels_last));
}

Shape Tensor::shape() const {
  std::vector<Shape::Axis> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] > 1) axes.push_back({size_t(sizes[axis]), size_t(strides[axis])});
  }
  std::ranges::sort(axes, {}, &Shape::Axis::step);
  Shape shape;
  size_t used = 0;
  for (size_t index = 0; index < axes.size(); ++index) {
    const auto [count, step] = axes[index];
    // Where a shape has too few axes, the innermost gaps count as elements.
    if (used == 0 && (step == shape.run || axes.size() - index > shape.axes.size())) {
      shape.run += (count - 1) * step;
    } else {
      shape.axes[used++] = axes[index];
    }
  }
  return shape;
}

bool Tensor::spreads_to(const Sizes& larger) const {
  return std::ranges::equal(sizes, larger, [](int64_t own, int64_t other) { return own == 1 || own == other; });
}

const Tensor& tensor_of(cudnnTensorDescriptor_t descriptor) { return if_set(tensors[descriptor]); }
const Tensor& tensor_of(cudnnFilterDescriptor_t descriptor) { return if_set(filters[descriptor]); }
void set_tensor(cudnnTensorDescriptor_t descriptor, Tensor tensor) {
  tensors[descriptor] = validated(std::move(tensor));
}

Operand::Operand(const char* given_name, const Tensor& tensor, const void* start)
    : Tensor(tensor), name(given_name), pointer(start, type()) {
  if (start == nullptr) fail(CUDNN_STATUS_BAD_PARAM, "`" + std::string(name) + "` is null");
}

double Operand::scalar(const char* scalar_name, const void* address) const {
  require_on_host(address, scalar_name);
  return load(data_type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : CUDA_R_32F, address).real();
}

void Operand::require_like(const Tensor& other) const {
  if (sizes != other.sizes || data_type != other.data_type)
    fail(CUDNN_STATUS_BAD_PARAM, "`" + std::string(name) + "` differs from another tensor in its sizes or type");
}

Values Operand::read(DeviceAccess& device, const Sizes& larger) const {
  Staging staging(device, data_type == CUDNN_DATA_FLOAT ? CUDA_R_32F : CUDA_R_64F);
  const void* const stored = staging.use(name, pointer, shape(), Use::read);
  Values values(product_of(larger));
  const auto gather = [&](const auto* elements) {
    for_each_element(larger, spreading(sizes, strides),
                     [&](int64_t index, int64_t offset) { values[index] = elements[offset]; });
  };
  data_type == CUDNN_DATA_FLOAT ? gather(static_cast<const float*>(stored))
                                : gather(static_cast<const double*>(stored));
  return values;
}

void Operand::write(DeviceAccess& device, const Values& values, Blend how) const {
  Staging staging(device, data_type == CUDNN_DATA_FLOAT ? CUDA_R_32F : CUDA_R_64F);
  void* const stored = staging.use(name, pointer, shape(), how.beta == 0 ? Use::write : Use::update);
  const auto scatter = [&]<class Real>(Real* elements) {
    for_each_element(sizes, strides, [&](int64_t index, int64_t offset) {
      elements[offset] = Real(how.alpha * values[index] + (how.beta == 0 ? 0 : how.beta * elements[offset]));
    });
  };
  data_type == CUDNN_DATA_FLOAT ? scatter(static_cast<float*>(stored)) : scatter(static_cast<double*>(stored));
  staging.write_back();
}

}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

DESCRIPTOR_FUNCTIONS(Tensor, tensors)
DESCRIPTOR_FUNCTIONS(Filter, filters)

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  return call(__func__, [&] { set_tensor(tensor, in_format(type, format, {n, c, h, w})); });
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int n, int c, int h,
                                           int w, int n_stride, int c_stride, int h_stride, int w_stride) {
  return call(__func__, [&] { set_tensor(tensor, {type, {n, c, h, w}, {n_stride, c_stride, h_stride, w_stride}}); });
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type, int rank,
                                         const int sizes[], const int strides[]) {
  return call(__func__,
              [&] { set_tensor(tensor, {type, sizes_at(sizes, rank, "dimA"), sizes_at(strides, rank, "strideA")}); });
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                           cudnnDataType_t type, int rank, const int sizes[]) {
  return call(__func__, [&] { set_tensor(tensor, in_format(type, format, sizes_at(sizes, rank, "dimA"))); });
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t* type, int* n, int* c,
                                         int* h, int* w, int* n_stride, int* c_stride, int* h_stride, int* w_stride) {
  return call(__func__, [&] {
    const Tensor& tensor = tensor_of(descriptor);
    on_host(type, "dataType") = tensor.data_type;
    give_each(tensor.sizes, {n, c, h, w});
    give_each(tensor.strides, {n_stride, c_stride, h_stride, w_stride});
  });
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, int wanted, cudnnDataType_t* type,
                                         int* rank, int sizes[], int strides[]) {
  return call(__func__, [&] {
    const Tensor& tensor = tensor_of(descriptor);
    on_host(type, "dataType") = tensor.data_type;
    on_host(rank, "nbDims") = int(tensor.sizes.size());
    give_first(tensor.sizes, wanted, sizes);
    give_first(tensor.strides, wanted, strides);
  });
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensor, size_t* size) {
  return call(__func__, [&] { on_host(size, "size") = bytes_of(tensor_of(tensor)); });
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return call(__func__, [&] { filters[filter] = in_format(type, format, {k, c, h, w}); });
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[]) {
  return call(__func__, [&] { filters[filter] = in_format(type, format, sizes_at(sizes, rank, "filterDimA")); });
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t* type,
                                         cudnnTensorFormat_t* format, int* k, int* c, int* h, int* w) {
  return call(__func__, [&] {
    const Tensor& filter = tensor_of(descriptor);
    on_host(type, "dataType") = filter.data_type;
    on_host(format, "format") = filter.format;
    give_each(filter.sizes, {k, c, h, w});
  });
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, int wanted, cudnnDataType_t* type,
                                         cudnnTensorFormat_t* format, int* rank, int sizes[]) {
  return call(__func__, [&] {
    const Tensor& filter = tensor_of(descriptor);
    on_host(type, "dataType") = filter.data_type;
    on_host(format, "format") = filter.format;
    on_host(rank, "nbDims") = int(filter.sizes.size());
    give_first(filter.sizes, wanted, sizes);
  });
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filter, size_t* size) {
  return call(__func__, [&] { on_host(size, "size") = bytes_of(tensor_of(filter)); });
}
