// One segment, run an instruction at a time for as long as a goal wants.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "debug_target/segment.h"

namespace drywarp::debug {

class Trace;

// What a stretch of running is for. This one has no interest in anything.
class Goal {
 public:
  virtual ~Goal() = default;

  // Whether the scout must leave the segment to a trace, when the cluster starts and whenever it has had a turn.
  virtual bool traces(uint64_t /*cluster*/) const { return false; }
  // The same for a write to global memory, and for the module's alarms.
  virtual bool watches(const Range& /*written*/) const { return false; }
  virtual bool heeds_alarms() const { return false; }

  // A trace is new, or is going on from an event at which another goal stopped.
  virtual void joins(const Trace& /*trace*/) {}
  virtual bool stops_at(const Trace& /*trace*/) { return false; }
  // A call's argument or result moves within local memory.
  virtual void copied(const isa::Warp& /*warp*/, isa::Mask /*lanes*/, uint32_t /*from*/, uint32_t /*to*/,
                      uint32_t /*size*/) {}
};

// Bytes that one lane accesses.
struct Touch {
  unsigned lane = 0;
  Range range;
};

bool is_shared(uint64_t address);
bool is_global(uint64_t address);
bool overlap(const Range& a, const Range& b);

// It has a thread of its own, which runs only while `resume` waits for it: the stack is where it keeps its place.
class Trace final : public Segment {
 public:
  // A probe that has been reached.
  struct Event {
    const Site* site = nullptr;  // null before the first
    isa::Operation subject;      // the instruction that comes next, if the probe has its sources
    const isa::Warp* warp = nullptr;
    isa::Mask active = 0;
    uint64_t tick = 0;
    uint64_t statements = 0;

    bool is_statement() const { return site->kind == Site::Kind::statement; }
    Thread first_thread() const { return thread_of(*warp, isa::first_lane(active)); }
    bool is_of_warp(Thread thread) const {
      return warp->index == thread.warp() && thread_of(*warp, 0).block == thread.block;
    }
    bool includes(Thread thread) const { return (active >> thread.lane() & 1) != 0 && is_of_warp(thread); }
  };

  Trace(Subject& subject, uint64_t first, Journal& journal);
  ~Trace() override;

  // Nothing if the goal has stopped it.
  std::optional<End> resume(Goal& goal);

  const Event& event() const { return event_; }
  // That of a failure comes after the last event.
  Moment moment() const { return {subject().info.id, start_, event_.tick + (failure() ? 1 : 0)}; }
  const machine::Warp& running_warp() const { return resident().front()->running_block().running_warp(); }
  // What the next instruction is going to write and read.
  const std::vector<Touch>& writes() const { return writes_; }
  const std::vector<Touch>& reads() const;
  // Gives an address in the shared memory of the cluster as its owner has it.
  Range locate(const isa::Block& block, uint64_t address, uint64_t size) const;

 private:
  class CopyObserver;

  void visit(const Site& site, const isa::Operation& operation, isa::Warp& warp, isa::Mask active) override;
  void list_touches(bool isa::Access::* direction, std::vector<Touch>& touches) const;
  void work(Journal& journal);
  void pass_turn(bool to_own_thread);
  void await_turn(bool of_own_thread);

  const uint64_t start_;
  Goal* goal_ = nullptr;  // null once it is to end
  Event event_;
  std::vector<Touch> writes_;
  mutable std::vector<Touch> reads_;
  std::optional<End> end_reached_;
  std::exception_ptr error_;

  std::mutex mutex_;
  std::condition_variable turn_passed_;
  bool is_own_turn_ = false;
  std::thread thread_;
};

}  // namespace drywarp::debug
