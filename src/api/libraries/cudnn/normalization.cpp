// Batch normalization, with its statistics for each channel or each activation.
#include "activation.h"
#include "replacement/signature.h"

namespace drywarp::cudnn {
namespace {

Tensor statistics_for(const Tensor& x, cudnnBatchNormMode_t mode) {
  require_valid(unsigned(mode) <= CUDNN_BATCHNORM_SPATIAL_PERSISTENT, "the mode is unknown");
  require_valid(x.sizes.size() >= 2, "the tensor has no channels");
  Sizes sizes = x.sizes;
  sizes[0] = 1;
  if (mode != CUDNN_BATCHNORM_PER_ACTIVATION) std::fill(sizes.begin() + 2, sizes.end(), 1);
  return {x.data_type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT, sizes, packed_strides(sizes)};
}

struct Moments {
  Values means, variances, inverses;  // the last of the deviations
};

struct Normalization {
  Normalization(cudnnBatchNormMode_t mode, Operand input, cudnnTensorDescriptor_t of_statistics, double given_epsilon)
      : x(std::move(input)), statistics(tensor_of(of_statistics)), epsilon(given_epsilon) {
    require_valid(x.sizes.size() == 4 || x.sizes.size() == 5, "`x` has neither four nor five dimensions");
    require_valid(epsilon >= 0, "`epsilon` is negative");
    const Tensor derived = statistics_for(x, mode);
    require_valid(statistics.sizes == derived.sizes && statistics.data_type == derived.data_type,
                  "the statistics' descriptor is not the one that cudnnDeriveBNTensorDescriptor gives");
  }

  Operand statistic(const char* name, const void* address) const { return {name, statistics, address}; }

  // Either both are given, or neither is.
  std::vector<Operand> pair(std::array<const char*, 2> names, const void* first, const void* second) const {
    if (first == nullptr && second == nullptr) return {};
    return {statistic(names[0], first), statistic(names[1], second)};
  }

  double samples() const { return double(x.count()) / double(statistics.count()); }

  // Calls `visit(index, statistic)` for each element of x.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_element(x.sizes, spreading(statistics.sizes, packed_strides(statistics.sizes)), visit);
  }

  Values inverses_of(Values variances) const {
    for (double& value : variances) value = 1 / std::sqrt(value + epsilon);
    return variances;
  }

  Moments moments_of(const Values& values) const {
    Values means(statistics.count()), variances(means.size());
    for_each([&, share = 1 / samples()](int64_t index, int64_t own) { means[own] += values[index] * share; });
    for_each([&, share = 1 / samples()](int64_t index, int64_t own) {
      variances[own] += std::pow(values[index] - means[own], 2) * share;
    });
    return {means, variances, inverses_of(variances)};
  }

  void apply(Values& values, const Moments& moments, const Values& scales, const Values& biases) const {
    for_each([&](int64_t index, int64_t own) {
      values[index] = (values[index] - moments.means[own]) * moments.inverses[own] * scales[own] + biases[own];
    });
  }

  Operand x;
  Tensor statistics;
  double epsilon;
};

// What follows the normalization in the extended calls: a sum with another tensor, and then an activation.
struct Fusion {
  Fusion() = default;
  Fusion(cudnnBatchNormOps_t operations, const Tensor& x, const char* name, cudnnTensorDescriptor_t of_z, const void* z,
         cudnnActivationDescriptor_t descriptor) {
    require_valid(unsigned(operations) <= CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, "`bnOps` is unknown");
    if (operations == CUDNN_BATCHNORM_OPS_BN) return;
    require_supported(x.is_packed(true), "an activation needs the channels last");
    activation = activation_of(descriptor);
    if (operations == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION) added.emplace(name, of_z, z).require_like(x);
  }

