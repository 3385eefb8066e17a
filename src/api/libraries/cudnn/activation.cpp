// Layers that keep their input's sizes and have no weights: activations, softmax, local response and dropout.
#include "activation.h"

#include <random>

namespace drywarp::cudnn {
namespace {

struct Response {
  unsigned size = 5;
  double alpha = 1e-4, beta = 0.75, offset = 2;
};

struct Dropout {
  float rate = 0;
  std::shared_ptr<std::mt19937_64> generator;  // which changes in a stream's order
};

Handles<Activation> activations("activationDesc", CUDNN_STATUS_BAD_PARAM);
Handles<Response> responses("normDesc", CUDNN_STATUS_BAD_PARAM);
Handles<Dropout> dropouts("dropoutDesc", CUDNN_STATUS_BAD_PARAM);

constexpr size_t dropout_state_size = 256;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// `compute` turns the first input's values into the result's, and may look at the others'.
void enqueue_layer(cudnnHandle_t handle, const void* alpha, const std::vector<Operand>& inputs, const void* beta,
                   const Operand& result, const std::function<void(std::vector<Values>&)>& compute) {
  for (const Operand& input : inputs) input.require_like(result);
  enqueue(stream_of(handle), [=, blend = result.blend(alpha, beta)](DeviceAccess& device) {
    std::vector<Values> values;
    values.reserve(inputs.size());
    for (const Operand& input : inputs) values.push_back(input.read(device));
    compute(values);
    result.write(device, values[0], blend);
    count_products(device, CUDA_R_32F, double(result.count()));
  });
}

const Activation& layer_activation(cudnnActivationDescriptor_t descriptor) {
  require_valid(activations[descriptor].mode != CUDNN_ACTIVATION_IDENTITY,
                "the identity serves only a convolution with a bias");
  return activations[descriptor];
}

// The lines of a packed tensor along its channels, or along all axes but the first.
struct Lines {
  Lines(const Tensor& tensor, bool is_of_channels)
      : total(tensor.count()),
        length(is_of_channels && tensor.sizes.size() > 1 ? tensor.sizes[1] : total / tensor.sizes[0]),
        step(total / tensor.sizes[0] / length) {}

  // Calls `visit` with the indices of each line's elements.
  void for_each(const std::function<void(const Sizes&)>& visit) const {
    Sizes indices(length);
    for (int64_t line = 0; line < total / length; ++line) {
      for (int64_t place = 0; place < length; ++place)
        indices[place] = (line / step * length + place) * step + line % step;
      visit(indices);
    }
  }

