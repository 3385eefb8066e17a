// The activation functions of the classic calls.
#pragma once

#include "tensor.h"

namespace drywarp::cudnn {

struct Activation {
  cudnnActivationMode_t mode = CUDNN_ACTIVATION_SIGMOID;
  cudnnNanPropagation_t nan = CUDNN_NOT_PROPAGATE_NAN;
  double coefficient = 0;
  double swish_beta = 1;

  double operator()(double x) const;
  // At `x`, where the function's value is `y`.
  double slope(double x, double y) const;
};

const Activation& activation_of(cudnnActivationDescriptor_t descriptor);

inline void require_nan_option(cudnnNanPropagation_t option) {
  require_valid(unsigned(option) <= CUDNN_PROPAGATE_NAN, "the option for NaNs is unknown");
}

}  // namespace drywarp::cudnn
