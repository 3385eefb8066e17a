#include "runtime/streams/executor.h"

#include "machine/program/kernel.h"
#include "runtime/controller.h"
#include "runtime/device/device.h"
#include "runtime/device_calls/running_grid.h"
#include "runtime/modules/function.h"
#include "runtime/observer.h"
#include "runtime/status.h"
#include "support/report.h"

namespace drywarp::runtime {
namespace {

thread_local bool running_host_function = false;

// Below this, handing a transfer to another thread costs more than doing it.
constexpr size_t small_transfer = 64 << 10;

cudaError_t code_of(isa::FaultKind kind) {
  using enum isa::FaultKind;
  switch (kind) {
    case illegal_address: return cudaErrorIllegalAddress;
    case misaligned_address: return cudaErrorMisalignedAddress;
    case invalid_address_space: return cudaErrorInvalidAddressSpace;
    case illegal_instruction: return cudaErrorIllegalInstruction;
    case invalid_function_pointer: return cudaErrorInvalidPc;
    case stack_overflow: return cudaErrorIllegalAddress;
    case checked_stack_overflow:
    case trap: return cudaErrorLaunchFailure;
    case assertion: return cudaErrorAssert;
    case tensor_memory_leak: return cudaErrorTensorMemoryLeak;
    case deadlock: return cudaErrorLaunchTimeout;
    case unsupported: return cudaErrorNotSupported;
  }
  return cudaErrorUnknown;
}

machine::Failure freed_memory_failure() {
  return {isa::FaultKind::illegal_address, "memory was freed before a copy or memset that uses it could run"};
}

}  // namespace

bool Executor::start(const TaskPtr& task) noexcept try {
  Work& work = task->work;
  if (const auto* call = std::get_if<HostCall>(&work)) {
    if (fault_ != cudaSuccess && !call->callback) return true;
    start_host_call(task, *call);
    return false;
  }
  if (fault_ != cudaSuccess) return true;
  if (const auto* copy = std::get_if<Copy>(&work)) return start_transfer(task, *copy);
  if (const auto* fill = std::get_if<Fill>(&work)) return start_transfer(task, *fill);
  if (const auto* call = std::get_if<LibraryWork>(&work)) return start_library_work(task, *call);
  if (const auto* launch = std::get_if<KernelLaunch>(&work)) {
    if (grids_.admit(task, launch->shape.priority.value_or(0))) start_grids(task);
    return false;
  }
  return true;
} catch (...) {
  internal_error_ = current_exception_code();
  return true;
}

// A grid that cannot start leaves its place to the next. Null starts none.
void Executor::start_grids(TaskPtr task) noexcept {
  while (task) {
    try {
      if (fault_ == cudaSuccess) return start_kernel(task, std::get<KernelLaunch>(task->work));
    } catch (...) {
      internal_error_ = current_exception_code();
    }
    device_.scheduler().finish(std::exchange(task, grids_.pass_on()));
  }
}

TaskPtr Executor::next_step(Task& task) noexcept try { return std::get<Steps>(task.work).next(task); } catch (...) {
  internal_error_ = current_exception_code();
  return nullptr;
}

template <class Transfer>
void Executor::transfer(Task& task, const Transfer& work, bool host_waits) {
  if (fault_ != cudaSuccess) return;
  if (Observer* observer = Observer::get()) observer->transfer_starts(task, work, host_waits);
  if (Controller* controller = Controller::get()) controller->overwrites(device_.memory(), work.to, work.extent);
  if (!perform(work, device_.memory(), device_.settings().threads)) record(freed_memory_failure());
}

template void Executor::transfer(Task&, const Copy&, bool);
template void Executor::transfer(Task&, const Fill&, bool);

bool Executor::in_host_function() { return running_host_function; }

void Executor::start_kernel(const TaskPtr& task, KernelLaunch& launch) {
  const DeviceDescription& card = device_.card();
  const auto grid = std::make_shared<RunningGrid>(device_, launch);
  Observer* observer = Observer::get();
  machine::Launch request{
      .kernel = observer == nullptr || observer->wants_probes(*task) ? launch.kernel : &launch.kernel->without_probes(),
      .segments = launch.segments,
      .parameters = observer != nullptr ? launch.parameters : std::move(launch.parameters),
      .grid = launch.shape.grid,
      .block = launch.shape.block,
      .cluster = launch.shape.cluster,
      .dynamic_shared = uint32_t(launch.shape.dynamic_shared),
      .stack_size = uint32_t(device_.limits().get(cudaLimitStackSize)),
      .cooperative_workspace = grid->cooperative_workspace(),
      .device = device_.index(),
      .peers = device_.reach().peers,
      .priority = launch.shape.priority.value_or(0),
      .backlog = std::max(double(launch.function->issued) / double(++launch.function->started) - 1, 0.0),
      .max_resident_blocks = launch.max_resident_blocks,
      .multiprocessors = uint32_t(card[cudaDevAttrMultiProcessorCount]),
      .warps_per_multiprocessor = card[cudaDevAttrMaxThreadsPerMultiProcessor] / isa::warp_size,
      .clock_khz = uint32_t(card[cudaDevAttrClockRate]),
      .owner = grid,
      .finished =
          [this, task, grid, observer](const std::optional<machine::Failure>& failure) {
            if (failure) record(*failure, observer != nullptr && observer->grid_failed(*task, *failure));
            start_grids(grids_.pass_on());
            Scheduler& scheduler = device_.scheduler();
            if (!grid->has_children()) return scheduler.finish(task);
            scheduler.continue_with(task, {[grid](Task& own) { return grid->children().next_step(own); }});
          },
      .polled = device_.scheduler().poll_listener(),
      .triggered =
          launch.trigger ? std::function<void()>(std::bind_front(&Trigger::fire, std::move(launch.trigger))) : nullptr,
      .has_primary_ended =
          launch.primary ? std::function<bool()>(std::bind_front(&Task::done, launch.primary)) : nullptr,
  };
  const auto observe = [observer, task, &launch](machine::Kernel& kernel) {
    launch.kernel = &kernel;
    return observer->grid_starts(*task, launch);
  };
  if (Controller* controller = Controller::get(); controller && controller->takes_over(device_, request, observe))
    return;
  if (observer != nullptr) request.observer = observer->grid_starts(*task, launch);
  device_.machine().submit(std::move(request));
}

template <class Transfer>
bool Executor::start_transfer(const TaskPtr& task, const Transfer& work) {
  // A second thread would make the order depend on timing.
  if (work.extent.bytes() <= small_transfer || device_.policy().repeats) {
    transfer(*task, work);
    return true;
  }
  copy_thread_.post([this, task, &work] {
    transfer(*task, work);
    device_.scheduler().finish(task);
  });
  return false;
}

void Executor::start_host_call(const TaskPtr& task, const HostCall& call) {
  host_function_thread_.post([this, task, &call] {
    device_.output().flush();
    running_host_function = true;
    call.callback ? call.callback(fault_) : call.function(call.argument);
    running_host_function = false;
    device_.scheduler().finish(task);
  });
}

bool Executor::start_library_work(const TaskPtr& task, const LibraryWork& work) {
  if (work.waits_for_others) {
    waiting_threads_.post([this, task, &work] { run(*task, work); },
                          [this, task] { device_.scheduler().finish(task); });
    return false;
  }
  if (device_.policy().repeats) {
    run(*task, work);
    return true;
  }
  library_thread_.post([this, task, &work] {
    run(*task, work);
    device_.scheduler().finish(task);
  });
  return false;
}

void Executor::run(Task& task, const LibraryWork& work) noexcept try {
  if (fault_ != cudaSuccess) return;
  Observer* observer = work.name.empty() ? nullptr : Observer::get();
  const auto follower = observer != nullptr ? observer->library_work_starts(task, work) : nullptr;
  if (const auto ending = run_library_work(work, device_, follower.get())) record(ending->failure, ending->is_reported);
} catch (...) {
  internal_error_ = current_exception_code();
}

void Executor::record(const machine::Failure& failure, bool is_reported) {
  if (failure.kind == isa::FaultKind::deadlock || failure.kind == isa::FaultKind::unsupported) {
    if (!is_reported) report_failure_once(failure.message);
    internal_error_ = code_of(failure.kind);
    return;
  }
  cudaError_t none = cudaSuccess;
  if (!fault_.compare_exchange_strong(none, code_of(failure.kind))) return;
  // A failed assertion has printed its own message, in a card's words.
  if (!is_reported && failure.kind != isa::FaultKind::assertion) {
    const bool is_of_memory =
        failure.kind == isa::FaultKind::illegal_address || failure.kind == isa::FaultKind::misaligned_address;
    report_error(failure.message +
                 (is_of_memory
                      ? "\n  help: `drywarp check` names the array, and finds the stray accesses that do not fault"
                      : ""));
  }
  device_.machine().abort(device_.index(), failure);
}

}  // namespace drywarp::runtime
