// Launches run one after another on a thread of the debugger's, which answers the command whenever they stop.
#include "debug_target/controller.h"

#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "debug_protocol/channel.h"
#include "debug_target/inspector.h"
#include "debug_target/motions.h"
#include "debug_target/provenance.h"
#include "jit/compiler.h"
#include "machine/memory/signals.h"
#include "runtime/device/device.h"
#include "runtime/observer.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/paths.h"
#include "support/report.h"

namespace drywarp::debug {
namespace {

Settings interpreting_settings() { return {.engine = Settings::Engine::interpreter}; }

Settings compiling_settings(Settings settings) {
  settings.threads = 1;
  return settings;
}

// Whoever has it talks with the command.
class Server {
 public:
  Server(std::unique_ptr<TargetChannel> channel, runtime::Device& device)
      : channel_(std::move(channel)),
        memory_(device.memory()),
        compiling_(compiling_settings(device.settings()), device.policy(), jit::make_compiler(own_folder()), [] {}),
        interpreting_(interpreting_settings(), device.policy(), nullptr, [] {}) {}

  History& history() { return history_; }

  std::optional<machine::Failure> run(runtime::Device& device, machine::Launch launch,
                                      const runtime::Controller::Observe& observe) {
    memory_.give_back_retained();
    machine::MemoryFaultHandler::reinstall();
    Replay& present = history_.add_launch(make_subject(std::move(launch)));
    const auto is_interrupted = [this] { return channel_->is_interrupted(); };
    if (runtime::Observer::get() != nullptr) check_in_advance(present.subject(), observe, is_interrupted);
    Motions motions(history_, present, is_interrupted);
    serve(present.subject().info, &motions, [&] { device.output().flush(); });
    std::optional<machine::Failure> failure = present.trace() != nullptr ? present.trace()->failure() : std::nullopt;
    present.rest();
    return failure;
  }

  void process_exits(int status) {
    std::fflush(stdout);
    serve(Exiting{getpid(), status}, nullptr, [] {});
  }

 private:
  std::unique_ptr<Subject> make_subject(machine::Launch launch) {
    const machine::Program& program = launch.kernel->program();
    const auto [entry, is_new] = modules_.try_emplace(program.fingerprint(), uint32_t(modules_.size()), nullptr);
    auto& [number, forms] = entry->second;
    if (is_new) {
      ModuleLoaded loaded{number};
      for (const ptx::Unit& unit : program.module().units) {
        loaded.names.push_back(unit.source->name);
        loaded.texts.push_back(unit.source->text);
      }
      channel_->send(std::move(loaded));
      forms = std::make_unique<Forms>(program, [this, module = number] {
        channel_->send(StatementsWanted{module});
        return std::get<std::vector<Statement>>(channel_->receive());
      });
    }
    const auto axes = [](isa::Dim3 extent) { return std::array{extent.x, extent.y, extent.z}; };
    const auto* parameters = reinterpret_cast<const uint8_t*>(launch.parameters.data());
    Launched info{++launches_,
                  getpid(),
                  number,
                  std::string(launch.kernel->function().name),
                  axes(launch.grid),
                  axes(launch.block),
                  Bytes(parameters, parameters + launch.parameters.size())};
    return std::make_unique<Subject>(
        Subject{std::move(info), std::move(launch), *forms, memory_.space(), compiling_, interpreting_});
  }

  // Until the program is to go on.
  void serve(Reply greeting, Motions* motions, const std::function<void()>& flush_output) {
    for (std::optional<Reply> reply = std::move(greeting); reply;) {
      if (std::holds_alternative<Stop>(*reply)) {
        flush_output();
        std::fflush(stdout);
      }
      channel_->send(*reply);
      try {
        reply = std::visit([&](const auto& request) { return answer(request, motions); }, channel_->receive());
      } catch (const std::exception& error) {
        reply = Refusal{message_of(error)};
      }
    }
  }

  static std::optional<Reply> answer(const Resume& request, Motions* motions) {
    std::optional<Stop> stop = motions != nullptr ? motions->resume(request) : std::nullopt;
    return stop ? std::optional<Reply>(std::move(*stop)) : std::nullopt;
  }

  static std::optional<Reply> answer(const Focus& request, Motions* motions) {
    if (motions == nullptr) throw Error("No kernel is running.");
    return motions->focus(request);
  }

  std::optional<Reply> answer(const Evaluate& request, Motions* /*motions*/) {
    return evaluate(request.term, inspector(request.view));
  }

  std::optional<Reply> answer(const Read& request, Motions* /*motions*/) {
    Bytes bytes(request.range.size);
    inspector(request.view).read(request.range.address, bytes);
    return bytes;
  }

  std::optional<Reply> answer(const ListPaths& /*request*/, Motions* /*motions*/) {
    const Trace* trace = history_.find(launches_).trace();
    return trace != nullptr ? list_paths(*trace) : std::vector<Path>();
  }

  std::optional<Reply> answer(Why request, Motions* /*motions*/) {
    const Trace* trace = history_.find(request.view.launch).trace();
    if (request.before.launch == 0 && request.view.has_thread && trace != nullptr) {
      if (const std::optional<Position> position = Position::of(*trace, request.view.thread))
        request.range = trace->locate(*position->warp->context().warp.block, request.range.address, request.range.size);
    }
    return explain(history_, memory_, request);
  }

