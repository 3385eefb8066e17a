#include "profile/recorder.h"

#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <set>
#include <utility>

#include "machine/program/kernel.h"
#include "profile/host/host_clock.h"
#include "profile/messages.h"
#include "profile/model/ranges.h"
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
constexpr size_t spans_in_message = 256;
constexpr size_t items_between_placements = 1 << 16;

// For each launch that the program has not waited for. One may never end.
constexpr std::chrono::seconds patience_at_exit{10};

// The calling thread's outermost call of CUDA, from `call_begins` to `call_ends`.
struct CallState {
  unsigned depth = 0;
  int64_t began = 0;
  double price = 0;      // of issuing its work
  bool is_paid = false;  // the innermost call
  bool has_waited = false;
};
thread_local CallState host_call;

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
      : options_(options),
        spans_left_(std::max<uint64_t>(least_span_budget, 2 * std::min<uint64_t>(options.max_launches, UINT32_MAX))),
        selector_(options.launches),
        requirements_(options.requirements.begin(), options.requirements.end()),
        is_on_(!options.awaits_start) {
    HostLink* link = find_host_link();
    if (link == nullptr) return;
    if (!options.has_real_clocks) host_clock_.emplace(*link);
    static Recorder& only = *this;
    link->close_range = [](uint64_t id) {
      const std::scoped_lock lock(only.mutex_);
      only.ranges_.close(id);
    };
    link->open_range = [](const char* name, bool is_pushed) {
      const std::scoped_lock lock(only.mutex_);
      return only.ranges_.open(name, is_pushed);
    };
  }

  std::string identity() const override { return "profile"; }
  bool only_counts() const override { return true; }

  std::unique_ptr<machine::KernelObserver> instrument(const machine::Kernel& kernel,
                                                      std::span<const machine::FunctionCode> functions) override {
    auto watched = std::make_unique<WatchedKernel>();
    watched->map = std::make_shared<KernelMap>(map_kernel(kernel, functions, options_.lists_ptx));
    return watched;
  }

  void task_submitted(Task& task, const runtime::Device& device, std::span<const runtime::TaskPtr> predecessors,
                      Task* parent, const machine::ExternalCall* caller) override {
    const std::scoped_lock lock(mutex_);
    if (clock_.timeline().unplaced() >= next_placement_) place();
    const auto note = std::make_shared<Note>();
    task.note = note;
    note->device = &device;
    note->items = submit(task, device, predecessors, parent, caller);
    TimelineItem& item = *note->items.work;
    item.device = device.index();
    if (host_call.depth != 0 && !std::holds_alternative<runtime::Marker>(task.work)) ranges_.add(note->items);
    if (const auto* launch = std::get_if<runtime::KernelLaunch>(&task.work)) {
      const KernelMap& map = *static_cast<const WatchedKernel*>(launch->kernel->observer())->map;
      enrol(*note, map);
      item.priority = launch->shape.priority.value_or(0);
      item.span = Span{.kernel = map.name, .launch = note->launch};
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
    if (!wants_probes(task)) return nullptr;
    return note.grid = std::make_shared<WatchedGrid>(launch, note.items.work, note.is_listed);
  }

  // Launches that are not chosen are counted for the timeline's sake, unless only some by name or by number are wanted.
  bool wants_probes(const Task& task) override { return note_of(task).is_chosen || options_.launches.is_everything(); }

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
    host_call.has_waited = true;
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

  void call_begins() override {
    if (host_call.depth++ != 0 || !host_clock_) return;
    const std::scoped_lock lock(mutex_);
    host_call = {.depth = 1, .began = host_clock_->call_begins()};
  }

  void call_ends() override {
    host_call.is_paid = false;
    if (host_call.depth == 0 || --host_call.depth != 0 || !host_clock_) return;
    const std::scoped_lock lock(mutex_);
    const double waiting = host_call.has_waited ? clock_.waiting_time(unsent_spans_) : 0;
    if (unsent_spans_.size() >= spans_in_message) send_spans();
    host_clock_->call_ends(host_call.began, host_call.price, waiting);
  }

  void profiling_switched(bool is_on) override { is_on_ = is_on || !options_.awaits_start; }

  void process_exits() override {
    std::unique_lock lock(mutex_);
    while (unfinished_ != 0 && launch_ended_.wait_for(lock, patience_at_exit) == std::cv_status::no_timeout) {
    }
    send_rest();
    if (unfinished_ != 0) {
      report_warning(
          "the program ended before " + std::to_string(unfinished_) +
          " of its launches did, and they are not in the profile\n  help: call cudaDeviceSynchronize() first");
    }
  }

 private:
  TaskItems submit(const Task& task, const runtime::Device& device, std::span<const runtime::TaskPtr> predecessors,
                   const Task* parent, const machine::ExternalCall* caller) {
    std::vector<TimelineItem::Pointer> after;
    for (const runtime::TaskPtr& predecessor : predecessors) {
      if (predecessor) after.push_back(note_of(*predecessor).items.end);
    }
    if (parent != nullptr) return clock_.submit_as_step(std::move(after), note_of(*parent).items);
    if (caller != nullptr) {
      const auto* grid = static_cast<const WatchedGrid*>(caller->launch().observer.get());
      return grid != nullptr ? clock_.submit_from_kernel(std::move(after), grid->item())
                             : clock_.submit_from_host(std::move(after), 0);
    }
    const runtime::Speeds& speeds = device.card().speeds;
    const double price =
        std::holds_alternative<runtime::Marker>(task.work) ? speeds.event_call_ns : speeds.launch_call_ns;
    if (std::exchange(host_call.is_paid, true)) return clock_.submit_from_host(std::move(after), 0);
    host_call.price += price;
    return clock_.submit_from_host(std::move(after), price);
  }

  // The first launch of every kernel is listed, however full the list is.
  void enrol(Note& note, const KernelMap& map) {
    note.launch = launches_++;
    const auto [known, is_new] = was_chosen_.try_emplace(map.symbol);
    if (is_new) send(map.symbol);
    const bool is_in_range =
        options_.ranges.empty() ||
        std::ranges::any_of(options_.ranges, [&](const std::string& name) { return ranges_.is_within(name); });
    note.is_chosen = is_on_ && is_in_range && selector_.selects_next(map.symbol);
    const bool is_first = note.is_chosen && !std::exchange(known->second, true);
    if (is_first && options_.lists_ptx) send(PtxListing{map.symbol, map.ptx});
    note.is_listed = note.is_chosen && (is_first || (listed_ < options_.max_launches && sent_bytes_ < byte_budget));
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
    if (item.duration == 0) item.span.reset();  // it was not counted, or dropped after a fault
    if (note.is_chosen && ++concluded_ == options_.launches.count && options_.ends_early) {
      send_rest();
      std::fflush(nullptr);
      _exit(0);
    }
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
    std::ranges::move(clock_.timeline().place(), std::back_inserter(unsent_spans_));
    next_placement_ = 2 * clock_.timeline().unplaced() + items_between_placements;
    send_spans();
  }

  void send_spans() {
    std::vector<Span> spans = std::exchange(unsent_spans_, {});
    if (spans.size() > spans_left_) spans.resize(spans_left_);
    spans_left_ -= spans.size();
    for (Span& span : spans) span.process = getpid();
    if (!spans.empty()) send(spans);
  }

  void send_rest() {
    place();
    for (const auto& [kernel, launches] : unlisted_) send(launches);
  }

  std::mutex mutex_;
  std::condition_variable launch_ended_;
  const Options options_;
  uint64_t spans_left_;
  LaunchSelector selector_;
  std::vector<Requirement> requirements_;
  std::atomic<bool> is_on_;
  StreamClock clock_;
  OpenRanges ranges_{clock_.timeline()};
  std::optional<HostClock> host_clock_;
  std::vector<Span> unsent_spans_;
  size_t next_placement_ = items_between_placements;
  uint64_t launches_ = 0;
  uint64_t listed_ = 0;
  uint64_t unfinished_ = 0;
  uint64_t concluded_ = 0;
  size_t sent_bytes_ = 0;
  std::map<std::string, bool> was_chosen_;  // by symbol
  std::set<std::pair<size_t, std::string>> breaches_;
  std::map<std::string, UnlistedLaunches> unlisted_;
};

}  // namespace

std::unique_ptr<runtime::Observer> make_recorder() {
  const std::optional<Options> options = Options::from_environment();
  return options ? std::make_unique<Recorder>(*options) : nullptr;
}

}  // namespace drywarp::profile
