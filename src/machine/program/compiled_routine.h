// Where a compiler plugs into the machine.
//
// Compiled code runs a warp for as long as the earliest-block rule explains what its lanes do. Anything else (a call,
// a wait for absent lanes, giving way) it hands back to the machine, which can hand the warp over again later.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "isa/analysis/lane_shape.h"

namespace drywarp::machine {

class Routine;
class Warp;
struct Step;
struct WarpCounters;

using isa::Geometry;

// The part of a warp that compiled code reads and writes. What every turn needs is in its first cache line.
struct alignas(64) WarpContext {
  WarpContext* next = nullptr;  // in the block
  isa::Mask active = 0;         // the lanes that go on from an entry, or came to a side exit
  int32_t budget = 0;
  uint32_t latest_access = 0;  // the step to blame if the processor faults, or the user interrupts
  isa::Mask ballot = 0;        // at a vote
  isa::Warp warp;
  const Step* steps = nullptr;
  int32_t* hotness = nullptr;  // baseline code counts it down by the steps that could be interpreted in its time
  Warp* owner = nullptr;
  WarpCounters* counters = nullptr;  // the observer's
};

// For baseline code whose hotness counter is below zero. Returns whether there is newer code, which a loop should make
// way for.
bool report_hotness(WarpContext& context);

// One call that runs a block's warps in order, all from the same entry. It goes on while they come to the same side
// exit, and that side exit ends a warp's turn.
struct Sweep {
  uint32_t warp = 0;               // that runs, or came to the side exit that was returned
  uint32_t earlier_side_exit = 0;  // of all before that one
};

// Lanes that are about to run the same step.
struct LaneGroup {
  uint32_t step;
  isa::Mask lanes;
};

class CompiledRoutine {
 public:
  struct OsrEntry {
    // Returns the index of a side exit. Without a sweep, it runs the one warp.
    uint32_t (*code)(WarpContext* context, uint32_t index, Sweep* sweep) = nullptr;
    uint32_t index = 0;

    bool operator==(const OsrEntry&) const = default;
  };

  struct SideExit {
    enum class Kind : uint8_t {
      finished,   // all lanes have exited
      barrier,    // all live lanes are at __syncthreads(), and go on at `next`
      vote,       // the same for a barrier that reduces, whose result must first be delivered
      jump,       // go on at `next`
      pause,      // go on at `next`, after the block's other warps have had a turn
      interpret,  // the interpreter must run `step`
    };

    static bool ends_turn(Kind kind) { return kind == Kind::finished || kind == Kind::barrier || kind == Kind::pause; }

    Kind kind = Kind::finished;
    uint32_t step = 0;
    OsrEntry next;
    OsrEntry after_call;  // if `step` is a call: where its lanes can go on, while the frame stays as the code keeps it
  };

  virtual ~CompiledRoutine() = default;

  // Takes over all of a frame's lanes, the earliest group first. Nothing if the code has no entry there, or if the
  // registers are not as it assumes.
  virtual std::optional<OsrEntry> enter(WarpContext& context, std::span<const LaneGroup> groups) const = 0;
  // Puts the registers back as the interpreter keeps them, and lists the frame's lanes, the exiting ones first.
  virtual void leave(WarpContext& context, const SideExit& side_exit, std::vector<LaneGroup>& groups) const = 0;

  // Gives all lanes the result of a vote: a count, or a mask for a predicate.
  virtual void deliver(WarpContext& context, const SideExit& side_exit, uint32_t result) const = 0;

  std::vector<SideExit> side_exits;
  OsrEntry start;              // at step 0, where nothing is assumed
  uint32_t register_size = 0;  // the interpreter's registers, and what the code keeps after them
  bool is_whole = true;        // no block is left to the interpreter
  bool rewinds_warps = false;  // at its start it does what Warp::rewind would
};

// By block, whether to compile it; the code exits at the others. Empty for all.
using BlockChoice = std::vector<bool>;

// Called from several threads at once.
class Compiler {
 public:
  enum class Extent : uint8_t { whole, part };

  virtual ~Compiler() = default;

  // Code that an earlier run left, or null. Far cheaper than compiling.
  virtual std::unique_ptr<CompiledRoutine> find_cached(const Routine& routine, Geometry geometry, Extent extent) = 0;
  // Whether an earlier run began to compile it.
  virtual bool was_begun(const Routine& routine, Geometry geometry) = 0;
  // Plain code that takes next to no time to make, or null on a host for which there is none. Throws as the next does.
  virtual std::unique_ptr<CompiledRoutine> compile_baseline(const Routine& routine, Geometry geometry,
                                                            const BlockChoice& blocks) = 0;
  // Optimized code. Throws an Error if it cannot be made.
  virtual std::unique_ptr<CompiledRoutine> compile(const Routine& routine, Geometry geometry,
                                                   const BlockChoice& blocks) = 0;
};

}  // namespace drywarp::machine
