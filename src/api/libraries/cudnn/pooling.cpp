// Pooling over windows of two or three axes.
#include "activation.h"

#include <cfloat>

namespace drywarp::cudnn {
namespace {

struct Pooling {
  cudnnPoolingMode_t mode{};
  cudnnNanPropagation_t nan{};
  Sizes window, pads, strides;

  Pooling validated() const {
    require_valid(unsigned(mode) <= CUDNN_POOLING_MAX_DETERMINISTIC, "the mode is unknown");
    require_nan_option(nan);
    require_valid(std::ranges::min(window) > 0 && std::ranges::min(strides) > 0,
                  "a side of the window or a stride is not positive");
    return *this;
  }

  bool takes_maximum() const { return mode == CUDNN_POOLING_MAX || mode == CUDNN_POOLING_MAX_DETERMINISTIC; }

  Sizes output_sizes(const Tensor& x) const {
    require_valid(x.sizes.size() == window.size() + 2 && !window.empty(),
                  "the input and the window differ in their axes");
    Sizes sizes = x.sizes;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const int64_t room = sizes[2 + axis] + 2 * pads[axis] - window[axis];
      require_valid(room >= 0, "the window is larger than the padded input");
      sizes[2 + axis] = room / strides[axis] + 1;
    }
    return sizes;
  }

  // The output may have other spatial sizes than those.
  void require_fit(const Tensor& x, const Tensor& y) const {
    require_valid(output_sizes(x).size() == y.sizes.size() && x.sizes[0] == y.sizes[0] && x.sizes[1] == y.sizes[1] &&
                      x.data_type == y.data_type,
                  "the input and the output differ in their batch, channels or type");
  }

  // Calls `visit(output, start, places, divisor)`: an element of y, its plane of x, the window's places in that, and
  // what an average is divided by.
  template <class Visit>
  void for_each_window(const Tensor& x, const Tensor& y, const Visit& visit) const {
    const int64_t planes = x.sizes[0] * x.sizes[1], inputs = x.count() / planes, outputs = y.count() / planes;
    std::vector<Sizes> windows{{0}};
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const int64_t length = x.sizes[2 + axis];
      for (const Sizes& outer : std::exchange(windows, {})) {
        for (int64_t output = 0, first = -pads[axis]; output < y.sizes[2 + axis]; ++output, first += strides[axis]) {
          Sizes& places = windows.emplace_back();
          for (const int64_t start : outer) {
            for (int64_t place = std::max<int64_t>(first, 0); place < std::min(first + window[axis], length); ++place)
              places.push_back(start * length + place);
          }
        }
      }
    }
    const auto area = double(product_of(window));
    for (int64_t output = 0; output < planes * outputs; ++output) {
      const Sizes& places = windows[output % outputs];
      visit(output, output / outputs * inputs, places,
            mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? area : double(places.size()));
    }
  }

  // The first place of a window's maximum, or -1.
  int64_t place_of_maximum(const double* plane, const Sizes& places) const {
    int64_t best = -1;
    for (const int64_t place : places) {
      if (std::isnan(plane[place]) && nan == CUDNN_PROPAGATE_NAN) return place;
      if (best < 0 ? !std::isnan(plane[place]) : plane[place] > plane[best]) best = place;
    }
    return best;
  }
};

Handles<Pooling> poolings("poolingDesc", CUDNN_STATUS_BAD_PARAM);

}  // namespace
}  // namespace drywarp::cudnn

using namespace drywarp::cudnn;

DESCRIPTOR_FUNCTIONS(Pooling, poolings)

cudnnStatus_t cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t descriptor, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int height, int width, int pad_h, int pad_w,
                                          int stride_h, int stride_w) {
  return call(__func__, [&] {
    poolings[descriptor] = Pooling{mode, nan, {height, width}, {pad_h, pad_w}, {stride_h, stride_w}}.validated();
  });
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t descriptor, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nan, int rank, const int window[], const int pads[],
                                          const int strides[]) {
  return call(__func__, [&] {
    poolings[descriptor] = Pooling{mode, nan, sizes_at(window, rank, "windowDimA"), sizes_at(pads, rank, "paddingA"),
                                   sizes_at(strides, rank, "strideA")}
                               .validated();
  });
}

