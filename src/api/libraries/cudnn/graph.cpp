// Runs the graph API's operations one after another: convolutions, and functions of each element.
#include "descriptor.h"

#include <numbers>

#include "convolution.h"
#include "numeric/lapack.h"

namespace drywarp::cudnn {
namespace {

using Name = cudnnBackendAttributeName_t;

// Gives a tensor's descriptor its data.
using Binder = std::function<Operand(const Descriptor&, const char* name)>;

struct Step {
  std::vector<int64_t> inputs;  // by their ids
  int64_t output;
  Work work;
};

int64_t id_of(const Descriptor& tensor) { return tensor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID); }

Tensor tensor_in(const Descriptor& tensor) {
  if (tensor.has(CUDNN_ATTR_TENSOR_VECTOR_COUNT) && tensor.value<int64_t>(CUDNN_ATTR_TENSOR_VECTOR_COUNT) > 1)
    refuse("a tensor with vectors of channels");
  const auto type = tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE);
  const bool is_virtual_flag = type == CUDNN_DATA_BOOLEAN && tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL);
  return {is_virtual_flag ? CUDNN_DATA_UINT8 : type, tensor.list<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS),
          tensor.list<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)};
}

struct ConvolutionNames {
  Pass pass;
  Name settings, alpha, beta;
  std::array<Name, 3> tensors;
};

#define CONVOLUTION_NAMES(pass, name, x, w, y)                                                                  \
  {                                                                                                             \
    pass, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_ALPHA, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_BETA, {                                                       \
      CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##x, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##w,             \
          CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##y                                                         \
    }                                                                                                           \
  }

Step convolution_step(const Descriptor& operation, const ConvolutionNames& names, const Binder& bind) {
  const Descriptor& settings = operation.part(names.settings);
  const Geometry geometry{
      settings.list<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
      settings.list<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS),
      settings.list<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
      settings.list<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS),
      settings.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION};
  geometry.validate();
  const auto tensor = [&](size_t index) -> const Descriptor& { return operation.part(names.tensors[index % 3]); };
  const Convolution convolution(names.pass, geometry,
                                {bind(tensor(0), "x"), bind(tensor(1), "w"), bind(tensor(2), "y")});
  const auto result = size_t(names.pass);
  return {{id_of(tensor(result + 1)), id_of(tensor(result + 2))},
          id_of(tensor(result)),
          [convolution, blend = Blend{operation.number(names.alpha, 1), operation.number(names.beta, 0)}](
              DeviceAccess& device) { convolution.run(device, blend); }};
}

// Of up to three elements.
std::function<double(double, double, double)> function_of(const Descriptor& settings) {
  const double lower = settings.number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0),
               upper = settings.number(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY);
  const double leak = settings.number(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0),
               elu = settings.number(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1);
  const double soft = settings.number(CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, 1),
               swish = settings.number(CUDNN_ATTR_POINTWISE_SWISH_BETA, 1);
  const auto logistic = [](double x) { return 1 / (1 + std::exp(-x)); };
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
#define FUNCTION(mode, formula)                                                                             \
  case CUDNN_POINTWISE_##mode:                                                                              \
    return [=]([[maybe_unused]] double x, [[maybe_unused]] double b, [[maybe_unused]] double t) -> double { \
      return formula;                                                                                       \
    }
  switch (const auto mode = settings.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE)) {
    FUNCTION(ADD, x + b);
    FUNCTION(ADD_SQUARE, x + b * b);
    FUNCTION(SUB, x - b);
    FUNCTION(MUL, x * b);
    FUNCTION(DIV, x / b);
    FUNCTION(MOD, std::fmod(x, b));
    FUNCTION(POW, std::pow(x, b));
    FUNCTION(MAX, std::fmax(x, b));
    FUNCTION(MIN, std::fmin(x, b));
    FUNCTION(IDENTITY, x);
    FUNCTION(ABS, std::abs(x));
    FUNCTION(NEG, -x);
    FUNCTION(CEIL, std::ceil(x));
    FUNCTION(FLOOR, std::floor(x));
    FUNCTION(EXP, std::exp(x));
    FUNCTION(LOG, std::log(x));
    FUNCTION(SQRT, std::sqrt(x));
    FUNCTION(RSQRT, 1 / std::sqrt(x));
    FUNCTION(RECIPROCAL, 1 / x);
    FUNCTION(SIN, std::sin(x));
    FUNCTION(COS, std::cos(x));
    FUNCTION(TAN, std::tan(x));
    FUNCTION(ERF, std::erf(x));
    FUNCTION(RELU_FWD, x <= lower ? lower + leak * (x - lower) : std::min(x, upper));
    FUNCTION(TANH_FWD, std::tanh(x));
    FUNCTION(SIGMOID_FWD, logistic(x));
    FUNCTION(ELU_FWD, x > 0 ? x : elu * std::expm1(x));
    FUNCTION(GELU_FWD, x * (1 + std::erf(x / sqrt2)) / 2);
    FUNCTION(GELU_APPROX_TANH_FWD, x * (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))) / 2);
    FUNCTION(SOFTPLUS_FWD, std::max(x, 0.0) + std::log1p(std::exp(-std::abs(soft * x))) / soft);
    FUNCTION(SWISH_FWD, x * logistic(swish * x));
    FUNCTION(CMP_EQ, x == b);
    FUNCTION(CMP_NEQ, x != b);
    FUNCTION(CMP_GT, x > b);
    FUNCTION(CMP_GE, x >= b);
    FUNCTION(CMP_LT, x < b);
    FUNCTION(CMP_LE, x <= b);
    FUNCTION(BINARY_SELECT, t != 0 ? x : b);
    default: refuse("pointwise mode " + std::to_string(mode));
  }