  static std::optional<Reply> answer(const std::vector<Statement>& /*request*/, Motions* /*motions*/) {
    throw Error("No statements were asked for.");
  }

  Inspector inspector(const View& view) {
    const Replay& replay = history_.find(view.launch);
    return Inspector::of(replay.subject(), replay.trace(), view);
  }

  std::unique_ptr<TargetChannel> channel_;
  runtime::Memory& memory_;
  machine::Tiering compiling_;
  machine::Tiering interpreting_;
  std::map<std::string, std::pair<uint32_t, std::unique_ptr<Forms>>> modules_;  // by fingerprint
  uint64_t launches_ = 0;
  History history_;
};

class Debugger final : public runtime::Controller {
 public:
  bool takes_over(runtime::Device& device, machine::Launch& launch, Observe observe) override {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(has_tried_to_attach_, true)) attach(device);
    if (!server_) return false;
    jobs_.emplace_back([this, &device, own = std::move(launch), observe = std::move(observe)]() mutable {
      run(device, std::move(own), observe);
    });
    changed_.notify_all();
    return true;
  }

  void overwrites(const runtime::Memory& memory, const runtime::Rows& rows, const runtime::Extent& extent) override {
    const std::scoped_lock lock(mutex_);
    if (!server_ || rows.pageable()) return;
    transferred_ += extent.bytes();
    if (transferred_ > History::most_memory || transfers_.size() == History::most_entries) must_forget_ = true;
    if (must_forget_) return;
    Journal& journal = transfers_.emplace_back();
    for (size_t row = 0; row < extent.height * extent.depth; ++row)
      journal.save(memory.space(), rows.start + offset_of_row(rows, extent, row), extent.width);
  }

  void released(const runtime::Allocation& allocation) override {
    if (allocation.owner != runtime::Owner::runtime) has_released_ = true;
  }

  void allocates() override {
    if (has_released_) must_forget_ = true;
  }

  // The host waits for each launch, unless that seems to wait for the host.
  void call_ends() override {
    std::unique_lock lock(mutex_);
    if (std::this_thread::get_id() != thread_id_) changed_.wait(lock, [this] { return jobs_.empty() || is_polling_; });
  }

 private:
  void attach(runtime::Device& device) {
    std::unique_ptr<TargetChannel> channel = TargetChannel::attach();
    if (!channel)
      return report_warning("another process is being debugged, so this one's kernels run without stopping");
    server_ = std::make_unique<Server>(std::move(channel), device);
    process_ = getpid();
    std::thread thread([this] { work(); });
    thread_id_ = thread.get_id();
    thread.detach();
    on_exit([](int status, void* self) { static_cast<Debugger*>(self)->process_exits(status); }, this);
  }

  [[noreturn]] void work() {
    sigset_t blocked;  // the program's own threads should get its signals
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    std::fesetenv(FE_DFL_ENV);
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [this] { return !jobs_.empty(); });
      std::function<void()> job = std::move(jobs_.front());
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
      jobs_.pop_front();
      is_polling_ = false;
    }
  }

  void update_history() {
    std::unique_lock lock(mutex_);
    std::vector<Journal> transfers = std::exchange(transfers_, {});
    transferred_ = 0;
    lock.unlock();
    for (Journal& journal : transfers) server_->history().add_transfer(std::move(journal));
    if (must_forget_.exchange(false)) server_->history().forget();
  }

  void run(runtime::Device& device, machine::Launch launch, const Observe& observe) {
    const auto finished = std::exchange(launch.finished, nullptr);
    launch.triggered = nullptr;
    launch.has_primary_ended = nullptr;
    launch.polled = [this, kernel = launch.kernel, polls = 0]() mutable {
      const std::scoped_lock lock(mutex_);
      if (!std::exchange(is_polling_, true)) changed_.notify_all();
      constexpr int patience = 10'000;
      if (jobs_.size() > 1 && polls < patience && ++polls == patience) {
        report_warning(function_name(kernel->function().name) +
                       " may be waiting for a later launch, and the debugger does not support launches side by side\n"
                       "  help: Ctrl-C stops it where it waits");
      }
    };
    allocates();  // what was released is given back now
    update_history();
    has_released_ = false;
    std::optional<machine::Failure> failure;
    try {
      failure = server_->run(device, std::move(launch), observe);
    } catch (const std::exception& error) {
      failure = {isa::FaultKind::unsupported, message_of(error)};
    }
    finished(failure);
  }

  void process_exits(int status) {
    if (getpid() != process_) return;
    std::unique_lock lock(mutex_);
    if (is_polling_ || std::this_thread::get_id() == thread_id_) return;
    jobs_.emplace_back([this, status] {
      update_history();
      server_->process_exits(status);
    });
    changed_.notify_all();
    changed_.wait(lock, [this] { return jobs_.empty(); });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_tried_to_attach_ = false;
  std::unique_ptr<Server> server_;
  int process_ = 0;
  std::thread::id thread_id_;
  std::deque<std::function<void()>> jobs_;  // the first is under way
  bool is_polling_ = false;
  std::vector<Journal> transfers_;  // since the latest launch began
  size_t transferred_ = 0;
  std::atomic<bool> has_released_ = false;
  std::atomic<bool> must_forget_ = false;
};

}  // namespace

std::unique_ptr<runtime::Controller> make_controller() {
  return TargetChannel::is_offered() ? std::make_unique<Debugger>() : nullptr;
}

}  // namespace drywarp::debug
