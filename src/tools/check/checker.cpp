// Passes the runtime's events on to the checkers.
#include "check/checker.h"

#include <dlfcn.h>

#include "check/cluster_checker.h"
#include "check/host/device_calls.h"
#include "check/host/host_accesses.h"
#include "check/host/host_calls.h"
#include "check/host/host_threads.h"
#include "check/host/pageable_memory.h"
#include "check/interim_reports.h"
#include "check/memory/transfers.h"
#include "check/messages.h"
#include "check/probes/instrument.h"
#include "runtime/device/device.h"
#include "runtime/modules/function.h"

namespace drywarp::check {
namespace {

using runtime::Allocation;
using runtime::MemoryKind;
using runtime::Owner;
using runtime::Task;

struct KernelSites final : machine::KernelObserver {
  std::shared_ptr<const Sites> sites;
};

class GridChecker final : public machine::GridObserver {
 public:
  GridChecker(Process& process, std::shared_ptr<Activity> activity)
      : process_(process), activity_(std::move(activity)) {}

  std::shared_ptr<machine::ClusterObserver> observe_clusters(const machine::Grid& grid) override {
    if (!activity_->is_checked) return nullptr;
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find(clusters_, 1, [](const auto& cluster) { return cluster.use_count(); });
    std::atomic_thread_fence(std::memory_order_acquire);
    return idle != clusters_.end()
               ? *idle
               : clusters_.emplace_back(std::make_shared<ClusterChecker>(process_, activity_, grid, listener_));
  }

  void polled() override {
    if (activity_->sites->has().waits_for_memory) activity_->is_waiting = true;
  }

  const Activity& activity() const { return *activity_; }
  void set_listener(Listener listener) { listener_ = std::move(listener); }

  // Once the grid has ended.
  void retire() {
    const std::scoped_lock lock(mutex_);
    for (const auto& cluster : std::exchange(clusters_, {})) cluster->bounds.retire();
  }

 private:
  Process& process_;
  std::shared_ptr<Activity> activity_;
  Listener listener_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<ClusterChecker>> clusters_;
};

// Null in a launch that is not checked.
ClusterChecker* checker_of(const machine::ExternalCall& call) {
  return call.warp().block->observer != nullptr ? &ClusterChecker::of(call.warp()) : nullptr;
}

Accessor thread_of(const machine::ExternalCall& call, const ClusterChecker& checker) {
  return checker.context.who(call.warp(), call.lane(), checker.call_site);
}

std::optional<Author> author_of(const machine::ExternalCall& call) {
  const ClusterChecker* checker = checker_of(call);
  if (checker == nullptr) return std::nullopt;
  const Context& context = checker->context;
  const std::string thread = context.activity->thread_name(thread_of(call, *checker));
  return Author{{}, context.sites.place(checker->call_site, ", by " + thread), context.sites.kernel_name()};
}

RegionInfo region_of(const Allocation& allocation) {
  constexpr std::array types{RegionInfo::Type::device, RegionInfo::Type::managed, RegionInfo::Type::pinned,
                             RegionInfo::Type::registered};
  return {
      .type = allocation.owner == Owner::heap ? RegionInfo::Type::heap : types[size_t(allocation.kind)],
      .owner = allocation.owner,
      .device = allocation.device,
      .start = allocation.address,
      .size = allocation.size,
      .is_read_only = allocation.kind == MemoryKind::registered && (allocation.flags & cudaHostRegisterReadOnly) != 0,
      .is_array = allocation.is_array};
}

class Checker final : public runtime::Observer {
 public:
  explicit Checker(const Options& options)
      : process_(options),
        host_(process_),
        threads_(process_.timeline),
        device_calls_(process_),
        selector_(options.launches) {
    if (auto* listener = static_cast<PoolListener*>(dlsym(RTLD_DEFAULT, pool_listener_name))) {
      *listener = [](PoolEvent event, uint64_t start, size_t size) {
        static_cast<Checker*>(get())->change_pools(event, start, size);
      };
    }
  }

  std::string identity() const override {
    return "check " + process_.options.kinds.to_string() + (process_.options.histories ? " with histories" : "");
  }
  bool wants_gaps() const override { return true; }

  std::unique_ptr<machine::KernelObserver> instrument(const machine::Kernel& kernel,
                                                      std::span<const machine::FunctionCode> functions) override {
    auto observer = std::make_unique<KernelSites>();
    observer->sites = check::instrument(kernel, functions, process_.options);
    return observer;
  }

