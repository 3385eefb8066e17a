#include "machine/scheduling/job.h"

#include <fmt/core.h>

#include <numeric>

#include "machine/execution/failures.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

// Enough to make the lock's cost vanish, and to let the processor's prefetcher get into its stride.
constexpr uint64_t max_task_threads = uint64_t{1} << 17;

// A task whose threads are short goes on for this long, since its end also empties the thread's DeferredAtomics.
constexpr std::chrono::milliseconds least_task_time{4};

// What is left goes into this many pieces for each thread, so that they end together.
constexpr unsigned shares_per_thread = 2;

constexpr std::chrono::seconds warning_delay{20};

std::vector<uint32_t> random_order(size_t size, std::mt19937_64& random) {
  std::vector<uint32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

}  // namespace

GridJob::GridJob(Launch launch, uint64_t id, const AddressSpace& memory, Tiering& tiering, unsigned threads)
    : grid_(std::move(launch), id, memory, tiering, threads),
      count_(grid_.clusters().volume()),
      max_resident_(grid_.max_resident_clusters()),
      keeps_window_(grid_.kernel().polls() || grid_.policy().starts_in_order),
      shares_(shares_per_thread * threads),
      greatest_share_(grid_.kernel().polls() ? 1 : max_task_threads / grid_.cluster_threads()) {
  if (keeps_window_) greatest_share_ = std::clamp<uint64_t>(max_resident_ / shares_, 1, greatest_share_);
  const std::optional<uint64_t> seed = grid_.policy().seed;
  if (!seed) return;
  // Only among clusters that can be resident together: a block may wait for any that comes before it in the grid.
  std::mt19937_64 random(*seed + id);
  if (count_ >= max_resident_) shuffle_ = random_order(max_resident_, random);
  last_shuffle_ = random_order(count_ % max_resident_, random);
}

uint64_t GridJob::rank_of(uint64_t order) const {
  if (!is_shuffled()) return order;
  const uint64_t within = order % max_resident_;
  return order - within + (order < count_ - last_shuffle_.size() ? shuffle_ : last_shuffle_)[within];
}

uint64_t GridJob::window_end() const { return keeps_window_ ? std::min(finished_ + max_resident_, count_) : count_; }

bool GridJob::can_start() const {
  const uint64_t next = returned_.empty() ? fresh_.load(std::memory_order_relaxed) : returned_.begin()->first;
  return next < window_end() && (keeps_window_ || resident() < max_resident_);
}

uint64_t GridJob::share_from(uint64_t first) const {
  return std::clamp<uint64_t>((count_ - first) / shares_, 1, greatest_share_);
}

std::optional<ClusterTask> GridJob::take() {
  ClusterTask task{.is_deadlocked = is_deadlocked_};
  // Old and new take turns, since either may be what the other waits for.
  if (!suspended_.empty() && (resume_next_ || !can_start())) {
    task.suspended = std::move(suspended_.front());
    suspended_.pop_front();
  } else if (!returned_.empty()) {
    const auto [first, end] = *returned_.begin();
    returned_.erase(returned_.begin());
    task.first = first;
    task.end = std::min(end, first + share_from(first));
    if (task.end < end) returned_.emplace(task.end, end);
  } else {
    task.limit = window_end();
    if (!claim(task)) return std::nullopt;
    if (!suspended_.empty() || is_shuffled()) task.limit = 0;
  }
  resume_next_ = !task.suspended;
  ++tasks_out_;
  return task;
}

bool GridJob::claim(ClusterTask& task) {
  if (task.finished * grid_.cluster_threads() >= max_task_threads &&
      std::chrono::steady_clock::now() - task.began >= least_task_time)
    return false;
  for (uint64_t first = fresh_.load(std::memory_order_relaxed); first < task.limit;) {
    const uint64_t end = first + share_from(first);
    if (!fresh_.compare_exchange_weak(first, end, std::memory_order_relaxed)) continue;
    task.first = first;
    task.end = end;
    return true;
  }
  return false;
}

void GridJob::hand_back(ClusterTask task) {
  --tasks_out_;
  finished_ += task.finished;
  if (task.failure) fail(*task.failure);
  if (task.first < task.end) returned_.emplace(task.first, task.end);
  if (task.finished > 0) resume_next_ = true;
  if (task.is_deadlocked && task.suspended) {
    fail({isa::FaultKind::deadlock,
          fmt::format("deadlock in {}: its threads wait for what nothing is left to do, and a card would hang{}",
                      grid_.describe(), describe_wait(*task.suspended))});
  }
  warn_if_stalled(task);
  if (task.suspended) suspended_.push_back(std::move(task.suspended));
}

void GridJob::fail(const Failure& failure) {
  if (!failure_) failure_ = failure;
}

// The host, or a later launch, may yet end such a wait, so this cannot be an error.
void GridJob::warn_if_stalled(const ClusterTask& task) {
  if (task.finished > 0 || !task.was_polling) return polling_since_.reset();
  const auto now = std::chrono::steady_clock::now();
  if (!polling_since_) polling_since_ = now;
  if (warned_ || now - *polling_since_ < warning_delay) return;
  warned_ = true;
  report_warning(fmt::format("{} has been polling for {} s and no block has finished{}", grid_.describe(),
                             warning_delay.count(), describe_wait(*task.suspended)));
}

std::string GridJob::describe_wait(const Cluster& cluster) const {
  std::string text = list_whereabouts(grid_, cluster);
  if (resident() > 0 || finished_ > 0) {
    const uint64_t blocks = grid_.cluster_extent().volume();
    text += fmt::format("\n  note: blocks that have ended: {}; other blocks that wait too: {}", finished_ * blocks,
                        resident() * blocks);
  }
  if (!returned_.empty() || fresh_ < count_) {
    text += fmt::format("\n  note: as on the card, only {} blocks are resident, and the rest start when those end",
                        grid_.launch().max_resident_blocks);
  }
  return text;
}

}  // namespace drywarp::machine
