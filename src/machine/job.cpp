#include "machine/job.h"

#include <fmt/core.h>

#include <numeric>

#include "machine/failures.h"
#include "support/report.h"

namespace drywarp::machine {
namespace {

// Enough to make the lock's cost vanish, and to let the processor's prefetcher get into its stride.
constexpr uint64_t max_task_threads = uint64_t{1} << 17;

constexpr std::chrono::seconds warning_delay{20};

std::vector<uint32_t> random_order(size_t size, std::mt19937_64& random) {
  std::vector<uint32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random);
  return order;
}

}  // namespace

Job::Job(Launch launch, uint64_t id, const AddressSpace& memory, Tiering& tiering, const Settings& settings)
    : grid_(std::move(launch), id, memory, tiering, settings),
      count_(grid_.clusters().volume()),
      max_resident_(std::max<uint64_t>(
          1, grid_.launch().max_resident_blocks * grid_.launch().block.volume() / grid_.cluster_threads())),
      unstarted_{{0, count_}} {
  if (!settings.seed) return;
  // Only among clusters that can be resident together: a block may wait for any that comes before it in the grid.
  std::mt19937_64 random(*settings.seed + id);
  if (count_ >= max_resident_) shuffle_ = random_order(max_resident_, random);
  last_shuffle_ = random_order(count_ % max_resident_, random);
}

uint64_t Job::rank_of(uint64_t order) const {
  if (shuffle_.empty() && last_shuffle_.empty()) return order;
  const uint64_t within = order % max_resident_;
  return order - within + (order < count_ - last_shuffle_.size() ? shuffle_ : last_shuffle_)[within];
}

Task Job::take(unsigned shares) {
  Task task{.is_condemned = is_condemned_};
  ++tasks_out_;
  // Old and new take turns, since either may be what the other waits for.
  if (!suspended_.empty() && (resume_next_ || !can_start())) {
    task.suspended = std::move(suspended_.front());
    suspended_.pop_front();
    resume_next_ = false;
    return task;
  }
  resume_next_ = true;
  const auto [first, end] = *unstarted_.begin();
  unstarted_.erase(unstarted_.begin());
  const uint64_t most = grid_.kernel().polls() ? 1
                                               : std::clamp<uint64_t>(max_resident_ / shares, 1,
                                                                      max_task_threads / grid_.cluster_threads());
  task.first = first;
  task.end = std::min(end, first + std::clamp<uint64_t>((count_ - first) / shares, 1, most));
  if (task.end < end) unstarted_.emplace(task.end, end);
  return task;
}

void Job::hand_back(Task task) {
  --tasks_out_;
  finished_ += task.finished;
  if (task.failure) fail(*task.failure);
  if (task.first < task.end) unstarted_.emplace(task.first, task.end);
  if (task.finished > 0) resume_next_ = true;
  if (task.is_condemned && task.suspended) {
    fail({isa::FaultKind::deadlock,
          fmt::format("deadlock in {}: its threads wait for what nothing is left to do, and a card would hang{}",
                      grid_.describe(), describe_wait(*task.suspended))});
  }
  warn_if_stalled(task);
  if (task.suspended) suspended_.push_back(std::move(task.suspended));
}

void Job::fail(const Failure& failure) {
  if (!failure_) failure_ = failure;
}

// The host, or a later launch, may yet end such a wait, so this cannot be an error.
void Job::warn_if_stalled(const Task& task) {
  if (task.finished > 0 || !task.was_polling) return polling_since_.reset();
  const auto now = std::chrono::steady_clock::now();
  if (!polling_since_) polling_since_ = now;
  if (warned_ || now - *polling_since_ < warning_delay) return;
  warned_ = true;
  report_warning(fmt::format("{} has been polling for {} s and no block has finished{}", grid_.describe(),
                             warning_delay.count(), describe_wait(*task.suspended)));
}

std::string Job::describe_wait(const Cluster& cluster) const {
  std::string text = list_whereabouts(grid_, cluster);
  if (resident() > 0 || finished_ > 0) {
    const uint64_t blocks = grid_.cluster_extent().volume();
    text += fmt::format("\n  note: blocks that have ended: {}; other blocks that wait too: {}", finished_ * blocks,
                        resident() * blocks);
  }
  if (!unstarted_.empty()) {
    text += fmt::format("\n  note: as on the card, only {} blocks are resident, and the rest start when those end",
                        grid_.launch().max_resident_blocks);
  }
  return text;
}

}  // namespace drywarp::machine
