// alloca, stacksave and stackrestore. Each lane has its own top of the stack in each frame.
#include "machine/execution/warp.h"

namespace drywarp::machine {

uint32_t Frame::end(isa::Mask of_lanes) const {
  constexpr uint32_t min_frame_size = 32;  // so that endless recursion reaches the limit
  auto highest = uint32_t(ptx::align_up(base + std::max(routine->code().body.frame_size, min_frame_size), 16));
  if (!tops.empty()) isa::for_each_lane(of_lanes, [&](unsigned lane) { highest = std::max(highest, tops[lane]); });
  return highest;
}

void Warp::overflow_stack(const Path& path, unsigned lane) const {
  const bool is_checked = path.frame->routine->unit().debug;
  isa::raise({is_checked ? isa::FaultKind::checked_stack_overflow : isa::FaultKind::stack_overflow,
              &path.next_step().operation, lane});
}

void Warp::move_stack_top(const Path& path) {
  Frame& frame = *path.frame;
  const Step& step = path.next_step();
  const isa::Operation& operation = step.operation;
  const ptx::Instruction& instruction = *operation.instruction;
  const isa::Warp& warp = context_.warp;
  const bool is_wide = size_of(instruction.type()) == sizeof(uint64_t);
  if (frame.tops.empty()) frame.tops.assign(isa::warp_size, frame.end(0));

  isa::for_each_lane(path.lanes, [&](unsigned lane) {
    const auto source = [&]() -> uint64_t {
      return is_wide ? operation.source<uint64_t>(warp, 0)[lane] : operation.source<uint32_t>(warp, 0)[lane];
    };
    uint64_t start = frame.tops[lane], top = start;
    if (instruction.opcode == ptx::Opcode::stackrestore) top = source();
    if (instruction.opcode == ptx::Opcode::alloca) {
      const uint32_t alignment = instruction.sources.size() > 1 ? operation.source<uint32_t>(warp, 1)[lane] : 0;
      start = ptx::align_up(start, std::bit_ceil(uint64_t{std::max(alignment, 8U)}));
      top = start + std::min<uint64_t>(source(), UINT32_MAX);
    }
    if (top > max_stack_size || (top > start && frame.card_end(top) > grid_->launch().stack_size))
      overflow_stack(path, lane);
    frame.tops[lane] = uint32_t(top);
    if (instruction.results.empty()) return;
    if (is_wide) {
      operation.result<uint64_t>(warp, 0)[lane] = start;
    } else {
      operation.result<uint32_t>(warp, 0)[lane] = uint32_t(start);
    }
  });
  reserve_local(frame.end(path.lanes));
  add_path({&frame, step.next[0], path.lanes});
}

}  // namespace drywarp::machine
