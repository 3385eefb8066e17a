// What comes before what among the tasks of streams and graphs, and what the host knows of them.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>

#include "check/races/activity.h"
#include "runtime/streams/scheduler.h"

namespace drywarp::check {

// The host's threads share what they know, but for a thread's news, which it has seen and not yet told. Members may be
// called from any thread, and take no lock but their own.
class Timeline {
 public:
  // A task that a kernel's thread submits starts from `inherited`, a step from its parent, any other from the host.
  void submit(runtime::Task& task, std::span<const runtime::TaskPtr> predecessors, const runtime::Task* parent,
              const std::optional<Knowledge>& inherited, const HostTrace& issued_at);
  // For a launch that has just been submitted, and is to run without probes.
  static void leave_unchecked(const runtime::Task& task);
  static bool is_checked(const runtime::Task& task);
  void start(runtime::Task& task);
  void await(runtime::Task& task, const runtime::Task& step);
  void finish(runtime::Task& task);

  // Makes `activity` the work of a started task, with agents for `blocks` blocks.
  void begin(runtime::Task& task, const std::shared_ptr<Activity>& activity, uint64_t blocks = 0);
  std::shared_ptr<Activity> activity_of(const runtime::Task& task) const;
  HostTrace issued_at(const runtime::Task& task) const;
  // Whether any activity so far does not come before the task's.
  bool has_unordered_work(const runtime::Task& task) const;
  // Whether no other task is unfinished, and all that have finished come before this activity.
  bool is_alone(const Activity& activity) const;

  // At least 2^bits access ids for an activity, which keeps its latest run if that is long enough. None if they have
  // run out.
  std::optional<Era> era_for(const std::shared_ptr<Activity>& activity, unsigned bits);
  // None for a record that is known to everybody.
  std::optional<Era> find(Record record) const;

  void host_saw(const runtime::Task& task);
  // The same in two steps, for the calling thread.
  void thread_saw(const runtime::Task& task);
  void thread_tells();
  void host_learns(const Activity& activity);
  // Whether all threads do.
  bool host_knows(const runtime::Task& task) const;
  // With the calling thread's news.
  Knowledge host() const;
  // Every lower record comes before all work, present and future.
  Record known_to_all() const { return known_to_all_; }

  bool is_idle() const;
  // Whether the calling thread has submitted work that is unfinished, since it last asked.
  bool claim_work_of_this_thread();
  // Waits for the tasks that were submitted so far, unless they may be waiting for the host.
  void let_tasks_finish();

 private:
  struct Note;
  struct Chain {
    Agent agent = 0;
    uint64_t tip = 0;
  };

  static Note& note_of(const runtime::Task& task);
  // These need the lock.
  static void resolve(Note& note);
  size_t choose_chain(const Note& note);
  void advance(Knowledge& knowledge) const;
  std::deque<Era>::const_iterator era_at(Record record) const;
  void forget_known_eras();
  Knowledge of_this_thread() const;

  mutable std::mutex mutex_;
  std::condition_variable finished_;
  Knowledge host_;
  std::map<std::thread::id, Knowledge> news_;
  std::atomic<Record> known_to_all_ = 0;
  std::deque<Era> eras_;
  std::vector<Chain> chains_;
  size_t next_chain_to_try_ = 0;
  std::map<uint64_t, std::shared_ptr<Note>> unfinished_;  // by serial
  std::map<std::thread::id, uint64_t> unclaimed_;         // the serial of each thread's latest work
  uint64_t next_serial_ = 1;
  uint64_t stuck_serial_ = 0;  // no task up to this one is worth waiting for
  AccessId next_access_id_ = 1;
  Agent next_agent_ = 0;
};

}  // namespace drywarp::check
