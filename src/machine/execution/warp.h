// A warp: 32 lanes that run together where they can, and apart where they must.
#pragma once

#include <memory>
#include <vector>

#include "machine/execution/grid.h"

namespace drywarp::machine {

// One call of a function, by the lanes that made it together. Frames form a tree, since the other lanes may go on to
// make calls of their own.
struct Frame {
  Routine* routine = nullptr;
  Frame* caller = nullptr;
  uint32_t call_step = 0;  // in the caller
  uint32_t depth = 0;
  uint32_t base = 0;       // in local memory
  isa::Mask lanes = 0;     // those that have neither returned nor exited; not kept for the kernel's own frame
  uint32_t card_base = 0;  // what its callers take of a card's stack
  LaneBuffer registers;
  std::vector<uint32_t> tops;  // of each lane's stack, once the function has used alloca
  // While compiled code waits for a call to return. It still has the registers, and the lanes that did not call.
  const CompiledRoutine* code = nullptr;
  const CompiledRoutine::SideExit* side_exit = nullptr;

  // Where the local memory that these lanes use ends.
  uint32_t end(isa::Mask of_lanes) const;
  // The same on a card, where it ends at `top` here.
  uint64_t card_end(uint64_t top) const { return card_base + routine->card_frame_size() + (top - end(0)); }
};

// Lanes that are at the same step of the same frame.
struct Path {
  enum class Wait : uint8_t {
    none,
    turn,  // gave way to the warp's other lanes
    lanes,
    barrier,
    cluster,
  };

  Frame* frame = nullptr;
  uint32_t step = 0;
  isa::Mask lanes = 0;
  Wait wait = Wait::none;

  const Step& next_step() const { return frame->routine->steps()[step]; }
};

// What a whole warp asks of one of its block's barriers.
struct Arrival {
  uint32_t barrier = 0;
  uint32_t threads = 0;  // 0 for all
  bool waits = true;
  uint32_t votes = 0;  // lanes that take part in a reduction
  uint32_t true_votes = 0;
};

// Why a warp stopped running.
enum class Outcome : uint8_t {
  finished,
  at_syncthreads,  // at barrier 0, for all threads, and goes on from there when run again
  at_barrier,      // see Warp::arrival
  paused,          // for the block's other warps only
  gave_way,
  polling,
  blocked,
};

// What watching has shown of lanes that seem to wait, from the most hopeful on.
enum class Verdict : uint8_t { moves, open, stuck };

// The hotness counter of the interpreter and of baseline code, which the blocks that one host thread runs share.
struct HotnessCounter {
  int32_t steps_left = Tiering::sample_period;
  uint64_t cluster_order = 0;
};

class Warp {
 public:
  // Makes this the `index`-th warp of the blocks that `block` is going to hold.
  void assign(const Grid& grid, const isa::Block& block, uint32_t index, HotnessCounter& hotness, Warp* next);

  // Starts over at the kernel's first step. `code` is the kernel's, or null.
  void start(const CompiledRoutine* code) {
    rewind();
    if (code != nullptr && code == code_ && !has_interpreted_) {
      resume_ = code->start;
    } else {
      reset(code);
    }
  }

  // The same, for a warp that has only been part of sweeps since its last start.
  void rewind() {
    context_.warp.live = context_.active = all_threads_;
    context_.budget = loop_budget;
  }

  // What a warp does most is go from one __syncthreads() to the next in compiled code; that much is inline.
  Outcome run() { return is_compiled() ? go_on_from(run_compiled_code()) : run_slowly(false); }

  // Completes a turn in which compiled code has come to this side exit.
  Outcome go_on_from(uint32_t side_exit) {
    const auto kind = come_to(side_exit);
    if (kind == SideExit::Kind::barrier) return Outcome::at_syncthreads;
    if (kind == SideExit::Kind::finished) return Outcome::finished;
    if (kind == SideExit::Kind::pause) return Outcome::paused;
    if (kind == SideExit::Kind::vote) return Outcome::at_barrier;
    return run_slowly(kind == SideExit::Kind::interpret);
  }

  // For the block's first warp. A sweep leaves it to the block to know where the warps go on.
  uint32_t sweep(CompiledRoutine::OsrEntry from, Sweep& sweep) { return from.code(&context_, from.index, &sweep); }
  const CompiledRoutine& code() const { return *code_; }
  CompiledRoutine::OsrEntry entry() const { return resume_; }
  void set_entry(CompiledRoutine::OsrEntry entry) { resume_ = entry; }

