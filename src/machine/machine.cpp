#include "machine/machine.h"

#include <cfenv>
#include <csignal>
#include <list>
#include <thread>

#include "machine/execution/failures.h"
#include "machine/memory/signals.h"
#include "machine/scheduling/idle_threads.h"
#include "machine/scheduling/progress_reporter.h"
#include "machine/scheduling/watchdog.h"
#include "machine/scheduling/worker.h"
#include "support/host/processor.h"

namespace drywarp::machine {
namespace {

// Launches often follow each other more closely than a sleeping thread can wake.
constexpr std::chrono::microseconds alertness{100};

// The lock is never held for as long as it takes to sleep and wake.
void relock(std::unique_lock<std::mutex>& lock) {
  constexpr int attempts = 100, pauses = 4;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (lock.try_lock()) return;
    for (int pause = 0; pause < pauses; ++pause) host::pause();
  }
  lock.lock();
}

// The program's own threads should get its signals, and a new thread inherits its creator's mask.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int synchronous : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

class Machine::Dispatcher {
 public:
  Dispatcher(const Settings& settings, const Policy& policy, std::unique_ptr<Compiler> compiler)
      : settings_(settings),
        policy_(policy),
        memory_(settings.gpus),
        tiering_(settings, policy, std::move(compiler), [this] { announce([] {}); }) {}

  ~Dispatcher() {
    announce([this] { stopping_ = true; });
    for (std::thread& thread : threads_) thread.join();
  }

  AddressSpace& memory() { return memory_; }

  void report_progress() { reports_progress_ = true; }

  void submit(Launch launch) {
    MemoryFaultHandler::reinstall();
    std::list<GridJob> fresh;
    const GridJob& job = fresh.emplace_back(std::move(launch), ++launches_, memory_, tiering_, settings_.threads);
    const uint64_t clusters = job.grid().clusters().volume();
    const std::scoped_lock lock(mutex_);
    jobs_.splice(jobs_.begin(), fresh);
    watchdog_.call_off();
    ++changes_;
    for (const size_t wanted = std::min<uint64_t>(settings_.threads, clusters + jobs_.size() - 1);
         threads_.size() < wanted;) {
      const SignalsBlocked blocked;
      threads_.emplace_back([this, number = threads_.size()] { work(number); });
    }
    if (reports_progress_ && !reporter_) {
      const SignalsBlocked blocked;
      reporter_.emplace(mutex_, [this](bool with_place) { return activity(with_place); });
    }
    // Each thread that finds more than it can take wakes two more.
    if (IdleThreads::Thread* first = alert_threads_ == 0 ? idle_.take() : nullptr) first->wake();
  }

  void abort(unsigned device, const Failure& failure) {
    announce([&] {
      for (GridJob& job : jobs_) {
        if (job.grid().launch().device == device) job.fail(failure);
      }
    });
  }

 private:
  using Clock = std::chrono::steady_clock;
  using JobHandle = std::list<GridJob>::iterator;

  static constexpr Clock::time_point undecided = Clock::time_point::max();

  template <class Change>
  void announce(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    ++changes_;
    while (IdleThreads::Thread* thread = idle_.take()) thread->wake();
  }

  // The job that has waited longest, among the most urgent unless the latest task stalled.
  JobHandle choose(bool heed_priority) {
    const bool has_room = busy_threads_ < tiering_.threads_to_use();
    auto best = jobs_.end();
    for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
      if (job->is_over()) return job;
      if (!has_room || !job->has_task()) continue;
      if (best == jobs_.end() || (heed_priority && job->grid().launch().priority < best->grid().launch().priority))
        best = job;
    }
    return best;
  }

  std::optional<Activity> activity(bool with_place) const {
    // Launches that wait for a thread are of no interest while others run.
    const auto oldest = std::ranges::min_element(
        jobs_, {}, [](const GridJob& job) { return std::pair(job.resident() == 0, job.grid().state().id); });
    if (oldest == jobs_.end()) return std::nullopt;
    const Grid& grid = oldest->grid();
    Activity activity{grid.state().id, grid.describe(), grid.launch().grid.volume(), oldest->finished()};
    for (const Worker* worker : workers_) {
      if (worker->status.job != &*oldest) continue;
      activity.finished_blocks += worker->status.finished;
      const Cluster* cluster = worker->status.cluster;
      if (with_place && cluster != nullptr) activity.place = glimpse(grid, *cluster);
    }
    activity.finished_blocks *= grid.cluster_extent().volume();
    return activity;
  }

  void work(size_t number) {
    pthread_setname_np(pthread_self(), "drywarp-worker");
    std::fesetenv(FE_DFL_ENV);  // a program built with -ffast-math flushes denormals
    Worker worker(changes_, policy_.seed ? std::optional(*policy_.seed + number) : std::nullopt);
    bool stalled = false;
    std::unique_lock lock(mutex_);
    workers_.push_back(&worker);
    IdleThreads::Thread& self = idle_.enrol();
    Clock::time_point sleep_time = undecided;
    while (!stopping_) {
      const auto job = choose(!stalled);
      if (job == jobs_.end()) {
        wait_for_work(self, lock, sleep_time);
        continue;
      }
      sleep_time = undecided;
      if (job->is_over()) {
        finish(job, lock);
      } else {
        stalled = run_task(worker, job, lock);
      }
    }
  }