cudnnStatus_t cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t descriptor, cudnnPoolingMode_t* mode,
                                          cudnnNanPropagation_t* nan, int* height, int* width, int* pad_h, int* pad_w,
                                          int* stride_h, int* stride_w) {
  return call(__func__, [&] {
    const Pooling& own = poolings[descriptor];
    on_host(mode, "mode") = own.mode, on_host(nan, "maxpoolingNanOpt") = own.nan;
    give_each(own.window, {height, width}), give_each(own.pads, {pad_h, pad_w}),
        give_each(own.strides, {stride_h, stride_w});
  });
}

cudnnStatus_t cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t descriptor, int wanted, cudnnPoolingMode_t* mode,
                                          cudnnNanPropagation_t* nan, int* rank, int window[], int pads[],
                                          int strides[]) {
  return call(__func__, [&] {
    const Pooling& own = poolings[descriptor];
    on_host(mode, "mode") = own.mode, on_host(nan, "maxpoolingNanOpt") = own.nan,
                  on_host(rank, "nbDims") = int(own.window.size());
    give_first(own.window, wanted, window), give_first(own.pads, wanted, pads),
        give_first(own.strides, wanted, strides);
  });
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t descriptor, cudnnTensorDescriptor_t x, int* n,
                                                int* c, int* h, int* w) {
  return call(__func__, [&] { give_each(poolings[descriptor].output_sizes(tensor_of(x)), {n, c, h, w}); });
}

cudnnStatus_t cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t descriptor, cudnnTensorDescriptor_t x,
                                                int rank, int sizes[]) {
  return call(__func__, [&] { give_first(poolings[descriptor].output_sizes(tensor_of(x)), rank, sizes); });
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor, const void* alpha,
                                  cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t of_y, void* y) {
  return call(__func__, [&] {
    const Operand input("x", of_x, x), output("y", of_y, y);
    const Pooling pooling = poolings[descriptor];
    pooling.require_fit(input, output);
    enqueue(stream_of(handle), [=, blend = output.blend(alpha, beta)](DeviceAccess& device) {
      const Values values = input.read(device);
      Values results(output.count());
      const double lowest = output.data_type == CUDNN_DATA_DOUBLE ? -DBL_MAX : -FLT_MAX;
      pooling.for_each_window(input, output, [&](int64_t index, int64_t start, const Sizes& places, double divisor) {
        if (pooling.takes_maximum()) {
          const int64_t best = pooling.place_of_maximum(&values[start], places);
          results[index] = best >= 0 ? values[start + best] : lowest;
          return;
        }
        for (const int64_t place : places) results[index] += values[start + place];
        results[index] /= divisor;
      });
      output.write(device, results, blend);
    });
  });
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t descriptor, const void* alpha,
                                   cudnnTensorDescriptor_t of_y, const void* y, cudnnTensorDescriptor_t of_dy,
                                   const void* dy, cudnnTensorDescriptor_t of_x, const void* x, const void* beta,
                                   cudnnTensorDescriptor_t of_dx, void* dx) {
  return call(__func__, [&] {
    const Operand change("dy", of_dy, dy), result("dx", of_dx, dx);
    const Pooling pooling = poolings[descriptor];
    pooling.require_fit(result, change);
    // An average needs neither x nor y.
    const Operand input = pooling.takes_maximum() ? Operand("x", of_x, x) : result;
    if (pooling.takes_maximum()) input.require_like(result), Operand("y", of_y, y).require_like(change);
    enqueue(stream_of(handle), [=, blend = result.blend(alpha, beta)](DeviceAccess& device) {
      const Values changes = change.read(device), values = pooling.takes_maximum() ? input.read(device) : Values{};
      Values results(result.count());
      pooling.for_each_window(result, change, [&](int64_t index, int64_t start, const Sizes& places, double divisor) {
        if (pooling.takes_maximum()) {
          if (const int64_t best = pooling.place_of_maximum(&values[start], places); best >= 0)
            results[start + best] += changes[index];
          return;
        }
        for (const int64_t place : places) results[start + place] += changes[index] / divisor;
      });
      result.write(device, results, blend);
    });
  });
}