  int64_t total, length, step;
};

Lines softmax_lines(cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode, const Tensor& tensor) {
  require_valid(unsigned(algorithm) <= CUDNN_SOFTMAX_LOG && unsigned(mode) <= CUDNN_SOFTMAX_MODE_CHANNEL,
                "the algorithm or the mode is unknown");
  return {tensor, mode == CUDNN_SOFTMAX_MODE_CHANNEL};
}

// For each place of a line, the sum of the terms in its window; or, mirrored, of those whose windows hold it.
Values window_sums(const Values& terms, const Response& response, bool is_mirrored) {
  const int64_t behind = is_mirrored ? response.size / 2 : (response.size - 1) / 2, count = std::ssize(terms);
  Values sums(count);
  for (int64_t place = 0; place < count; ++place) {
    for (int64_t other = std::max<int64_t>(place - behind, 0);
         other < std::min<int64_t>(place - behind + response.size, count); ++other)
      sums[place] += terms[other];
  }
  return sums;
}

Values divisors_of(const Values& x, const Sizes& line, const Response& response) {
  Values squares;
  for (const int64_t index : line) squares.push_back(x[index] * x[index]);
  Values divisors = window_sums(squares, response, false);
  for (double& divisor : divisors) divisor = response.offset + response.alpha / response.size * divisor;
  return divisors;
}

size_t mask_size(const Tensor& tensor) { return (tensor.count() + 7) / 8; }

void drop(cudnnHandle_t handle, const Dropout& dropout, const Operand& from, const Operand& to, void* reserve,
          size_t size, bool draws) {
  from.require_like(to);
  require_valid(reserve != nullptr && size >= mask_size(from) && (dropout.generator || !draws),
                "the reserve is too small, or the states have not been set");
  enqueue(stream_of(handle), [=](DeviceAccess& device) {
    Values values = from.read(device);
    uint8_t* const mask = device.use("reserveSpace", static_cast<uint8_t*>(reserve), Shape::array(mask_size(from)),
                                     draws ? Use::write : Use::read);
    if (draws) std::fill_n(mask, mask_size(from), 0);
    for (size_t index = 0; index < values.size(); ++index) {
      if (draws)
        mask[index / 8] |= unsigned(std::generate_canonical<double, 53>(*dropout.generator) >= dropout.rate)
                           << index % 8;
      values[index] = (mask[index / 8] >> index % 8 & 1) != 0 ? values[index] / (1 - dropout.rate) : 0;
    }
    to.write(device, values);
  });
}

}  // namespace

double Activation::operator()(double x) const {
  const double rectified = nan == CUDNN_PROPAGATE_NAN ? std::max(x, 0.0) : std::fmax(x, 0.0);
  switch (mode) {
    case CUDNN_ACTIVATION_SIGMOID: return sigmoid(x);
    case CUDNN_ACTIVATION_RELU: return rectified;
    case CUDNN_ACTIVATION_TANH: return std::tanh(x);
    case CUDNN_ACTIVATION_CLIPPED_RELU: return std::min(rectified, coefficient);
    case CUDNN_ACTIVATION_ELU: return x > 0 ? x : coefficient * std::expm1(x);
    case CUDNN_ACTIVATION_SWISH: return x * sigmoid(swish_beta * x);
    default: return x;
  }
}

double Activation::slope(double x, double y) const {
  switch (mode) {
    case CUDNN_ACTIVATION_SIGMOID: return y * (1 - y);
    case CUDNN_ACTIVATION_RELU: return x > 0 ? 1 : 0;
    case CUDNN_ACTIVATION_TANH: return 1 - y * y;
    case CUDNN_ACTIVATION_CLIPPED_RELU: return x > 0 && x < coefficient ? 1 : 0;
    case CUDNN_ACTIVATION_ELU: return x > 0 ? 1 : y + coefficient;
    case CUDNN_ACTIVATION_SWISH: return sigmoid(swish_beta * x) * (1 + swish_beta * x * sigmoid(-swish_beta * x));
    default: return 1;
  }
}

const Activation& activation_of(cudnnActivationDescriptor_t descriptor) { return activations[descriptor]; }

}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

DESCRIPTOR_FUNCTIONS(Activation, activations)
DESCRIPTOR_FUNCTIONS(LRN, responses)
DESCRIPTOR_FUNCTIONS(Dropout, dropouts)

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t descriptor, cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t nan, double coefficient) {
  return call(__func__, [&] {
    require_valid(unsigned(mode) <= CUDNN_ACTIVATION_SWISH, "the mode is unknown");
    require_nan_option(nan);
    activations[descriptor] = {mode, nan, coefficient, activations[descriptor].swish_beta};
  });
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t descriptor, cudnnActivationMode_t* mode,
                                           cudnnNanPropagation_t* nan, double* coefficient) {
  return call(__func__, [&] {
    const Activation& own = activations[descriptor];
    on_host(mode, "mode") = own.mode, on_host(nan, "reluNanOpt") = own.nan,
                  on_host(coefficient, "coef") = own.coefficient;
  });
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t descriptor, double beta) {
  return call(__func__, [&] { activations[descriptor].swish_beta = beta; });
}