  bool run_task(Worker& worker, JobHandle job, std::unique_lock<std::mutex>& lock) {
    std::optional<ClusterTask> taken = job->take();
    if (!taken) return false;
    ClusterTask& task = *taken;
    task.watch = watchdog_.watch();
    jobs_.splice(jobs_.end(), jobs_, job);
    ++busy_threads_;
    const uint64_t changes_seen = changes_;
    worker.status.job = &*job;
    worker.status.finished.store(0, std::memory_order_relaxed);
    worker.status.core = sched_getcpu();
    unlock_and_fetch_help(lock);
    worker.run(*job, task, changes_seen);
    if (const auto& polled = job->grid().launch().polled; polled && task.was_polling) polled();
    if (task.was_polling) std::this_thread::yield();  // perhaps to the host thread that it waits for
    relock(lock);
    worker.status.job = nullptr;
    --busy_threads_;
    const bool stalled = task.suspended != nullptr;
    if (task.failure) ++changes_;
    watchdog_.note(task);
    job->hand_back(std::move(task));
    if (watchdog_.finds_deadlock(jobs_, threads_.size() + (reporter_ ? 1 : 0)))
      std::ranges::for_each(jobs_, &GridJob::report_deadlock);
    return stalled;
  }

  void unlock_and_fetch_help(std::unique_lock<std::mutex>& lock) {
    if (alert_threads_ != 0 || choose(false) == jobs_.end()) return lock.unlock();
    const std::array helpers{idle_.take(), idle_.take()};
    cpu_set_t busy_cores{};
    for (const Worker* worker : workers_) {
      if (worker->status.job != nullptr && worker->status.core >= 0) CPU_SET(worker->status.core, &busy_cores);
    }
    lock.unlock();
    for (IdleThreads::Thread* helper : helpers) {
      if (helper != nullptr) helper->wake_away_from(busy_cores);
    }
  }

  void finish(JobHandle job, std::unique_lock<std::mutex>& lock) {
    std::list<GridJob> over;
    over.splice(over.end(), jobs_, job);
    if (reporter_) reporter_->launch_ends();
    ++alert_threads_;  // the callback often submits the stream's next launch, and this thread is about to look
    lock.unlock();
    if (const auto& finished = job->grid().launch().finished) finished(job->failure());
    over.clear();
    relock(lock);
    --alert_threads_;
  }

  // An idle worker sleeps after a fixed time, even if it saw work that another took.
  void wait_for_work(IdleThreads::Thread& self, std::unique_lock<std::mutex>& lock, Clock::time_point& sleep_time) {
    const Clock::time_point now = Clock::now();
    sleep_time = std::min(sleep_time, now + alertness);
    if (now >= sleep_time || alert_threads_ >= std::max(settings_.threads / 2, 1U)) {
      sleep_time = undecided;
      idle_.sleep(self, lock);
      return relock(lock);
    }
    const uint64_t changes_seen = changes_;
    ++alert_threads_;
    lock.unlock();
    while (changes_ == changes_seen && Clock::now() < sleep_time) std::this_thread::yield();
    relock(lock);
    --alert_threads_;
  }

  const Settings settings_;
  const Policy policy_;
  AddressSpace memory_;
  MemoryFaultHandler fault_handler_{memory_};
  std::atomic<uint64_t> launches_ = 0;

  std::mutex mutex_;
  IdleThreads idle_;
  std::atomic<uint64_t> changes_ = 0;  // counts the events to which running threads should respond
  Tiering tiering_;
  std::list<GridJob> jobs_;
  // A watch can change the order of warps, so it is kept out of nearly all runs that must repeat.
  Watchdog watchdog_{std::chrono::seconds(policy_.repeats ? 15 : 1)};
  std::vector<std::thread> threads_;
  std::vector<const Worker*> workers_;
  bool reports_progress_ = false;
  std::optional<ProgressReporter> reporter_;
  unsigned busy_threads_ = 0;
  unsigned alert_threads_ = 0;  // those that will look for work without being woken
  bool stopping_ = false;
};

Machine::Machine(const Settings& settings, const Policy& policy, std::unique_ptr<Compiler> compiler)
    : dispatcher_(std::make_unique<Dispatcher>(settings, policy, std::move(compiler))) {}
Machine::~Machine() = default;

AddressSpace& Machine::memory() { return dispatcher_->memory(); }
void Machine::report_progress() { dispatcher_->report_progress(); }
void Machine::submit(Launch launch) { dispatcher_->submit(std::move(launch)); }
void Machine::abort(unsigned device, const Failure& failure) { dispatcher_->abort(device, failure); }

}  // namespace drywarp::machine
