#include "profile/recorder.h"

#include <unistd.h>

#include <condition_variable>
#include <set>
#include <utility>

#include "machine/program/kernel.h"
#include "profile/count/probes.h"
#include "profile/messages.h"
#include "profile/model/stream_clock.h"
#include "profile/model/watched_grid.h"
#include "profile/selection.h"
#include "runtime/device/device.h"
#include "runtime/modules/function.h"
#include "support/paths.h"
#include "support/report.h"

namespace drywarp::profile {
namespace {

using runtime::Task;

// What a process may send of its launches, and how far the timeline may lag behind them.
constexpr size_t byte_budget = 64 << 20;
constexpr size_t least_span_budget = 20'000;
constexpr size_t items_between_placements = 1 << 16;

// For each launch that the program has not waited for. One may never end.
constexpr std::chrono::seconds patience_at_exit{10};

thread_local bool call_is_paid = false;

struct Note : runtime::TaskNote {
  TaskItems items;
  const runtime::Device* device = nullptr;
  std::shared_ptr<WatchedGrid> grid;  // while it runs
  uint64_t launch = 0;
  bool is_chosen = false;
  bool is_listed = false;
  bool has_failed = false;
  std::string_view function;  // of a library
  LibraryCost cost;
};

class LibraryCounter final : public runtime::LibraryObserver {
 public:
  explicit LibraryCounter(LibraryCost& cost) : cost_(cost) {}

  bool uses(const runtime::Operand& operand, uint64_t /*begin*/, uint64_t /*end*/, bool is_reachable) override {
    if (!is_reachable || operand.use == runtime::Use::scratch) return false;
    size_t elements = 0;
    operand.shape.for_each_run([&](size_t first, size_t last) { elements += last - first; });
    cost_.bytes += double(elements * operand.element_size) * (operand.use == runtime::Use::update ? 2 : 1);
    return false;
  }

  void computes(double operations, runtime::Arithmetic unit) override { cost_.operations[size_t(unit)] += operations; }

 private:
  LibraryCost& cost_;
};

Note& note_of(const Task& task) { return static_cast<Note&>(*task.note); }

class Recorder final : public runtime::Observer {
 public:
  explicit Recorder(const Options& options)
      : max_launches_(options.max_launches),
        spans_left_(std::max<uint64_t>(least_span_budget, 2 * std::min<uint64_t>(max_launches_, UINT32_MAX))),
        kernels_(options.kernels),
        requirements_(options.requirements.begin(), options.requirements.end()) {}

  std::string identity() const override { return "profile"; }

  std::unique_ptr<machine::KernelObserver> instrument(const machine::Kernel& kernel,
                                                      std::span<const machine::FunctionCode> functions) override {
    auto watched = std::make_unique<WatchedKernel>();
    watched->map = std::make_shared<KernelMap>(map_kernel(kernel, functions));
    return watched;
  }

  void task_submitted(Task& task, const runtime::Device& device, std::span<const runtime::TaskPtr> predecessors,
                      Task* parent, const machine::ExternalCall* /*caller*/) override {
    const std::scoped_lock lock(mutex_);
    if (clock_.timeline().unplaced() >= next_placement_) place();
    const auto note = std::make_shared<Note>();
    task.note = note;
    note->device = &device;
    note->items = submit(task, device, predecessors, parent);
    TimelineItem& item = *note->items.work;
    item.device = device.index();
    if (const auto* launch = std::get_if<runtime::KernelLaunch>(&task.work)) {
      const std::string& name = static_cast<const WatchedKernel*>(launch->kernel->observer())->map->name;
      enrol(*note, name, launch->function->name());
      item.priority = launch->shape.priority.value_or(0);
      item.span = Span{.kernel = name, .launch = note->launch};
    } else if (!std::holds_alternative<runtime::Marker>(task.work) &&
               !std::holds_alternative<runtime::Steps>(task.work)) {
      item.span = Span{.activity = SpanKind::host_function};
      if (std::holds_alternative<runtime::HostCall>(task.work)) item.duration = device.card().speeds.launch_call_ns;
    }
  }

  void task_issued(Task& task, const runtime::Stream& stream) override {
    const std::scoped_lock lock(mutex_);
    clock_.issue(note_of(task).items, stream);
  }

  void task_started(Task& task) override {
    if (std::holds_alternative<runtime::Steps>(task.work)) end_work(note_of(task));
  }

  void task_awaits(Task& task, Task& step) override {
    const std::scoped_lock lock(mutex_);
    const TaskItems& items = note_of(task).items;
    items.end->after = {items.work, note_of(step).items.end};
  }

  void task_finished(Task& task) override {
    end_work(note_of(task));
    const std::scoped_lock lock(mutex_);
    note_of(task).items.end->is_known = true;
  }

  std::shared_ptr<machine::GridObserver> grid_starts(Task& task, const runtime::KernelLaunch& launch) override {
    Note& note = note_of(task);
    return note.grid = std::make_shared<WatchedGrid>(launch, note.items.work, note.is_listed);
  }

  bool grid_failed(Task& task, const machine::Failure& /*failure*/) override {
    note_of(task).has_failed = true;
    return false;
  }

  void transfer_starts(Task& task, const runtime::Copy& copy, bool /*host_waits*/) override { describe(task, copy); }
  void transfer_starts(Task& task, const runtime::Fill& fill, bool /*host_waits*/) override { describe(task, fill); }

  std::unique_ptr<runtime::LibraryObserver> library_work_starts(Task& task, const runtime::LibraryWork& work) override {
    note_of(task).function = work.name;
    return std::make_unique<LibraryCounter>(note_of(task).cost);
  }

  void host_saw(Task& task) override {
    const std::scoped_lock lock(mutex_);
    clock_.host_saw(note_of(task).items);
  }