cudnnStatus_t cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t descriptor, double* beta) {
  return call(__func__, [&] { on_host(beta, "swish_beta") = activations[descriptor].swish_beta; });
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t descriptor, const void* alpha,
                                     cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                     cudnnTensorDescriptor_t of_y, void* y) {
  return call(__func__, [&] {
    enqueue_layer(handle, alpha, {{"x", of_x, x}}, beta, {"y", of_y, y},
                  [activation = layer_activation(descriptor)](std::vector<Values>& values) {
                    std::ranges::transform(values[0], values[0].begin(), activation);
                  });
  });
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t descriptor, const void* alpha,
                                      cudnnTensorDescriptor_t of_y, const void* y, cudnnTensorDescriptor_t of_dy,
                                      const void* dy, cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                      cudnnTensorDescriptor_t of_dx, void* dx) {
  return call(__func__, [&] {
    std::vector<Operand> inputs{{"dy", of_dy, dy}, {"x", of_x, x}};
    const bool has_y = y != nullptr && of_y != nullptr;
    if (has_y) inputs.emplace_back("y", of_y, y);
    enqueue_layer(handle, alpha, inputs, beta, {"dx", of_dx, dx},
                  [has_y, activation = layer_activation(descriptor)](std::vector<Values>& values) {
                    for (size_t index = 0; index < values[0].size(); ++index)
                      values[0][index] *=
                          activation.slope(values[1][index], has_y ? values[2][index] : activation(values[1][index]));
                  });
  });
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                                  const void* alpha, cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t of_y, void* y) {
  return call(__func__, [&] {
    const Lines lines = softmax_lines(algorithm, mode, tensor_of(of_x));
    const bool is_double = tensor_of(of_x).data_type == CUDNN_DATA_DOUBLE;
    enqueue_layer(handle, alpha, {{"x", of_x, x}}, beta, {"y", of_y, y}, [=](std::vector<Values>& all) {
      Values& values = all[0];
      // The fast algorithm subtracts nothing, so it overflows where the type does.
      const auto exponential = [&](double value) { return is_double ? std::exp(value) : std::exp(float(value)); };
      lines.for_each([&](const Sizes& line) {
        double most = algorithm == CUDNN_SOFTMAX_FAST ? 0 : values[line[0]], sum = 0;
        for (const int64_t index : line) most = algorithm == CUDNN_SOFTMAX_FAST ? 0 : std::max(most, values[index]);
        for (const int64_t index : line) sum += exponential(values[index] -= most);
        for (const int64_t index : line)
          values[index] =
              algorithm == CUDNN_SOFTMAX_LOG ? values[index] - std::log(sum) : exponential(values[index]) / sum;
      });
    });
  });
}

cudnnStatus_t cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode,
                                   const void* alpha, cudnnTensorDescriptor_t of_y, const void* y,
                                   cudnnTensorDescriptor_t of_dy, const void* dy, const void* beta,
                                   cudnnTensorDescriptor_t of_dx, void* dx) {
  return call(__func__, [&] {
    const Lines lines = softmax_lines(algorithm, mode, tensor_of(of_y));
    enqueue_layer(handle, alpha, {{"dy", of_dy, dy}, {"y", of_y, y}}, beta, {"dx", of_dx, dx},
                  [lines, is_log = algorithm == CUDNN_SOFTMAX_LOG](std::vector<Values>& all) {
                    Values &changes = all[0], &outputs = all[1];
                    lines.for_each([&](const Sizes& line) {
                      double sum = 0;
                      for (const int64_t index : line) sum += changes[index] * (is_log ? 1 : outputs[index]);
                      for (const int64_t index : line)
                        changes[index] = is_log ? changes[index] - std::exp(outputs[index]) * sum
                                                : outputs[index] * (changes[index] - sum);
                    });
                  });
  });
}

cudnnStatus_t cudnnSetLRNDescriptor(cudnnLRNDescriptor_t descriptor, unsigned size, double alpha, double beta,
                                    double offset) {
  return call(__func__, [&] {
    require_valid(
        size >= CUDNN_LRN_MIN_N && size <= CUDNN_LRN_MAX_N && beta >= CUDNN_LRN_MIN_BETA && offset >= CUDNN_LRN_MIN_K,
        "a setting is out of range");
    responses[descriptor] = {size, alpha, beta, offset};
  });
}

cudnnStatus_t cudnnGetLRNDescriptor(cudnnLRNDescriptor_t descriptor, unsigned* size, double* alpha, double* beta,
                                    double* offset) {
  return call(__func__, [&] {
    const Response& own = responses[descriptor];
    on_host(size, "lrnN") = own.size, on_host(alpha, "lrnAlpha") = own.alpha, on_host(beta, "lrnBeta") = own.beta,
                  on_host(offset, "lrnK") = own.offset;
  });
}

