#include "check/host/host_threads.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace drywarp::check {
namespace {

using namespace std::chrono_literals;

constexpr const char* tasks = "/proc/self/task";
// The budget pays these, and not the time that passes, so that a busy machine finds the same races.
constexpr auto pause = 250us, price_of_look = 20us;

// Empty if the thread has ended.
std::string first_word(pid_t thread, const char* file) {
  std::string word;
  std::ifstream(fmt::format("{}/{}/{}", tasks, thread, file)) >> word;
  return word;
}

// As opposed to running, or sleeping for a set time. The word is the number of its system call, or "running".
bool waits_for_others(const std::string& word) {
  constexpr std::array calls{SYS_futex,         SYS_read,           SYS_recvfrom, SYS_recvmsg, SYS_accept,
                             SYS_accept4,       SYS_poll,           SYS_ppoll,    SYS_select,  SYS_pselect6,
                             SYS_epoll_wait,    SYS_epoll_pwait,    SYS_wait4,    SYS_waitid,  SYS_pause,
                             SYS_rt_sigsuspend, SYS_rt_sigtimedwait};
  return std::ranges::any_of(calls, [&](int call) { return word == std::to_string(call); });
}

}  // namespace

HostThreads::Thread& HostThreads::self() {
  thread_local Thread* own = nullptr;
  if (own == nullptr) {
    ++arriving_;
    const std::scoped_lock lock(mutex_);
    own = &threads_[gettid()];
    --arriving_;
  }
  return *own;
}

void HostThreads::call_begins() { ++self().calls; }

void HostThreads::launches() { ++self().launches; }

void HostThreads::saw(const runtime::Task& task) {
  Thread& thread = self();
  if (thread.calls > 0 && !thread.keeps_news && !timeline_.host_knows(task)) {
    const std::scoped_lock lock(mutex_);
    thread.keeps_news = may_hold();
  }
  thread.keeps_news ? timeline_.thread_saw(task) : timeline_.host_saw(task);
}

bool HostThreads::call_ends() {
  Thread& thread = self();
  const bool tells = thread.calls == 1 && std::exchange(thread.keeps_news, false);
  if (tells) {
    hold(thread);
    timeline_.thread_tells();
  }
  --thread.calls;
  return tells;
}

bool HostThreads::may_hold() {
  constexpr int share = 50;
  const auto now = std::chrono::steady_clock::now();
  budget_ = std::min<std::chrono::nanoseconds>(full_budget, budget_ + (now - std::exchange(refilled_at_, now)) / share);
  if (budget_ < pause) return false;
  list_threads();
  return listed_.size() > 1;
}

void HostThreads::list_threads() {
  struct stat folder = {};
  if (stat(tasks, &folder) != 0 || std::exchange(thread_count_, folder.st_nlink) == folder.st_nlink) return;
  listed_.clear();
  std::error_code error;
  for (std::filesystem::directory_iterator entry(tasks, error), end; entry != end; entry.increment(error)) {
    const pid_t id = std::stoi(entry->path().filename());
    if (!first_word(id, "comm").starts_with("drywarp-")) listed_.push_back(id);
  }
}

// Of those that are held, the one with the fewest launches goes first, so that threads meet launch by launch.
bool HostThreads::should_wait(const Thread& thread) {
  list_threads();
  for (const pid_t id : listed_) {
    const auto caller = threads_.find(id);
    const Thread* other = caller != threads_.end() ? &caller->second : nullptr;
    if (other != nullptr && other->held_since != 0) {
      if (std::pair(other->launches.load(), other->held_since) < std::pair(thread.launches.load(), thread.held_since))
        return true;
      continue;
    }
    if (other != nullptr && other->calls > 0) return true;
    budget_ -= price_of_look;
    const std::string name = first_word(id, "comm");
    // It has ended, or is a new one of drywarp's that had no name yet.
    if (name.empty() || name.starts_with("drywarp-")) {
      thread_count_ = 0;
      return true;
    }
    if (const std::string call = first_word(id, "syscall"); !call.empty() && !waits_for_others(call)) return true;
  }
  return arriving_ != 0;
}

void HostThreads::hold(Thread& thread) {
  std::unique_lock lock(mutex_);
  thread.held_since = ++holds_;
  // One round is not enough: between the looks at two threads, the second may wake the first and fall asleep.
  for (int quiet_rounds = 0; quiet_rounds < 2 && budget_ > 0us;) {
    quiet_rounds = should_wait(thread) ? 0 : quiet_rounds + 1;
    if (quiet_rounds != 0) continue;
    budget_ -= pause;
    lock.unlock();
    std::this_thread::sleep_for(pause);
    lock.lock();
  }
  thread.held_since = 0;
}

}  // namespace drywarp::check