  std::optional<Activation> activation;
  std::optional<Operand> added;
};

void train(cudnnHandle_t handle, const Normalization& layer, const Fusion& fusion, Blend blend, const Operand& y,
           const void* scale, const void* bias, double factor, void* running_mean, void* running_variance,
           void* saved_mean, void* saved_inverse) {
  y.require_like(layer.x);
  const Operand scales = layer.statistic("bnScale", scale), biases = layer.statistic("bnBias", bias);
  const std::vector<Operand> saved = layer.pair({"resultSaveMean", "resultSaveInvVariance"}, saved_mean, saved_inverse);
  const auto optional = [&](const char* name, void* address) {
    return address != nullptr ? std::optional(layer.statistic(name, address)) : std::nullopt;
  };
  enqueue(stream_of(handle), [=, means = optional("resultRunningMean", running_mean),
                              variances = optional("resultRunningVariance", running_variance)](DeviceAccess& device) {
    Values values = layer.x.read(device);
    const Moments moments = layer.moments_of(values);
    layer.apply(values, moments, scales.read(device), biases.read(device));
    if (fusion.added) std::ranges::transform(values, fusion.added->read(device), values.begin(), std::plus());
    if (fusion.activation) std::ranges::transform(values, values.begin(), *fusion.activation);
    y.write(device, values, blend);
    if (means) means->write(device, moments.means, {factor, 1 - factor});
    if (variances)
      variances->write(device, moments.variances, {factor * layer.samples() / (layer.samples() - 1), 1 - factor});
    if (!saved.empty()) saved[0].write(device, moments.means), saved[1].write(device, moments.inverses);
  });
}

// `y` is needed with an activation, and its `added` receives the gradient behind that.
void go_back(cudnnHandle_t handle, const Normalization& layer, const Fusion& fusion, const std::optional<Operand>& y,
             const Operand& dy, const Operand& dx, Blend of_data, Blend of_parameters, const void* scale,
             void* scale_change, void* bias_change, const void* saved_mean, const void* saved_inverse) {
  dy.require_like(layer.x), dx.require_like(layer.x);
  const Operand scales = layer.statistic("bnScale", scale), of_scale = layer.statistic("dBnScale", scale_change),
                of_bias = layer.statistic("dBnBias", bias_change);
  const std::vector<Operand> saved = layer.pair({"savedMean", "savedInvVariance"}, saved_mean, saved_inverse);
  enqueue(stream_of(handle), [=](DeviceAccess& device) {
    Values values = layer.x.read(device), changes = dy.read(device);
    const Moments moments =
        saved.empty() ? layer.moments_of(values) : Moments{saved[0].read(device), {}, saved[1].read(device)};
    if (fusion.activation && y) {
      std::ranges::transform(changes, y->read(device), changes.begin(), [&](double change, double output) {
        return change * fusion.activation->slope(output, output);
      });
      if (fusion.added) fusion.added->write(device, changes);
    }
    const Values factors = scales.read(device);
    Values weighted(factors.size()), sums(factors.size());
    layer.for_each([&](int64_t index, int64_t own) {
      values[index] = (values[index] - moments.means[own]) * moments.inverses[own];
      sums[own] += changes[index];
      weighted[own] += changes[index] * values[index];
    });
    layer.for_each([&, share = 1 / layer.samples()](int64_t index, int64_t own) {
      changes[index] =
          factors[own] * moments.inverses[own] * (changes[index] - (sums[own] + values[index] * weighted[own]) * share);
    });
    dx.write(device, changes, of_data);
    of_scale.write(device, weighted, of_parameters);
    of_bias.write(device, sums, of_parameters);
  });
}

Status no_space(const char* function, cudnnHandle_t handle, size_t* size) {
  return call(function, [&] { stream_of(handle), on_host(size, "sizeInBytes") = 0; });
}

}  // namespace
}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;
using Described = cudnnTensorDescriptor_t;