cudnnStatus_t cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t descriptor,
                                          cudnnLRNMode_t /*mode*/, const void* alpha, cudnnTensorDescriptor_t of_x,
                                          const void* x, const void* beta, cudnnTensorDescriptor_t of_y, void* y) {
  return call(__func__, [&] {
    require_supported(tensor_of(of_x).data_type != CUDNN_DATA_BFLOAT16, "the type is bfloat16");
    enqueue_layer(handle, alpha, {{"x", of_x, x}}, beta, {"y", of_y, y},
                  [lines = Lines(tensor_of(of_x), true), response = responses[descriptor]](std::vector<Values>& all) {
                    lines.for_each([&](const Sizes& line) {
                      const Values divisors = divisors_of(all[0], line, response);
                      for (size_t place = 0; place < line.size(); ++place)
                        all[0][line[place]] *= std::pow(divisors[place], -response.beta);
                    });
                  });
  });
}

cudnnStatus_t cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t descriptor,
                                           cudnnLRNMode_t /*mode*/, const void* alpha, cudnnTensorDescriptor_t /*of_y*/,
                                           const void* /*y*/, cudnnTensorDescriptor_t of_dy, const void* dy,
                                           cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                           cudnnTensorDescriptor_t of_dx, void* dx) {
  return call(__func__, [&] {
    enqueue_layer(handle, alpha, {{"dy", of_dy, dy}, {"x", of_x, x}}, beta, {"dx", of_dx, dx},
                  [lines = Lines(tensor_of(of_x), true), response = responses[descriptor]](std::vector<Values>& all) {
                    Values &changes = all[0], &inputs = all[1];
                    lines.for_each([&](const Sizes& line) {
                      Values terms = divisors_of(inputs, line, response);
                      for (size_t place = 0; place < line.size(); ++place)
                        terms[place] = (changes[line[place]] *= std::pow(terms[place], -response.beta)) *
                                       inputs[line[place]] / terms[place];
                      const Values sums = window_sums(terms, response, true);
                      for (size_t place = 0; place < line.size(); ++place)
                        changes[line[place]] -=
                            2 * response.alpha * response.beta / response.size * inputs[line[place]] * sums[place];
                    });
                  });
  });
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t* size) {
  return call(__func__, [&] { stream_of(handle), on_host(size, "sizeInBytes") = dropout_state_size; });
}

cudnnStatus_t cudnnDropoutGetReserveSpaceSize(cudnnTensorDescriptor_t tensor, size_t* size) {
  return call(__func__, [&] { on_host(size, "sizeInBytes") = mask_size(tensor_of(tensor)); });
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle, float rate,
                                        void* states, size_t size, unsigned long long seed) {
  return call(__func__, [&] {
    Dropout& dropout = dropouts[descriptor];
    cudaStream_t stream = stream_of(handle);
    dropout.rate = rate;
    if (states == nullptr) return;
    require_valid(size >= dropout_state_size, "`stateSizeInBytes` is too small");
    dropout.generator = std::make_shared<std::mt19937_64>(seed);
    enqueue(stream, [=](DeviceAccess& device) { use_workspace(device, "states", states, dropout_state_size); });
  });
}

cudnnStatus_t cudnnDropoutForward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                  cudnnTensorDescriptor_t of_x, const void* x, cudnnTensorDescriptor_t of_y, void* y,
                                  void* reserve, size_t size) {
  return call(__func__,
              [&] { drop(handle, dropouts[descriptor], {"x", of_x, x}, {"y", of_y, y}, reserve, size, true); });
}

cudnnStatus_t cudnnDropoutBackward(cudnnHandle_t handle, cudnnDropoutDescriptor_t descriptor,
                                   cudnnTensorDescriptor_t of_dy, const void* dy, cudnnTensorDescriptor_t of_dx,
                                   void* dx, void* reserve, size_t size) {
  return call(__func__,
              [&] { drop(handle, dropouts[descriptor], {"dy", of_dy, dy}, {"dx", of_dx, dx}, reserve, size, false); });
}