#undef FUNCTION
}

Step pointwise_step(const Descriptor& operation, const Binder& bind) {
  const auto function = function_of(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR));
  const Descriptor& output = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  const Operand result = bind(output, "y");
  Step step{{}, id_of(output)};
  std::vector<Operand> inputs;
  for (const Name name : {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                          CUDNN_ATTR_OPERATION_POINTWISE_TDESC}) {
    if (!operation.has(name) && !inputs.empty()) break;
    step.inputs.push_back(id_of(operation.part(name)));
    require_valid(inputs.emplace_back(bind(operation.part(name), "an input")).spreads_to(result.sizes),
                  "an input does not go with the output's sizes");
  }
  step.work = [=, first = operation.number(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1),
               second = operation.number(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1)](DeviceAccess& device) {
    std::array<Values, 3> values;
    // A fused convolution may add its own output, which has no value yet, times zero.
    for (size_t index = 0; index < inputs.size(); ++index)
      values[index] = index == 1 && second == 0 ? Values{} : inputs[index].read(device, result.sizes);
    const auto at = [&](size_t input, size_t index) { return values[input].empty() ? 0 : values[input][index]; };
    for (size_t index = 0; index < values[0].size(); ++index)
      values[0][index] = function(first * at(0, index), second * at(1, index), at(2, index));
    result.write(device, values[0]);
  };
  return step;
}

Step step_of(const Descriptor& operation, const Binder& bind) {
  switch (operation.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return convolution_step(operation, CONVOLUTION_NAMES(Pass::forward, FORWARD, X, W, Y), bind);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return convolution_step(operation, CONVOLUTION_NAMES(Pass::data, BWD_DATA, DX, W, DY), bind);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return convolution_step(operation, CONVOLUTION_NAMES(Pass::filter, BWD_FILTER, X, DW, DY), bind);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise_step(operation, bind);
    default: refuse("a descriptor of type " + std::to_string(operation.kind));
  }
}

// Each step comes after those that make its inputs.
std::vector<Step> in_order(std::vector<Step> steps) {
  for (auto next = steps.begin(); next != steps.end(); ++next) {
    const auto is_awaited = [&](const Step& step, int64_t id) {
      return std::any_of(next, steps.end(), [&](const Step& other) { return &other != &step && other.output == id; });
    };
    const auto ready = std::find_if(next, steps.end(), [&](const Step& step) {
      return std::ranges::none_of(step.inputs, [&](int64_t id) { return is_awaited(step, id); });
    });
    require_valid(ready != steps.end(), "the operations form a cycle");
    std::iter_swap(next, ready);
  }
  return steps;
}

}  // namespace

void validate_operation(const Descriptor& operation) {
  step_of(operation,
          [](const Descriptor& tensor, const char* name) { return Operand(name, tensor_in(tensor), &tensor); });
}

Work work_of(const Descriptor& graph, const Descriptor& pack) {
  const Sizes ids = pack.list<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto addresses = pack.list<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  // Virtual tensors, and those that are passed by value, lie on the host.
  const auto own = std::make_shared<std::map<int64_t, Elements>>();
  const Binder bind = [&](const Descriptor& descriptor, const char* name) {
    const Tensor tensor = tensor_in(descriptor);
    const bool is_virtual = descriptor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL);
    const size_t index = std::ranges::find(ids, id_of(descriptor)) - ids.begin(), length = length_of(tensor.shape());
    require_valid(is_virtual || index < std::min(ids.size(), addresses.size()), "the variant pack lacks a tensor");
    if (!is_virtual && !descriptor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) return Operand(name, tensor, addresses[index]);
    void* const room = own->try_emplace(id_of(descriptor), tensor.type(), length).first->second.data();
    if (!is_virtual)
      std::memcpy(room, &on_host(static_cast<char*>(addresses[index]), name), length * size_of(tensor.type()));
    Operand operand(name, tensor, room);
    operand.pointer.is_on_host = true;
    return operand;
  };
  std::vector<Step> steps;
  for (const auto& operation : graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].parts) steps.push_back(step_of(*operation, bind));
  return [own, ordered = in_order(std::move(steps))](DeviceAccess& device) {
    for (const Step& step : ordered) step.work(device);
  };
}

}  // namespace drywarp::cudnn
