// The classic calls of convolutions. Every algorithm is the same one here, and needs no workspace.
#include "activation.h"
#include "convolution.h"

namespace drywarp::cudnn {
namespace {

struct ConvolutionSettings {
  Geometry geometry;
  cudnnDataType_t compute{};
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
  int groups = 1;

  void set(Geometry given, cudnnConvolutionMode_t mode, cudnnDataType_t type) {
    given.validate();
    require_valid(unsigned(mode) <= CUDNN_CROSS_CORRELATION && unsigned(type) <= CUDNN_DATA_FAST_FLOAT_FOR_FP8,
                  "the mode or the compute type is unknown");
    geometry = std::move(given);
    geometry.flips = mode == CUDNN_CONVOLUTION;
    compute = type;
  }

  Sizes output_sizes(const Tensor& x, const Tensor& w) const {
    Sizes sizes = geometry.output_sizes(x, w);
    require_valid(x.sizes[1] == w.sizes[1] * groups, "the input's channels are not the filter's times the groups");
    return sizes;
  }
};

Handles<ConvolutionSettings> convolutions("convDesc", CUDNN_STATUS_BAD_PARAM);

// For each pass, in the order of their numbers: whether a card's algorithm takes all convolutions, those of stride 1,
// those of stride 1 with a square window of side 3 or 5, or none.
constexpr std::array<std::string_view, 3> algorithm_ranges{"aasanw", "aasanwn", "aaansanw"};

struct Problem {
  Problem(cudnnHandle_t handle, Pass given_pass, cudnnConvolutionDescriptor_t descriptor, cudnnTensorDescriptor_t of_x,
          cudnnFilterDescriptor_t of_w, cudnnTensorDescriptor_t of_y)
      : stream(stream_of(handle)),
        pass(given_pass),
        settings(convolutions[descriptor]),
        x(tensor_of(of_x)),
        w(tensor_of(of_w)),
        y(tensor_of(of_y)) {
    require_valid(settings.output_sizes(x, w) == y.sizes,
                  "the output's sizes are not those that the convolution gives");
    require_valid(x.data_type == w.data_type, "the input and the filter differ in type");
  }

  bool has_kernels() const {
    const bool computes = settings.compute == x.data_type ||
                          (settings.compute == CUDNN_DATA_FLOAT && size_of(x.type()) == 2) ||
                          (settings.compute == CUDNN_DATA_INT32 && size_of(x.type()) == 1);
    const bool is_last = x.is_packed(true) && !x.is_packed(false);
    const bool goes_back = (x.is_packed(true) || x.is_packed(false)) && (!is_last || x.data_type != CUDNN_DATA_DOUBLE);
    return computes && x.sizes.size() >= 4 && (w.format == CUDNN_TENSOR_NCHW || x.is_packed(true)) &&
           (pass == Pass::forward || goes_back);
  }

  bool allows(int algorithm) const {
    const std::string_view ranges = algorithm_ranges[size_t(pass)];
    const char range = size_t(algorithm) < ranges.size() && has_kernels() ? ranges[algorithm] : 'n';
    const bool is_dense = std::ranges::max(settings.geometry.strides) == 1;
    const bool is_square = w.sizes.size() == 4 && w.sizes[2] == w.sizes[3] && (w.sizes[2] == 3 || w.sizes[2] == 5);
    return range == 'a' || (range == 's' && is_dense) || (range == 'w' && is_dense && is_square);
  }

  void require_algorithm(int algorithm) const {
    require_supported(allows(algorithm), "a card has no kernel of this algorithm for these types, layouts and sizes");
  }
  void ask_workspace(int algorithm, size_t* size) const {
    require_algorithm(algorithm), on_host(size, "sizeInBytes") = 0;
  }

  // The first two algorithms, which are all that a program can count on. The second is a card's usual choice.
  template <class Performance>
  void rank(int wanted, int* count, Performance* results) const {
    require_valid(wanted > 0, "`requestedAlgoCount` is not positive");
    on_host(count, "returnedAlgoCount") = std::min(wanted, 2);
    for (int index = 0; index < *count; ++index) {
      (&on_host(results, "perfResults"))[index] = {
          decltype(results->algo)(1 - index),
          allows(1 - index) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED,
          1,
          0,
          CUDNN_DETERMINISTIC,
          settings.math};
    }
  }

  Convolution on(int algorithm, std::array<const void*, 3> arrays) const {
    const bool goes_back = pass != Pass::forward;
    Convolution convolution(pass, settings.geometry,
                            {{{pass == Pass::data ? "dx" : "x", x, arrays[0]},
                              {pass == Pass::filter ? "dw" : "w", w, arrays[1]},
                              {goes_back ? "dy" : "y", y, arrays[2]}}});
    require_algorithm(algorithm);
    return convolution;
  }

