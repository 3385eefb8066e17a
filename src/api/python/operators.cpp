// For a framework's operators that Python computes on the host, in place and in a stream's order.
// python/drywarp_glue/native.py declares the same.
#include "../cudart/call.h"

#include <set>

namespace drywarp::api {

// Sizes and strides count elements.
struct TensorUse {
  const char* name;
  const std::byte* start;
  size_t element_size;
  size_t rank;
  const size_t* sizes;
  const size_t* strides;
  Use use;
};

struct OperatorCall {
  const char* name;
  const TensorUse* tensors;
  size_t tensor_count;
  double operations;
  Arithmetic unit;
  bool (*compute)();  // null where the caller has computed it already
};

namespace {

std::string_view interned(const char* name) {
  static std::mutex mutex;
  static std::set<std::string, std::less<>> names;
  const std::scoped_lock lock(mutex);
  return *names.emplace(name).first;
}

// By rising step, with neighbours joined and without those that lead to no other element.
std::vector<Shape::Axis> axes_of(const TensorUse& tensor) {
  std::vector<Shape::Axis> axes, joined{{1, 1}};
  for (size_t index = 0; index < tensor.rank; ++index) {
    if (tensor.sizes[index] > 1 && tensor.strides[index] != 0)
      axes.push_back({tensor.sizes[index], tensor.strides[index]});
  }
  std::ranges::sort(axes, {}, &Shape::Axis::step);
  for (const Shape::Axis& axis : axes) {
    if (axis.step == joined.back().count * joined.back().step) {
      joined.back().count *= axis.count;
    } else {
      joined.push_back(axis);
    }
  }
  return joined;
}

// The first axis is a run of neighbours. Those that a Shape has no room for make one operand for each step.
void add_operands(std::vector<Operand>& operands, Operand operand, std::span<const Shape::Axis> axes) {
  if (axes.size() <= 1 + operand.shape.axes.size()) {
    operand.shape.run = axes[0].count;
    std::ranges::copy(axes.subspan(1), operand.shape.axes.begin());
    return operands.push_back(operand);
  }
  for (size_t index = 0; index < axes.back().count; ++index) {
    add_operands(operands, operand, axes.first(axes.size() - 1));
    operand.start = static_cast<const std::byte*>(operand.start) + axes.back().step * operand.element_size;
  }
}

LibraryWork work_of(const OperatorCall& call) {
  std::vector<Operand> operands;
  for (const TensorUse& tensor : std::span(call.tensors, call.tensor_count)) {
    add_operands(operands, {interned(tensor.name), tensor.start, {}, tensor.use, tensor.element_size}, axes_of(tensor));
  }
  return {interned(call.name), [operands = std::move(operands), operations = call.operations, unit = call.unit,
                                compute = call.compute](DeviceAccess& device) {
            for (const Operand& operand : operands) device.reach(operand);
            device.count(operations, unit);
            if (compute != nullptr && !compute()) device.fault("fails");
          }};
}

std::shared_ptr<Stream> stream_on(int index, cudaStream_t handle) {
  Device& device = Runtime::get().device(index);
  device.require_usable();
  return handle == nullptr ? device.legacy_stream().shared_from_this() : stream_of(handle);
}

// The framework's own check of the last error must not see ours.
template <class Body>
cudaError_t call_aside(const Body& body) {
  const cudaError_t before = cudaPeekAtLastError(), code = call(body);
  record_error(before);
  return code;
}

}  // namespace
}  // namespace drywarp::api

using namespace drywarp::api;

// NOLINTBEGIN(bugprone-reserved-identifier): libdrywarp.so exports only names like CUDA's.

// Returns once work that is issued now could start; with cudaErrorNotReady at once if the stream is being captured.
DRYWARP_EXPORT cudaError_t __cudaDrywarpCatchUp(int device, cudaStream_t stream) {
  return call_aside([&] { return stream_on(device, stream)->catch_up(); });
}

DRYWARP_EXPORT cudaError_t __cudaDrywarpIssueOperator(int device, cudaStream_t stream, const OperatorCall* given) {
  return call_aside([&] { stream_on(device, stream)->run(work_of(*given)); });
}

DRYWARP_EXPORT void* __cudaDrywarpHostAddress(void* address) {
  return Runtime::get().memory().space().host_address(address_of(address));
}

// NOLINTEND(bugprone-reserved-identifier)
