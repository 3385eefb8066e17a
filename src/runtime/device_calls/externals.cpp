#include "runtime/device_calls/externals.h"

#include <fmt/format.h>

#include <bit>

#include "runtime/device/device.h"
#include "runtime/device_calls/printf.h"
#include "runtime/device_calls/running_grid.h"
#include "runtime/graphs/graph.h"
#include "runtime/observer.h"

namespace drywarp::runtime {
namespace {

using machine::ExternalCall;

void print(ExternalCall& call) {
  if (call.argument(0) == 0) return call.set_result(uint64_t(-1));
  const std::optional<Printed> printed = format_printf(call, call.argument(0), call.argument(1));
  if (!printed) return call.fail(isa::FaultKind::illegal_address);
  Device& device = RunningGrid::of(call).device();
  const bool overflows = device.output().print(printed->text, device.limits().get(cudaLimitPrintfFifoSize));
  if (Observer* observer = Observer::get()) observer->printed(call, overflows);
  call.set_result(printed->arguments);
}

void fail_assertion(ExternalCall& call) {
  const auto text = [&](size_t argument) { return read_string(call, call.argument(argument)).value_or("?"); };
  const auto place = [](isa::Dim3 index) { return fmt::format("[{},{},{}]", index.x, index.y, index.z); };
  RunningGrid::of(call).device().output().print_error(
      fmt::format("{}:{}: {}: block: {}, thread: {} Assertion `{}` failed.\n", text(1), call.argument(2), text(3),
                  place(call.block_index()), place(call.thread_index()), text(0)));
  call.fail(isa::FaultKind::assertion);
}

// The alignment is an optional second argument.
void allocate(ExternalCall& call) {
  Device& device = RunningGrid::of(call).device();
  const uint64_t alignment = call.argument(1);
  if (alignment != 0 && !std::has_single_bit(alignment)) return call.set_result(0);
  call.set_result(device.heap().allocate(call.argument(0), alignment, call));
}

void release(ExternalCall& call) {
  const Address address = call.argument(0);
  if (address != 0 && !RunningGrid::of(call).device().heap().release(address, call))
    call.fail(isa::FaultKind::illegal_address);
}

void set_condition(ExternalCall& call) try {
  Condition::from_handle(pointer_to(call.argument(0))).value = unsigned(call.argument(1));
} catch (const CudaError&) {
  call.fail(isa::FaultKind::illegal_address);
}

machine::ExternalFunctions make_functions() {
  machine::ExternalFunctions functions{
      {"vprintf", print},   {"__assertfail", fail_assertion},
      {"malloc", allocate}, {"__cuda_syscall_aligned_malloc", allocate},
      {"free", release},    {"cudaGraphSetConditional", set_condition},
  };
  add_device_runtime(functions);
  return functions;
}

}  // namespace

const machine::ExternalFunctions& external_functions() {
  static const auto& functions = *new machine::ExternalFunctions(make_functions());
  return functions;
}

}  // namespace drywarp::runtime
