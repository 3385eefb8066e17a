// The outline of a routine's machine code: its regions, and each way into and out of them.
//
// The plan follows from the routine, the geometry and the choice of blocks. The code generator and the machine's side
// both work from it, so cached code needs only that choice stored beside it.
#pragma once

#include <map>

#include "jit/plan/divergence.h"
#include "machine/policy.h"

namespace drywarp::jit {

// A run of blocks that becomes one host function. Their bounded size keeps the cost of compiling linear.
struct Region {
  static constexpr size_t max_blocks = 256;

  BasicBlockId first = 0;
  BasicBlockId end = 0;

  bool contains(BasicBlockId block) const { return block >= first && block < end; }
};

// What crosses a boundary: WarpContext::active, a mask for each of the blocks in `waiting`, and the live registers.
struct Boundary {
  std::vector<BasicBlockId> waiting;
  ptx::RegisterSet live;
};

struct PlannedSideExit {
  machine::CompiledRoutine::SideExit::Kind kind;
  uint32_t step = 0;
  BasicBlockId next = 0;  // the entry at which a barrier, a jump or a pause goes on
  Boundary boundary;
};

class Plan {
 public:
  static constexpr uint32_t finished = 0;  // the index of that side exit

  Plan(const machine::Routine& routine, machine::Geometry geometry, machine::BlockChoice blocks = {});

  const machine::Routine& routine() const { return routine_; }
  bool allows(machine::Liberty liberty) const;
  machine::Geometry geometry() const { return geometry_; }
  const Divergence& divergence() const { return divergence_; }
  bool is_whole() const { return blocks_.empty(); }
  // See machine::CompiledRoutine.
  bool rewinds_warps() const { return routine_.function().is_kernel && divergence_.has_all_lanes(0); }
  // Lanes that come to such a block leave the code at its first step.
  bool leaves_out(BasicBlockId block) const { return !is_whole() && !blocks_[block]; }
  ptx::Space likely_space(Register reg) const {
    return allows(machine::Liberty::likely_spaces) ? likely_spaces_[reg] : ptx::Space::generic;
  }
  const LaneShape& likely_shape(Register reg) const {
    return likely_shapes_.empty() || divergence_.shape(reg).is_linear() ? divergence_.shape(reg) : likely_shapes_[reg];
  }
  // Only optimized code has a use for the guesses.
  void guess_shapes();
  const std::vector<Region>& regions() const { return regions_; }
  size_t region_of(BasicBlockId block) const;
  static std::string symbol_of(size_t region) { return "region_" + std::to_string(region); }

  // An entry's index is its block.
  const std::map<BasicBlockId, Boundary>& entries() const { return entries_; }
  const std::vector<PlannedSideExit>& side_exits() const { return side_exits_; }
  // The index of the side exit that hands `step` to the interpreter, if the code may have to.
  std::optional<uint32_t> exit_to_interpret(uint32_t step) const;
  // That of the barrier that ends `block`, if the code passes it by itself.
  std::optional<uint32_t> exit_at_barrier(BasicBlockId block) const;
  // Whether optimized code goes straight on from that barrier, as there is no other warp to wait for.
  bool skips_barrier(BasicBlockId block) const;
  // Of a side exit at a call: the entry that can take the frame as that exit has left it, if there is one.
  std::optional<BasicBlockId> entry_after_call(const PlannedSideExit& side_exit) const;
  uint32_t exit_to_pause(BasicBlockId latch) const { return pauses_.at(latch); }
  uint32_t exit_to_jump(BasicBlockId target) const { return jumps_.at(target); }

  // The blocks to which control can pass from one without a side exit, were they in its region.
  std::vector<BasicBlockId> successors(BasicBlockId block) const;

  // Offsets from the frame's registers. A varying register is spilled to the interpreter's slot; a linear one has 8
  // bytes for each base, then 8 for each index.
  uint32_t spill_slot_of(Register reg) const { return spill_slots_[reg]; }
  uint32_t spill_slot_of_mask(BasicBlockId block) const { return masks_ + block * uint32_t(sizeof(isa::Mask)); }
  // Whether it is spilled as soon as it is written. A loop that exits in every round would else save it again each
  // time.
  bool spills_at_once(Register reg) const { return spill_at_once_[reg]; }
  uint32_t register_size() const { return size_; }

 private:
  // Whether lanes that have not exited may be elsewhere while the block runs.
  bool may_miss_lanes(BasicBlockId block) const;
  void choose_regions();
  void add_side_exits(BasicBlockId block);
  void add_jumps(BasicBlockId block);
  Boundary boundary(BasicBlockId block, ptx::RegisterSet live) const;
  const Boundary& add_entry(BasicBlockId block);
  uint32_t add_side_exit(PlannedSideExit side_exit);
  void add_interpreter_exit(BasicBlockId block, uint32_t step);
  void assign_spill_slots();
  void find_registers_that_spill_at_once();

  const machine::Routine& routine_;
  const ptx::Code& code_;
  machine::Geometry geometry_;
  machine::BlockChoice blocks_;
  Divergence divergence_;
  std::vector<ptx::Space> likely_spaces_;
  std::vector<LaneShape> likely_shapes_;
  std::vector<Region> regions_;
  std::map<BasicBlockId, Boundary> entries_;
  std::vector<PlannedSideExit> side_exits_;
  std::map<uint32_t, uint32_t> interpreted_;
  std::map<BasicBlockId, uint32_t> barriers_;
  std::map<BasicBlockId, uint32_t> jumps_;
  std::map<BasicBlockId, uint32_t> pauses_;
  std::vector<uint32_t> spill_slots_;
  std::vector<bool> spill_at_once_;
  uint32_t masks_ = 0;
  uint32_t size_ = 0;
};

}  // namespace drywarp::jit