  void task_submitted(Task& task, const runtime::Device& device, std::span<const runtime::TaskPtr> predecessors,
                      Task* parent, const machine::ExternalCall* caller) override {
    process_.space = &device.memory().space();
    const bool is_hosts_work =
        parent == nullptr && caller == nullptr && !std::holds_alternative<runtime::Marker>(task.work);
    if (parent == nullptr && caller != nullptr) {
      const Activity& activity = static_cast<const GridChecker&>(*caller->launch().observer).activity();
      Knowledge inherited{activity.before, activity.watermark};
      if (ClusterChecker* checker = checker_of(*caller)) inherited.clock = checker->ordering.snapshot(caller->warp());
      process_.timeline.submit(task, predecessors, nullptr, inherited, activity.issued_at);
    } else {
      process_.timeline.submit(task, predecessors, parent, std::nullopt,
                               is_hosts_work ? HostTrace::capture() : HostTrace());
    }
    const auto* launch = std::get_if<runtime::KernelLaunch>(&task.work);
    if (launch != nullptr && !selector_.selects_next(launch->function->name())) Timeline::leave_unchecked(task);
    if (!is_hosts_work) return;
    if (launch != nullptr || std::holds_alternative<runtime::Steps>(task.work) ||
        std::holds_alternative<runtime::LibraryWork>(task.work))
      threads_.launches();
    scheduler_ = &device.scheduler();
    host_.work_begins();
  }

  bool wants_probes(const Task& task) override { return Timeline::is_checked(task); }

  void task_started(Task& task) override {
    process_.timeline.start(task);
    // A host function is the host, and may tell its other threads.
    if (!std::holds_alternative<runtime::HostCall>(task.work)) return;
    process_.timeline.host_saw(task);
    host_.lift_known();
  }

  void task_awaits(Task& task, Task& step) override { process_.timeline.await(task, step); }

  void task_finished(Task& task) override {
    if (const std::shared_ptr<Activity> activity = process_.timeline.activity_of(task)) {
      if (const auto grid = activity->observer.lock()) static_cast<GridChecker&>(*grid).retire();
      if (!activity->is_checked) process_.regions.trust_all();
      host_.watch(activity);
      process_.reporter.send_counts(false);
    }
    process_.timeline.finish(task);
  }

  std::shared_ptr<machine::GridObserver> grid_starts(Task& task, const runtime::KernelLaunch& launch) override {
    coverage_.count_launch(launch.function->name(), wants_probes(task));
    const auto activity = std::make_shared<Activity>();
    activity->device = launch.device->index();
    activity->sites = static_cast<const KernelSites*>(launch.kernel->observer())->sites;
    activity->grid = launch.shape.grid;
    activity->block = launch.shape.block;
    activity->cluster = launch.shape.cluster.value_or(isa::Dim3{});
    activity->site_bits = unsigned(std::bit_width(activity->sites->size()));
    activity->thread_bits = unsigned(std::bit_width(std::max<uint64_t>(activity->block.volume(), isa::warp_size) - 1));
    activity->block_bits = unsigned(std::bit_width(activity->grid.volume() - 1));
    auto grid = std::make_shared<GridChecker>(process_, activity);
    activity->observer = grid;
    process_.timeline.begin(task, activity, activity->grid.volume());
    if (!activity->is_checked) {
      // It may write anything, and whoever sees its flags comes after all that came before it.
      process_.regions.trust_all();
      if (activity->sites->has().signals) process_.timeline.host_learns(*activity);
    }
    return grid;
  }

  void transfer_starts(Task& task, const runtime::Copy& copy, bool host_waits) override {
    check_copy(process_, task, copy, host_waits);
  }
  void transfer_starts(Task& task, const runtime::Fill& fill, bool host_waits) override {
    check_fill(process_, task, fill, host_waits);
  }

  std::unique_ptr<runtime::LibraryObserver> library_work_starts(Task& task, const runtime::LibraryWork& work) override {
    coverage_.count_library_call();
    return check_library_work(process_, task, work);
  }

  bool grid_failed(Task& task, const machine::Failure& /*failure*/) override {
    if (process_.timeline.activity_of(task)->failure_is_reported) process_.has_faulted = true;
    return process_.has_faulted;
  }

  void host_saw(Task& task) override {
    process_.options.wants(Kind::race) ? threads_.saw(task) : process_.timeline.host_saw(task);
    host_.lift_known();
  }

  bool may_forget(const Task& task) override { return process_.timeline.host_knows(task); }

  void allocated(const Allocation& allocation) override {
    if (allocation.kind == MemoryKind::pinned || allocation.kind == MemoryKind::managed) host_.allocated(allocation);
    if (allocation.owner != Owner::module && allocation.owner != Owner::heap) {
      RegionInfo region = region_of(allocation);
      if (allocation.owner != Owner::runtime || allocation.is_array) region.allocated_by = {HostTrace::capture()};
      process_.regions.add(std::move(region));
    }
  }

  void heap_block_allocated(const Allocation& block, const machine::ExternalCall& caller) override {
    RegionInfo region = region_of(block);
    if (std::optional<Author> author = author_of(caller)) {
      region.allocated_by = std::move(*author);
    } else {
      region.owner = Owner::runtime;  // so it is no leak
    }
    process_.regions.add(std::move(region));
  }