  bool may_forget(const Task& task) override {
    const std::scoped_lock lock(mutex_);
    return clock_.is_past(note_of(task).items);
  }

  std::optional<float> milliseconds_between(const Task& start, const Task& end) override {
    const std::scoped_lock lock(mutex_);
    const TimelineItem& first = *note_of(start).items.end;
    const TimelineItem& second = *note_of(end).items.end;
    if (!first.is_placed || !second.is_placed) place();
    return float((second.end - first.end) * 1e-6);
  }

  void call_ends() override { call_is_paid = false; }

  void process_exits() override {
    std::unique_lock lock(mutex_);
    while (unfinished_ != 0 && launch_ended_.wait_for(lock, patience_at_exit) == std::cv_status::no_timeout) {
    }
    place();
    for (const auto& [kernel, launches] : unlisted_) send(launches);
    if (unfinished_ != 0) {
      report_warning(
          "the program ended before " + std::to_string(unfinished_) +
          " of its launches did, and they are not in the profile\n  help: call cudaDeviceSynchronize() first");
    }
  }

 private:
  TaskItems submit(const Task& task, const runtime::Device& device, std::span<const runtime::TaskPtr> predecessors,
                   const Task* parent) {
    std::vector<TimelineItem::Pointer> after;
    for (const runtime::TaskPtr& predecessor : predecessors) {
      if (predecessor) after.push_back(note_of(*predecessor).items.end);
    }
    if (parent != nullptr) return clock_.submit_as_step(std::move(after), note_of(*parent).items);
    if (const Tally* tally = calling_tally())
      return clock_.submit_from_kernel(std::move(after), static_cast<const WatchedGrid&>(tally->owner()).item());
    const runtime::Speeds& speeds = device.card().speeds;
    const double price =
        std::holds_alternative<runtime::Marker>(task.work) ? speeds.event_call_ns : speeds.launch_call_ns;
    return clock_.submit_from_host(std::move(after), std::exchange(call_is_paid, true) ? 0 : price);
  }

  // The first launch of every kernel is listed, however full the list is.
  void enrol(Note& note, const std::string& name, const std::string& symbol) {
    note.launch = launches_++;
    const auto [known, is_first] = chosen_.try_emplace(symbol);
    if (is_first) {
      known->second = kernels_.chooses(name, symbol);
      send(symbol);
    }
    note.is_chosen = known->second;
    note.is_listed = note.is_chosen && (is_first || (listed_ < max_launches_ && sent_bytes_ < byte_budget));
    listed_ += uint64_t(note.is_listed);
    unfinished_ += uint64_t(note.is_chosen);
  }

  template <class Transfer>
  void describe(const Task& task, const Transfer& transfer) {
    const std::scoped_lock lock(mutex_);
    describe_transfer(*note_of(task).items.work, transfer, Card(note_of(task).device->card()));
  }

  void end_work(Note& note) {
    std::optional<LaunchResult> result;
    if (const auto grid = std::exchange(note.grid, nullptr)) result = grid->conclude();
    const std::scoped_lock lock(mutex_);
    TimelineItem& item = *note.items.work;
    if (std::exchange(item.is_known, true)) return;
    unfinished_ -= uint64_t(note.is_chosen);
    launch_ended_.notify_all();
    if (result) {
      item.engine = CardEngine::multiprocessors;
      item.duration = result->timing.nanoseconds;
      item.share = result->timing.share_of_card;
      if (note.is_chosen) publish(note, *result);
    }
    if (!note.function.empty()) describe_library_work(item, note.function, note.cost, Card(note.device->card()));
    if (item.duration == 0) item.span.reset();  // it was dropped after a fault
  }

  void publish(const Note& note, LaunchResult& result) {
    result.process = getpid();
    result.program = std::filesystem::path(program_name()).filename();
    result.id = note.launch;
    result.failed = note.has_failed;
    bool is_listed = note.is_listed;
    for (size_t index = 0; index < requirements_.size(); ++index) {
      const bool is_first_breach =
          requirements_[index].is_met_by(result) == false && breaches_.emplace(index, result.symbol).second;
      is_listed = is_listed || is_first_breach;
    }
    if (is_listed) {
      sent_bytes_ += send(std::move(result));
    } else {
      UnlistedLaunches& launches = unlisted_.try_emplace(result.kernel, UnlistedLaunches{result.kernel}).first->second;
      ++launches.count;
      launches.nanoseconds += result.timing.nanoseconds;
    }
  }

  void place() {
    std::vector<Span> spans = clock_.timeline().place();
    next_placement_ = 2 * clock_.timeline().unplaced() + items_between_placements;
    if (spans.size() > spans_left_) spans.resize(spans_left_);
    spans_left_ -= spans.size();
    for (Span& span : spans) span.process = getpid();
    if (!spans.empty()) send(spans);
  }

  std::mutex mutex_;
  std::condition_variable launch_ended_;
  uint64_t max_launches_;
  uint64_t spans_left_;
  KernelChoice kernels_;
  std::vector<Requirement> requirements_;
  StreamClock clock_;
  size_t next_placement_ = items_between_placements;
  uint64_t launches_ = 0;
  uint64_t listed_ = 0;
  uint64_t unfinished_ = 0;
  size_t sent_bytes_ = 0;
  std::map<std::string, bool> chosen_;  // by symbol
  std::set<std::pair<size_t, std::string>> breaches_;
  std::map<std::string, UnlistedLaunches> unlisted_;
};

}  // namespace

std::unique_ptr<runtime::Observer> make_recorder() {
  const std::optional<Options> options = Options::from_environment();
  return options ? std::make_unique<Recorder>(*options) : nullptr;
}

}  // namespace drywarp::profile