  Arrival arrival() const;
  // Lets the lanes that wait at a barrier go on, with the totals of its reduction.
  void pass_barrier(uint32_t votes, uint32_t true_votes);

  bool has_arrived_in_cluster() const { return (context_.warp.live & ~cluster_arrivals_) == 0; }
  void pass_cluster_barrier();

  // Keeps the warp in the interpreter until a lane does more than wait. It is stuck when all the lanes that are not
  // parked have gone round a wait loop since.
  void begin_watch() { watch_ = Watch{}; }
  Verdict verdict() const;

  const Grid& grid() const { return *grid_; }
  const WarpContext& context() const { return context_; }
  const Frame& frame() const { return *frame_; }
  const Routine& routine() const { return *frame_->routine; }
  bool is_compiled() const { return resume_.code != nullptr; }
  // Where the lanes are, in either engine.
  std::vector<Path> whereabouts() const;

 private:
  using SideExit = CompiledRoutine::SideExit;

  // The lanes that have passed a wait loop's latch. The first round may have read memory before the watch began.
  struct Watch {
    isa::Mask once = 0;
    isa::Mask twice = 0;
  };

  uint32_t run_compiled_code() { return resume_.code(&context_, resume_.index, nullptr); }

  SideExit::Kind come_to(uint32_t side_exit) {
    side_exit_ = &code_->side_exits[side_exit];
    resume_ = side_exit_->next;
    return side_exit_->kind;
  }

  // warp.cpp: paths and frames
  void reset(const CompiledRoutine* code);
  void switch_to(Frame& frame);
  void add_path(const Path& path);
  std::optional<Path> take_earliest();
  uint32_t next_waiting_step(const Frame& frame) const;
  void reserve_local(uint32_t size);
  void sample(Stage stage);
  friend bool report_hotness(WarpContext& context);
  bool enter_compiled_code(const Path& path);
  void leave_compiled_code();

  // interpreter.cpp
  Outcome run_slowly(bool handed_back);
  Outcome idle_outcome();
  std::optional<Outcome> follow(Path path);
  std::optional<Outcome> give_way(Path path, const Step& latch);
  void keep_watch(const Path& path);
  void branch_by_table(const Path& path);
  void retire(Frame& frame, isa::Mask lanes);
  isa::Mask guarded_lanes(const Path& path, const Step& step) const;

  // convergence.cpp
  isa::Mask named_lanes(const Path& path, isa::Mask lanes) const;
  bool meet();
  void run_together(std::span<const Path> parts);

  // calls.cpp
  void call(const Path& path);
  void call_external(const Path& path, const CallSite& site);
  Frame& enter_function(const Path& path, const ptx::Function* callee, isa::Mask lanes);
  Path return_to_caller(const Path& path);
  bool call_or_return_directly();
  void copy_local(isa::Mask lanes, uint32_t from, uint32_t to, uint32_t size);

  // stack.cpp
  void move_stack_top(const Path& path);
  [[noreturn]] void overflow_stack(const Path& path, unsigned lane) const;

  // The view of an instruction that runs in `frame`.
  isa::Warp view_of(Frame& frame) const;

  WarpContext context_;
  // While there is code to resume, it has the lanes of frame_, and paths_ only the others.
  CompiledRoutine::OsrEntry resume_;
  const CompiledRoutine* code_ = nullptr;
  const SideExit* side_exit_ = nullptr;
  isa::Mask all_threads_ = 0;
  bool has_interpreted_ = true;  // since the last reset

  const Grid* grid_ = nullptr;
  HotnessCounter* hotness_ = nullptr;
  Frame* frame_ = nullptr;
  std::vector<Path> paths_;
  std::vector<std::unique_ptr<Frame>> frames_;  // the kernel's first
  std::vector<Frame*> spare_frames_;
  LaneBuffer local_;
  isa::Mask cluster_arrivals_ = 0;
  uint32_t turns_kept_ = 0;
  std::optional<Watch> watch_;

  // Scratch. It is here because a fault leaves by a jump, past any destructor.
  std::vector<LaneGroup> groups_;
  std::vector<Path> meeting_;
  std::vector<isa::Slot> meeting_slots_;
  isa::Operation meeting_operation_;
  LaneBuffer meeting_registers_;
};

}  // namespace drywarp::machine
