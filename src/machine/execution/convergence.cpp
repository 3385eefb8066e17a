// Brings together lanes that wait for each other at `.sync` instructions, even at different ones of the same kind.
#include "machine/execution/warp.h"

namespace drywarp::machine {
namespace {

bool can_meet(const Step& a, const Step& b) {
  if (&a == &b) return true;
  const ptx::Instruction& left = *a.operation.instruction;
  const ptx::Instruction& right = *b.operation.instruction;
  return a.convergence == isa::Convergence::member_mask && left.opcode == right.opcode &&
         left.modifiers == right.modifiers && left.types == right.types &&
         left.results.size() == right.results.size() && left.sources.size() == right.sources.size();
}

}  // namespace

// The live lanes for which some lanes of a path wait at its next step.
isa::Mask Warp::named_lanes(const Path& path, isa::Mask lanes) const {
  const Step& step = path.next_step();
  if (step.convergence == isa::Convergence::whole_warp) return context_.warp.live;
  const size_t last = step.operation.instruction->sources.size() - 1;
  const auto& masks = step.operation.source<isa::Mask>(view_of(*path.frame), last);
  isa::Mask named = 0;
  if (step.operation.sources[last].register_mask == 0) {
    named = masks[0];
  } else {
    isa::for_each_lane(lanes, [&](unsigned lane) { named |= masks[lane]; });
  }
  return named & context_.warp.live;
}

// Runs one instruction for which all the lanes are present, if there is any.
bool Warp::meet() {
  for (const Path& leader : paths_) {
    if (leader.wait != Path::Wait::lanes) continue;
    const Step& step = leader.next_step();
    const auto attends = [&](const Path& path) {
      return path.wait == Path::Wait::lanes && can_meet(step, path.next_step());
    };
    isa::Mask present = 0;
    for (const Path& path : paths_) present |= attends(path) ? path.lanes : 0;

    meeting_.clear();
    for (Path& path : paths_) {
      isa::Mask ready = 0;
      isa::for_each_lane(attends(path) ? path.lanes : 0, [&](unsigned lane) {
        if ((named_lanes(path, isa::lane_bit(lane)) & ~present) == 0) ready |= isa::lane_bit(lane);
      });
      if (ready != 0) meeting_.push_back({path.frame, path.step, ready});
      path.lanes &= ~ready;
    }
    if (meeting_.empty()) continue;

    std::erase_if(paths_, [](const Path& path) { return path.lanes == 0; });
    context_.warp.block->flush_deferred();
    run_together(meeting_);
    for (const Path& path : meeting_) add_path({path.frame, path.step + 1, path.lanes});
    return true;
  }
  return false;
}

// Each part has its operands in places of its own, so they are gathered into one set of registers and scattered again.
void Warp::run_together(std::span<const Path> parts) {
  switch_to(*parts[0].frame);
  context_.latest_access = parts[0].step;
  isa::Operation& operation = meeting_operation_ = parts[0].next_step().operation;
  const std::span results = operation.definition->results;
  const std::span sources = operation.definition->sources;

  constexpr size_t slot_size = isa::size_of(ptx::Storage::quad_word);
  meeting_slots_.clear();
  for (size_t i = 0; i < results.size() + sources.size(); ++i) meeting_slots_.push_back({i * slot_size, UINTPTR_MAX});
  meeting_registers_.reserve(meeting_slots_.size() * slot_size);
  operation.results = meeting_slots_.data();
  operation.sources = meeting_slots_.data() + results.size();
  isa::Warp together = context_.warp;
  together.registers = meeting_registers_.data();

  isa::Mask lanes = 0;
  for (const Path& part : parts) {
    lanes |= part.lanes;
    for (size_t i = 0; i < sources.size(); ++i) {
      copy_lanes(sources[i], part.lanes, part.next_step().operation.sources[i].in(view_of(*part.frame)),
                 operation.sources[i].in(together));
    }
  }
  operation.run(operation, together, lanes);
  for (const Path& part : parts) {
    for (size_t i = 0; i < results.size(); ++i) {
      copy_lanes(results[i], part.lanes, operation.results[i].in(together),
                 part.next_step().operation.results[i].in(view_of(*part.frame)));
    }
  }
}

}  // namespace drywarp::machine