cudnnStatus_t cudnnDeriveBNTensorDescriptor(Described derived, Described x, cudnnBatchNormMode_t mode) {
  return call(__func__, [&] { set_tensor(derived, statistics_for(tensor_of(x), mode)); });
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                      const void* alpha, const void* beta, Described of_x,
                                                      const void* x, Described of_y, void* y, Described of_statistics,
                                                      const void* scale, const void* bias, const void* mean,
                                                      const void* variance, double epsilon) {
  return call(__func__, [&] {
    const Normalization layer(mode, {"x", of_x, x}, of_statistics, epsilon);
    const Operand result("y", of_y, y);
    result.require_like(layer.x);
    const std::array given{layer.statistic("bnScale", scale), layer.statistic("bnBias", bias),
                           layer.statistic("estimatedMean", mean), layer.statistic("estimatedVariance", variance)};
    enqueue(stream_of(handle), [=, blend = result.blend(alpha, beta)](DeviceAccess& device) {
      Values values = layer.x.read(device);
      layer.apply(values, {given[2].read(device), {}, layer.inverses_of(given[3].read(device))}, given[0].read(device),
                  given[1].read(device));
      result.write(device, values, blend);
    });
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha,
                                                     const void* beta, Described of_x, const void* x, Described of_y,
                                                     void* y, Described of_statistics, const void* scale,
                                                     const void* bias, double factor, void* running_mean,
                                                     void* running_variance, double epsilon, void* saved_mean,
                                                     void* saved_inverse) {
  return call(__func__, [&] {
    const Normalization layer(mode, {"x", of_x, x}, of_statistics, epsilon);
    train(handle, layer, {}, layer.x.blend(alpha, beta), {"y", of_y, y}, scale, bias, factor, running_mean,
          running_variance, saved_mean, saved_inverse);
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                                       cudnnBatchNormOps_t operations, const void* alpha,
                                                       const void* beta, Described of_x, const void* x, Described of_z,
                                                       const void* z, Described of_y, void* y, Described of_statistics,
                                                       const void* scale, const void* bias, double factor,
                                                       void* running_mean, void* running_variance, double epsilon,
                                                       void* saved_mean, void* saved_inverse,
                                                       cudnnActivationDescriptor_t activation, void* /*workspace*/,
                                                       size_t /*size*/, void* /*reserve*/, size_t /*reserved*/) {
  return call(__func__, [&] {
    const Normalization layer(mode, {"xData", of_x, x}, of_statistics, epsilon);
    train(handle, layer, {operations, layer.x, "zData", of_z, z, activation}, layer.x.blend(alpha, beta),
          {"yData", of_y, y}, scale, bias, factor, running_mean, running_variance, saved_mean, saved_inverse);
  });
}

cudnnStatus_t cudnnBatchNormalizationBackward(cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha,
                                              const void* beta, const void* parameter_alpha, const void* parameter_beta,
                                              Described of_x, const void* x, Described of_dy, const void* dy,
                                              Described of_dx, void* dx, Described of_statistics, const void* scale,
                                              void* scale_change, void* bias_change, double epsilon,
                                              const void* saved_mean, const void* saved_inverse) {
  return call(__func__, [&] {
    const Normalization layer(mode, {"x", of_x, x}, of_statistics, epsilon);
    go_back(handle, layer, {}, {}, {"dy", of_dy, dy}, {"dx", of_dx, dx}, layer.x.blend(alpha, beta),
            layer.x.blend(parameter_alpha, parameter_beta), scale, scale_change, bias_change, saved_mean,
            saved_inverse);
  });
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations, const void* alpha,
    const void* beta, const void* parameter_alpha, const void* parameter_beta, Described of_x, const void* x,
    Described of_y, const void* y, Described of_dy, const void* dy, Described of_dz, void* dz, Described of_dx,
    void* dx, Described of_statistics, const void* scale, const void* /*bias*/, void* scale_change, void* bias_change,
    double epsilon, const void* saved_mean, const void* saved_inverse, cudnnActivationDescriptor_t activation,
    void* /*workspace*/, size_t /*size*/, void* /*reserve*/, size_t /*reserved*/) {
  return call(__func__, [&] {
    const Normalization layer(mode, {"xData", of_x, x}, of_statistics, epsilon);
    const Fusion fusion(operations, layer.x, "dzData", of_dz, dz, activation);
    std::optional<Operand> output;
    if (fusion.activation) output.emplace("yData", of_y, y).require_like(layer.x);
    go_back(handle, layer, fusion, output, {"dyData", of_dy, dy}, {"dxData", of_dx, dx}, layer.x.blend(alpha, beta),
            layer.x.blend(parameter_alpha, parameter_beta), scale, scale_change, bias_change, saved_mean,
            saved_inverse);
  });
}

#define SPACE_QUERY(name, count, last) \
  cudnnStatus_t name(PARAMETERS_OF(name, count)) { return no_space(__func__, argument0, last); }

SPACE_QUERY(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, 9, argument8)
SPACE_QUERY(cudnnGetBatchNormalizationBackwardExWorkspaceSize, 11, argument10)
SPACE_QUERY(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, 6, argument5)
