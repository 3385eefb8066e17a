// Dynamic parallelism: the part of the runtime API that kernels can call.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>

#include "runtime/device/device.h"
#include "runtime/device_calls/externals.h"
#include "runtime/device_calls/running_grid.h"
#include "runtime/modules/module.h"
#include "runtime/modules/occupancy.h"
#include "runtime/observer.h"
#include "runtime/status.h"

namespace drywarp::runtime {
namespace {

// One thread's call, with typed access to its arguments.
class DeviceCall {
 public:
  DeviceCall(machine::ExternalCall& call, bool per_thread_default)
      : call_(call), grid_(RunningGrid::of(call)), per_thread_default_(per_thread_default) {}

  Device& device() const { return grid_.device(); }
  ChildWork& children() const { return grid_.children(); }
  uint64_t operator[](size_t index) const { return call_.argument(index); }

  ChildWork::Thread thread() const {
    const auto rank = [](isa::Dim3 point, isa::Dim3 extent) {
      return (uint64_t{point.z} * extent.y + point.y) * extent.x + point.x;
    };
    const machine::Launch& launch = call_.launch();
    const uint64_t block = rank(call_.block_index(), launch.grid);
    return {block, block * launch.block.volume() + rank(call_.thread_index(), launch.block), &call_};
  }

  uint64_t stream(size_t index) const {
    return (*this)[index] == 0 && per_thread_default_ ? ChildWork::per_thread_stream : (*this)[index];
  }

  template <class Value>
  Value structure(size_t index) const {
    const std::vector<std::byte> bytes = call_.argument_bytes(index);
    Value value;
    require(bytes.size() >= sizeof value);
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    return value;
  }

  // The grid, the block and the shared memory, from `index` on.
  LaunchShape shape(size_t index) const {
    return {structure<isa::Dim3>(index), structure<isa::Dim3>(index + 1), (*this)[index + 2]};
  }

  Function& kernel_at(uint64_t address) const {
    Module& module = grid_.function().module();
    const ptx::Function* kernel = module.program(device()).function_at(address);
    require(kernel != nullptr && kernel->is_kernel, cudaErrorInvalidDeviceFunction);
    return module.function(kernel->name);
  }

  // Stores through the first argument.
  template <class Value>
  void answer(const Value& value) const {
    require(call_.write((*this)[0], std::as_bytes(std::span(&value, 1))));
  }

  void enqueue(size_t stream_index, Work work) const {
    children().enqueue(thread(), stream(stream_index), std::move(work));
  }