  void heap_block_released(const Allocation& block, const machine::ExternalCall& caller) override {
    process_.regions.release(block.address, block.size, author_of(caller));
  }

  void released(const Allocation& allocation, Task* task) override {
    if (allocation.owner == Owner::runtime) process_.images.released(allocation.address);
    std::optional<Author> author;
    if (allocation.kind != MemoryKind::registered && (allocation.owner != Owner::runtime || allocation.is_array))
      author = {task != nullptr ? process_.timeline.issued_at(*task) : HostTrace::capture()};
    for (const RegionMap::Pointer& region : process_.regions.release(allocation.address, allocation.size, author)) {
      if (task != nullptr) check_release(process_, *task, region);
      if (region->is_host_visible()) host_.released(region);
    }
  }

  void exported(const Allocation& allocation) override { note_export(process_, allocation.address); }

  void image_destroyed(runtime::Address handle) override { process_.images.destroyed(handle); }

  void printed(const machine::ExternalCall& caller, bool overflows) override {
    if (ClusterChecker* checker = checker_of(caller))
      device_calls_.printed(checker->context, thread_of(caller, *checker), overflows);
  }

  void device_call_failed(const machine::ExternalCall& caller, cudaError_t code) override {
    if (ClusterChecker* checker = checker_of(caller))
      DeviceCalls::failed(checker->context, thread_of(caller, *checker), code);
  }

  void copy_issued(const runtime::Copy& copy) override { check_pageable_sides(process_, copy); }

  void segment_loaded(const machine::Program& program, machine::Segment segment, const Allocation& memory) override {
    const std::vector<ptx::Variable>& variables = program.module().variables;
    for (uint32_t index = 0; index < variables.size(); ++index) {
      const machine::Placement& placement = program.placement(index);
      if (placement.size == 0 || placement.segment != segment) continue;
      RegionInfo region = region_of(memory);
      if (segment == machine::Segment::constant) region.type = RegionInfo::Type::constant;
      region.start += placement.offset;
      region.size = placement.size;
      region.variable = variable_name(variables[index].name);
      process_.regions.add(std::move(region));
    }
  }

  void device_resets(const runtime::Device& device) override { check_leaks(process_, device.index()); }
  void call_failed(const runtime::CudaError& error) override { check_failed_call(process_, error); }
  void library_call_failed(std::string_view function, std::string_view status,
                           const runtime::CudaError& error) override {
    check_failed_library_call(process_, function, status, error);
  }

  std::string call_site(size_t longest) override { return encode_place(HostTrace::capture().place(""), longest); }

  void call_begins() override { threads_.call_begins(); }

  void call_ends() override {
    if (process_.regions.has_host_visible() && process_.options.wants(Kind::race)) finish_own_work();
    if (threads_.call_ends()) host_.lift_known();
  }

  void process_exits() override {
    // A fault in work that nobody has waited for is still a finding.
    process_.timeline.let_tasks_finish();
    device_calls_.process_exits();
    check_leaks(process_, std::nullopt);
    process_.reporter.send_counts(true);
  }

  std::string report_new_findings() {
    process_.timeline.let_tasks_finish();
    const uint64_t occurrences = process_.reporter.occurrences();
    if (std::exchange(reported_occurrences_, occurrences) == occurrences) return {};
    process_.reporter.send_counts(true);
    return InterimReports::ask();
  }

 private:
  // The work goes first, so that its records are there when the host next touches memory that they share.
  void finish_own_work() {
    if (process_.timeline.claim_work_of_this_thread()) {
      scheduler_.load()->hurry();
      process_.timeline.let_tasks_finish();
    }
    host_.work_may_have_ended();
  }

  // A pool may hand out again what queued work still uses, so that work goes first.
  void change_pools(PoolEvent event, uint64_t start, size_t size) {
    process_.timeline.let_tasks_finish();
    process_.pools.change(event, start, size);
    if (const RegionMap::Pointer region = process_.regions.find(start); region && event == PoolEvent::add_pool)
      region->has_pools = true;
  }

  uint64_t reported_occurrences_ = 0;
  Process process_;
  HostAccesses host_;
  HostThreads threads_;
  DeviceCalls device_calls_;
  LaunchSelector selector_;
  Coverage coverage_;
  std::atomic<runtime::Scheduler*> scheduler_ = nullptr;
};

}  // namespace

std::unique_ptr<runtime::Observer> make_checker() {
  const std::optional<Options> options = Options::from_environment();
  return options ? std::make_unique<Checker>(*options) : nullptr;
}

void listen_to(machine::GridObserver& grid, Listener listener) {
  if (auto* const checker = dynamic_cast<GridChecker*>(&grid)) checker->set_listener(std::move(listener));
}

std::string report_new_findings() {
  auto* const checker = dynamic_cast<Checker*>(runtime::Observer::get());
  return checker != nullptr ? checker->report_new_findings() : "";
}

}  // namespace drywarp::check
