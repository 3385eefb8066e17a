// A thread that is woken away from busy cores wakes whatever those are, and gets all of its own back.
#include "machine/scheduling/idle_threads.h"

#include <gtest/gtest.h>

#include <thread>

namespace drywarp::testing {
namespace {

cpu_set_t own_cores() {
  cpu_set_t cores{};
  EXPECT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  return cores;
}

cpu_set_t cores_after_waking(const cpu_set_t& busy) {
  std::mutex mutex;
  machine::IdleThreads idle;
  cpu_set_t after{};
  std::thread sleeper([&] {
    std::unique_lock lock(mutex);
    idle.sleep(idle.enrol(), lock);
    after = own_cores();
  });
  machine::IdleThreads::Thread* taken = nullptr;
  for (; taken == nullptr; std::this_thread::yield()) {
    const std::scoped_lock lock(mutex);
    taken = idle.take();
  }
  taken->wake_away_from(busy);
  sleeper.join();
  EXPECT_EQ(idle.take(), nullptr);
  return after;
}

TEST(IdleThreads, NoneStaysConfined) {
  const cpu_set_t all = own_cores();
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  for (const cpu_set_t& busy : {cpu_set_t{}, one, all}) {
    const cpu_set_t after = cores_after_waking(busy);
    EXPECT_TRUE(CPU_EQUAL(&after, &all));
  }
}

}  // namespace
}  // namespace drywarp::testing