 private:
  machine::ExternalCall& call_;
  RunningGrid& grid_;
  bool per_thread_default_;
};

using Call = const DeviceCall&;

Buffer parameter_buffer(Call call, size_t size) {
  const Allocation request{.size = std::max<size_t>(size, 1), .owner = Owner::runtime, .device = call.device().index()};
  return {call.device().memory(), request};
}

void launch(Call call, const ChildWork::Draft& draft, size_t stream_index) {
  KernelLaunch child;
  try {
    child = plan_launch(call.kernel_at(draft.function), call.device(), draft.shape);
  } catch (const CudaError& error) {
    fail(error.code() == cudaErrorInvalidValue ? cudaErrorInvalidConfiguration : error.code());
  }
  const std::span<const std::byte> written = draft.parameters.bytes();
  std::copy_n(written.begin(), std::min(written.size(), child.parameters.size()), child.parameters.begin());
  call.enqueue(stream_index, std::move(child));
}

void copy(Call call, Copy copy, uint64_t direction, size_t stream_index) {
  require(direction == cudaMemcpyDeviceToDevice || direction == cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  locate(copy, cudaMemcpyDeviceToDevice, call.device().memory());
  call.enqueue(stream_index, std::move(copy));
}

void fill(Call call, Fill fill, size_t stream_index) {
  locate(fill, call.device().memory());
  call.enqueue(stream_index, fill);
}

void occupancy(Call call) { call.answer(active_blocks(call.kernel_at(call[1]), call.device(), int(call[2]), call[3])); }

// Those that return an error code.
constexpr std::pair<std::string_view, void (*)(Call)> commands[] = {
    {"LaunchDeviceV2", [](Call call) { launch(call, call.children().take_draft(call[0]), 1); }},
    {"LaunchDevice",
     [](Call call) {
       Buffer parameters = call[1] == 0 ? Buffer() : call.children().take_draft(call[1]).parameters;
       launch(call, {std::move(parameters), call[0], call.shape(2)}, 5);
     }},
    {"StreamCreateWithFlags",
     [](Call call) {
       require(call[1] == cudaStreamNonBlocking);
       call.answer(call.children().create_handle());
     }},
    {"EventCreateWithFlags",
     [](Call call) {
       require(call[1] == cudaEventDisableTiming);
       call.answer(call.children().create_handle());
     }},
    // Streams and events end with their grid.
    {"StreamDestroy", [](Call call) { require(call[0] > ChildWork::fire_and_forget_stream); }},
    {"EventDestroy", [](Call call) { require(call[0] != 0); }},
    {"EventRecord", [](Call call) { call.children().record(call.thread(), call[0], call.stream(1)); }},
    {"EventRecordWithFlags", [](Call call) { call.children().record(call.thread(), call[0], call.stream(1)); }},
    {"StreamWaitEvent", [](Call call) { call.children().wait_for(call.thread(), call.stream(0), call[1]); }},
    {"Malloc",
     [](Call call) {
       const Address address = call.device().heap().allocate(call[1], 256, *call.thread().call);
       require(address != 0, cudaErrorMemoryAllocation);
       call.answer(address);
     }},
    {"Free", [](Call call) { require(call[0] == 0 || call.device().heap().release(call[0], *call.thread().call)); }},
    {"MemcpyAsync", [](Call call) { copy(call, {{call[0]}, {call[1]}, {call[2]}}, call[3], 4); }},
    {"Memcpy2DAsync",
     [](Call call) { copy(call, {{call[0], call[1]}, {call[2], call[3]}, {call[4], call[5]}}, call[6], 7); }},
    {"MemsetAsync", [](Call call) { fill(call, {{call[0]}, {call[2]}, uint8_t(call[1])}, 3); }},
    {"Memset2DAsync", [](Call call) { fill(call, {{call[0], call[1]}, {call[3], call[4]}, uint8_t(call[2])}, 5); }},
    {"GetDevice", [](Call call) { call.answer(int(call.device().index())); }},
    {"GetDeviceCount", [](Call call) { call.answer(int(call.device().settings().gpus)); }},
    {"DeviceGetAttribute",
     [](Call call) {
       require(call[2] < call.device().settings().gpus, cudaErrorInvalidDevice);
       require(call[1] != 0 && call[1] < DeviceDescription::attribute_limit);
       call.answer(call.device().card().attributes[call[1]]);
     }},
    {"DeviceGetLimit", [](Call call) { call.answer(call.device().limits().get(cudaLimit(call[1]))); }},
    {"DeviceGetCacheConfig", [](Call call) { call.answer(call.device().cache_preference.load()); }},
    {"DeviceGetSharedMemConfig", [](Call call) { call.answer(cudaSharedMemBankSizeFourByte); }},
    {"RuntimeGetVersion", [](Call call) { call.answer(int{CUDART_VERSION}); }},
    {"FuncGetAttributes", [](Call call) { call.answer(call.kernel_at(call[1]).attributes(call.device())); }},
    {"OccupancyMaxActiveBlocksPerMultiprocessor", occupancy},
    {"OccupancyMaxActiveBlocksPerMultiprocessorWithFlags", occupancy},
};

// Those that return something else, or 0 on an error.
constexpr std::pair<std::string_view, uint64_t (*)(Call)> queries[] = {
    {"GetParameterBufferV2",
     [](Call call) {
       const size_t size = call.kernel_at(call[0]).prepare(call.device()).signature->signature_size;
       return call.children().add_draft({parameter_buffer(call, size), call[0], call.shape(1)});
     }},
    {"GetParameterBuffer", [](Call call) { return call.children().add_draft({parameter_buffer(call, call[1])}); }},
    {"GetLastError", [](Call call) -> uint64_t { return call.children().last_error(call.thread(), true); }},
    {"PeekAtLastError", [](Call call) -> uint64_t { return call.children().last_error(call.thread(), false); }},
    {"GetErrorName", [](Call call) { return call.device().heap().intern(error_name(cudaError_t(call[0]))); }},
    {"GetErrorString", [](Call call) { return call.device().heap().intern(error_text(cudaError_t(call[0]))); }},
};

template <class Result>
void add(machine::ExternalFunctions& functions, std::string_view name, Result (*function)(Call)) {
  for (const bool per_thread_default : {false, true}) {
    const std::string symbol = "__cudaCDP2" + std::string(name) + (per_thread_default ? "_ptsz" : "");
    functions[symbol] = [=](machine::ExternalCall& external) {
      const DeviceCall call(external, per_thread_default);
      uint64_t result = 0;
      try {
        if constexpr (std::is_void_v<Result>) {
          function(call);
        } else {
          result = function(call);
        }
      } catch (...) {
        const cudaError_t code = current_exception_code();
        call.children().set_last_error(call.thread(), code);
        if (Observer* observer = Observer::get()) observer->device_call_failed(external, code);
        if (std::is_void_v<Result>) result = code;
      }
      external.set_result(result);
    };
  }
}

}  // namespace

void add_device_runtime(machine::ExternalFunctions& functions) {
  for (const auto& [name, function] : commands) add(functions, name, function);
  for (const auto& [name, function] : queries) add(functions, name, function);
}

}  // namespace drywarp::runtime
