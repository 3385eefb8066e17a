// Finds the host's races with work that it has not waited for, by protecting the pages that this work has used.
//
// Kernels and copies reach pinned and managed memory through a second mapping, so only the host faults. Registered
// memory has none: it is protected only while no work is under way, and only in pages that hold nothing else.
#pragma once

#include <csignal>

#include "check/context.h"

namespace drywarp::check {

// A process has at most one. All members may be called from any thread.
class HostAccesses {
 public:
  explicit HostAccesses(Process& process);

  // For an activity that has just finished.
  void watch(const std::shared_ptr<Activity>& activity);
  // After the host has learned something.
  void lift_known();

  // After a task has been submitted, and before it can start.
  void work_begins();
  void work_may_have_ended();

  void allocated(const runtime::Allocation& allocation);
  void released(const RegionMap::Pointer& region);

 private:
  struct Pages {
    uint64_t begin = 0;
    uint64_t end = 0;

    static Pages around(uint64_t address, uint64_t size);
    // Those that may be protected for its sake.
    static Pages of(const RegionInfo& region);
    Pages within(const Pages& other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
    bool empty() const { return begin >= end; }
    void protect(int protection) const;
    auto operator<=>(const Pages&) const = default;
  };
  struct Watch {
    Touch touch;
    std::shared_ptr<Activity> activity;
    Pages pages;
    bool is_open = false;  // a page of it has been left so, after too many steps

    bool is_of_registered() const { return touch.region->type == RegionInfo::Type::registered; }
  };

  static bool on_fault(const siginfo_t& info, ucontext_t& context);
  static void after_step();
  static void on_system_call(const void* buffer, size_t size, bool writes, bool begins);

  // These need the lock.
  void protect(Pages pages) const;
  void set_busy(bool is_busy);
  template <class Test>
  void lift(const Test& should_lift);
  bool check(uint64_t address, uint64_t size, bool writes, const void* instruction);
  void report_device_pointer(const Region& region, bool writes, const void* instruction);
  bool check_freed(uint64_t address, bool writes, const void* instruction);

  Process& process_;
  std::recursive_mutex mutex_;
  std::vector<Watch> watches_;
  std::vector<Pages> lent_;  // to system calls that are under way
  std::atomic<bool> is_watching_ = false;
  bool is_busy_ = false;
  int64_t steps_left_;
};

}  // namespace drywarp::check