  void enqueue(int algorithm, std::array<const void*, 3> arrays, const void* alpha, const void* beta,
               const void* workspace, size_t size) const {
    const Convolution convolution = on(algorithm, arrays);
    const Blend blend = convolution.tensors[0].blend(alpha, beta);
    require_valid(pass == Pass::filter || !std::isnan(blend.alpha + blend.beta), "`alpha` or `beta` is NaN");
    replacement::enqueue(stream, [=](DeviceAccess& device) {
      if (workspace != nullptr) use_workspace(device, "workSpace", workspace, size);
      convolution.run(device, blend);
    });
  }

  cudaStream_t stream;
  Pass pass;
  const ConvolutionSettings& settings;
  const Tensor &x, &w, &y;
};

}  // namespace
}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

DESCRIPTOR_FUNCTIONS(Convolution, convolutions)

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t descriptor, int pad_h, int pad_w, int u,
                                              int v, int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  return call(__func__, [&] {
    convolutions[descriptor].set({{pad_h, pad_w}, {pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}}, mode, type);
  });
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor, int rank, const int pads[],
                                              const int strides[], const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  return call(__func__, [&] {
    const auto axes = [&](const int* values, const char* name) {
      return rank == 0 ? Sizes{} : sizes_at(values, rank, name);
    };
    convolutions[descriptor].set(
        {axes(pads, "padA"), axes(pads, "padA"), axes(strides, "filterStrideA"), axes(dilations, "dilationA")}, mode,
        type);
  });
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t descriptor, int wanted, int* rank,
                                              int pads[], int strides[], int dilations[], cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* type) {
  return call(__func__, [&] {
    const ConvolutionSettings& own = convolutions[descriptor];
    on_host(rank, "arrayLength") = int(own.geometry.strides.size());
    give_first(own.geometry.before, wanted, pads), give_first(own.geometry.strides, wanted, strides),
        give_first(own.geometry.dilations, wanted, dilations);
    on_host(mode, "mode") = own.geometry.flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
    on_host(type, "computeType") = own.compute;
  });
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t descriptor, int* pad_h, int* pad_w, int* u,
                                              int* v, int* dilation_h, int* dilation_w, cudnnConvolutionMode_t* mode,
                                              cudnnDataType_t* type) {
  return call(__func__, [&] {
    const ConvolutionSettings& own = convolutions[descriptor];
    give_each(own.geometry.before, {pad_h, pad_w}), give_each(own.geometry.strides, {u, v}),
        give_each(own.geometry.dilations, {dilation_h, dilation_w});
    on_host(mode, "mode") = own.geometry.flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
    on_host(type, "computeType") = own.compute;
  });
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int groups) {
  return call(__func__, [&] {
    require_valid(groups > 0, "`groupCount` is not positive"), convolutions[descriptor].groups = groups;
  });
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t descriptor, int* groups) {
  return call(__func__, [&] { on_host(groups, "groupCount") = convolutions[descriptor].groups; });
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor, cudnnMathType_t math) {
  return call(__func__, [&] {
    require_valid(unsigned(math) <= CUDNN_FMA_MATH, "`mathType` is unknown"), convolutions[descriptor].math = math;
  });
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t descriptor, cudnnMathType_t* math) {
  return call(__func__, [&] { on_host(math, "mathType") = convolutions[descriptor].math; });
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t descriptor, cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t filter, int* n, int* c, int* h, int* w) {
  return call(__func__,
              [&] { give_each(convolutions[descriptor].output_sizes(tensor_of(x), tensor_of(filter)), {n, c, h, w}); });
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t descriptor, cudnnTensorDescriptor_t x,
                                                    cudnnFilterDescriptor_t filter, int rank, int sizes[]) {
  return call(__func__,
              [&] { give_first(convolutions[descriptor].output_sizes(tensor_of(x), tensor_of(filter)), rank, sizes); });
}

