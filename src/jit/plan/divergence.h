// Where a warp's lanes can part, and what that leaves of its registers' shapes.
#pragma once

#include <set>
#include <vector>

#include "isa/analysis/lane_shape.h"
#include "machine/program/routine.h"

namespace drywarp::jit {

using isa::LaneShape;
using ptx::BasicBlockId;
using ptx::Register;

// The two depend on each other. A branch on a varying predicate leaves lanes waiting at one target while the others
// run; a register that is written while waiting lanes still need their value of it becomes varying.
//
// After a barrier no lanes are taken to wait anywhere. Code tests that, and everything that it assumes at an entry.
class Divergence {
 public:
  struct BlockFacts {
    std::set<BasicBlockId> waiting;  // where other lanes may be while this block runs; all later
    bool may_be_empty = false;       // its turn may come with no lanes there
    bool may_lack_lanes = false;     // some of the 32 may be neither running nor waiting
  };

  // Where control goes when a block has sent its lanes on.
  struct Route {
    std::optional<BasicBlockId> next;  // nothing if all lanes have exited
    bool has_lanes = false;
  };

  Divergence(const machine::Routine& routine, machine::Geometry geometry);

  const BlockFacts& facts(BasicBlockId block) const { return blocks_[block]; }
  bool has_all_lanes(BasicBlockId block) const { return facts(block).waiting.empty() && !facts(block).may_lack_lanes; }

  const LaneShape& shape(Register reg) const { return shapes_[reg]; }
  // Before it is joined with what the register's other definitions give.
  LaneShape result_shape(const ptx::Instruction& instruction) const;
  bool assumes_no_sign(const ptx::Instruction& instruction) const;
  // For an extended result, the source whose index it takes over, or that becomes its index.
  size_t indexed_source(const ptx::Instruction& instruction) const;
  bool is_uniform(const ptx::Guard& guard) const {
    return !guard || shapes_[guard.predicate].kind != LaneShape::Kind::varying;
  }
  bool must_keep_idle_lanes(BasicBlockId block, Register reg) const;

  // For lanes that go to `targets`: all to one, or split over several. No targets stands for an exit.
  Route route(BasicBlockId from, std::span<const BasicBlockId> targets, bool all_to_one) const;
  // The routes that a block's last instruction may take, and the one taken when it is empty.
  std::vector<Route> routes(BasicBlockId block) const;
  Route route_past(BasicBlockId block) const { return route(block, {}, false); }

 private:
  bool update_shapes(BasicBlockId block);
  bool update_successors(BasicBlockId block);

  const machine::Routine& routine_;
  const ptx::Code& code_;
  machine::Geometry geometry_;
  std::vector<LaneShape> shapes_;
  std::vector<BlockFacts> blocks_;
  std::vector<uint32_t> definitions_;  // how many, by register
  std::vector<bool> was_extended_;
};

}  // namespace drywarp::jit