// The functions of one pass. Its two inputs and its result are each one of x, w and y.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names.
#define OF_x cudnnTensorDescriptor_t of_x
#define OF_w cudnnFilterDescriptor_t of_w
#define OF_y cudnnTensorDescriptor_t of_y
#define PASS_FUNCTIONS(Name, Short, pass, count, first, second, result)                                                \
  cudnnStatus_t cudnnGetConvolution##Name##AlgorithmMaxCount(cudnnHandle_t handle, int* most) {                        \
    return call(__func__, [&] { stream_of(handle), on_host(most, "count") = count; });                                 \
  }                                                                                                                    \
  cudnnStatus_t cudnnGetConvolution##Name##Algorithm_v7(                                                               \
      cudnnHandle_t handle, OF_##first, OF_##second, cudnnConvolutionDescriptor_t descriptor, OF_##result, int wanted, \
      int* found, cudnnConvolution##Short##AlgoPerf_t* results) {                                                      \
    return call(__func__, [&] { Problem(handle, pass, descriptor, of_x, of_w, of_y).rank(wanted, found, results); });  \
  }                                                                                                                    \
  cudnnStatus_t cudnnFindConvolution##Name##Algorithm(                                                                 \
      cudnnHandle_t handle, OF_##first, OF_##second, cudnnConvolutionDescriptor_t descriptor, OF_##result, int wanted, \
      int* found, cudnnConvolution##Short##AlgoPerf_t* results) {                                                      \
    return call(__func__, [&] { Problem(handle, pass, descriptor, of_x, of_w, of_y).rank(wanted, found, results); });  \
  }                                                                                                                    \
  cudnnStatus_t cudnnFindConvolution##Name##AlgorithmEx(cudnnHandle_t handle, OF_##first, const void*, OF_##second,    \
                                                        const void*, cudnnConvolutionDescriptor_t descriptor,          \
                                                        OF_##result, void*, int wanted, int* found,                    \
                                                        cudnnConvolution##Short##AlgoPerf_t* results, void*, size_t) { \
    return call(__func__, [&] { Problem(handle, pass, descriptor, of_x, of_w, of_y).rank(wanted, found, results); });  \
  }                                                                                                                    \
  cudnnStatus_t cudnnGetConvolution##Name##WorkspaceSize(cudnnHandle_t handle, OF_##first, OF_##second,                \
                                                         cudnnConvolutionDescriptor_t descriptor, OF_##result,         \
                                                         cudnnConvolution##Short##Algo_t algorithm, size_t* size) {    \
    return call(__func__,                                                                                              \
                [&] { Problem(handle, pass, descriptor, of_x, of_w, of_y).ask_workspace(algorithm, size); });          \
  }                                                                                                                    \
  cudnnStatus_t cudnnConvolution##Name(cudnnHandle_t handle, const void* alpha, OF_##first, const void* first,         \
                                       OF_##second, const void* second, cudnnConvolutionDescriptor_t descriptor,       \
                                       cudnnConvolution##Short##Algo_t algorithm, void* workspace, size_t size,        \
                                       const void* beta, OF_##result, void* result) {                                  \
    return call(__func__, [&] {                                                                                        \
      Problem(handle, pass, descriptor, of_x, of_w, of_y).enqueue(algorithm, {x, w, y}, alpha, beta, workspace, size); \
    });                                                                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

PASS_FUNCTIONS(Forward, Fwd, Pass::forward, 10, x, w, y)
PASS_FUNCTIONS(BackwardData, BwdData, Pass::data, 8, w, y, x)
PASS_FUNCTIONS(BackwardFilter, BwdFilter, Pass::filter, 9, x, y, w)

cudnnStatus_t cudnnConvolutionBiasActivationForward(cudnnHandle_t handle, const void* alpha, OF_x, const void* x, OF_w,
                                                    const void* w, cudnnConvolutionDescriptor_t descriptor,
                                                    cudnnConvolutionFwdAlgo_t algorithm, void* /*workspace*/,
                                                    size_t /*size*/, const void* z_factor, cudnnTensorDescriptor_t of_z,
                                                    const void* z, cudnnTensorDescriptor_t of_bias, const void* bias,
                                                    cudnnActivationDescriptor_t of_activation, OF_y, void* y) {
  return call(__func__, [&] {
    const Problem problem(handle, Pass::forward, descriptor, of_x, of_w, of_y);
    const Convolution convolution = problem.on(algorithm, {x, w, y});
    const Operand added("z", of_z, z), offsets("bias", of_bias, bias), &result = convolution.tensors[2];
    const Activation activation = activation_of(of_activation);
    require_supported(activation.mode == CUDNN_ACTIVATION_RELU || activation.mode == CUDNN_ACTIVATION_IDENTITY,
                      "the activation is neither ReLU nor the identity");
    added.require_like(result);
    require_valid(offsets.spreads_to(result.sizes), "the bias does not fit the output");
    enqueue(problem.stream, [=, blend = result.blend(alpha, z_factor)](DeviceAccess& device) {
      const Values old = blend.beta != 0 ? added.read(device) : Values(result.count()),
                   spread = offsets.read(device, result.sizes);
      convolution.run(device, {});
      Values values = result.read(device);
      for (size_t index = 0; index < values.size(); ++index)
        values[index] = activation(blend.alpha * values[index] + blend.beta * old[index] + spread[index]);
      result.write(device, values);
    });
  });
}
