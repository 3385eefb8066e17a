#include "machine/execution/failures.h"

#include <fmt/core.h>

#include "machine/program/places.h"

namespace drywarp::machine {
namespace {

std::string describe(const isa::Fault& fault, bool in_shared) {
  switch (fault.kind) {
    case isa::FaultKind::illegal_address:
      if (in_shared) return fmt::format("illegal shared-memory address {:#x}", uint32_t(fault.address));
      return fmt::format("illegal address {:#x}", fault.address);
    case isa::FaultKind::misaligned_address: return fmt::format("misaligned address {:#x}", fault.address);
    case isa::FaultKind::invalid_address_space: return "an address in the wrong state space";
    case isa::FaultKind::illegal_instruction: return "an illegal instruction";
    case isa::FaultKind::invalid_function_pointer: return "a call through an invalid function pointer";
    case isa::FaultKind::stack_overflow:
    case isa::FaultKind::checked_stack_overflow: return "stack overflow";
    case isa::FaultKind::trap: return "a trap";
    case isa::FaultKind::assertion: return "a failed assertion";
    case isa::FaultKind::tensor_memory_leak: return "a block has ended without freeing its tensor memory";
    case isa::FaultKind::deadlock: return "deadlock";
    case isa::FaultKind::unsupported: break;
  }
  return "an operation that is not supported";
}

std::string_view describe(Path::Wait wait) {
  switch (wait) {
    case Path::Wait::lanes: return "waiting for other lanes of the warp";
    case Path::Wait::barrier: return "waiting at a barrier";
    case Path::Wait::cluster: return "waiting at the cluster's barrier";
    default: return "looping";
  }
}

// A thread as the launch has it.
struct Identity {
  isa::Dim3 block;
  isa::Dim3 thread;
};

Identity identify(const Grid& grid, const Warp& warp, unsigned lane) {
  const Regrouping& regrouping = grid.kernel().regrouping();
  const isa::Dim3 size = grid.grouping().block, launched = regrouping.orient(grid.launch().block);
  const isa::Dim3 thread = size.point(warp.context().warp.index * isa::warp_size + lane);
  const auto position = [&](unsigned axis) {
    return uint64_t{warp.context().warp.block->index[axis]} * size[axis] + thread[axis];
  };
  const auto block_at = [&](unsigned axis) { return uint32_t(position(axis) / launched[axis]); };
  const auto thread_at = [&](unsigned axis) { return uint32_t(position(axis) % launched[axis]); };
  return {regrouping.orient({block_at(0), block_at(1), block_at(2)}),
          regrouping.orient({thread_at(0), thread_at(1), thread_at(2)})};
}

std::string thread_name(const Grid& grid, const Warp& warp, unsigned lane) {
  const auto [block, thread] = identify(grid, warp, lane);
  return fmt::format("thread {} of block {}", coordinates(thread, grid.launch().block),
                     coordinates(block, grid.launch().grid));
}

std::string warp_name(const Grid& grid, const Warp& warp) {
  const isa::Dim3 size = grid.launch().block;
  if (grid.kernel().regrouping().is_transposed())
    return thread_name(grid, warp, 0) + ", or a thread soon after it in y";
  if (grid.grouping().block != size && (size.x % isa::warp_size != 0 || grid.grouping().block.x % isa::warp_size != 0))
    return fmt::format("{}, or one of the next {} in x", thread_name(grid, warp, 0), isa::warp_size - 1);
  const auto [block, thread] = identify(grid, warp, 0);
  return fmt::format("warp {} of block {}", ((thread.z * size.y + thread.y) * size.x + thread.x) / isa::warp_size,
                     coordinates(block, grid.launch().grid));
}

}  // namespace

Failure explain_fault(const Grid& grid, const Cluster& cluster, const isa::Fault& fault) {
  const Warp& warp = cluster.running_block().running_warp();
  const bool from_processor = fault.operation == nullptr && fault.kind == isa::FaultKind::illegal_address;
  const bool in_shared = from_processor && fault.address >> 32 == 0;
  std::string message = fmt::format("{} in {}\n", describe(fault, in_shared), grid.describe());

  // Compiled code keeps track of its accesses to global memory only.
  const std::vector<Step>& steps = warp.routine().steps();
  const uint32_t latest = warp.context().latest_access;
  const bool latest_is_known = from_processor && !(in_shared && warp.is_compiled()) && latest < steps.size();
  const isa::Operation* operation = latest_is_known ? &steps[latest].operation : fault.operation;
  message +=
      operation != nullptr ? fmt::format("  --> {}   ", place_of(warp.routine(), *operation->instruction)) : "  ";
  const std::string culprit = fault.operation != nullptr ? thread_name(grid, warp, fault.lane) : warp_name(grid, warp);
  message += "by " + culprit;
  if (fault.reason != nullptr) message += fmt::format("\n  note: {}", fault.reason);
  if (fault.kind == isa::FaultKind::stack_overflow || fault.kind == isa::FaultKind::checked_stack_overflow)
    message += "\n  help: " + advice_on_stack(grid.launch());
  return {fault.kind, std::move(message)};
}

std::string advice_on_stack(const Launch& launch) {
  return fmt::format(
      "each thread has {} bytes; look for a recursion without end, or raise cudaLimitStackSize with cudaDeviceSetLimit",
      launch.stack_size);
}

Failure explain_deadlock(const Grid& grid, const Cluster& cluster) {
  return {isa::FaultKind::deadlock, fmt::format("deadlock in {}: no thread can move, and a card would hang{}",
                                                grid.describe(), list_whereabouts(grid, cluster))};
}

std::string glimpse(const Grid& grid, const Cluster& cluster) {
  const Warp& warp = cluster.running_block().running_warp();
  const Routine& routine = warp.routine();
  const uint32_t step = warp.context().latest_access;
  if (step >= routine.steps().size()) return {};
  return fmt::format("{}   {}", place_of(routine, *routine.steps()[step].operation.instruction), warp_name(grid, warp));
}

std::string list_whereabouts(const Grid& grid, const Cluster& cluster) {
  struct Group {
    Path path;
    std::string first_thread;
    int threads = 0;
  };
  std::string text;
  for (const auto& block : cluster.blocks()) {
    std::vector<Group> groups;
    for (const Warp& warp : block->warps()) {
      for (const Path& path : block->is_live(warp) ? warp.whereabouts() : std::vector<Path>{}) {
        auto group = std::ranges::find(groups, &path.next_step(), [](const Group& g) { return &g.path.next_step(); });
        if (group == groups.end())
          group = groups.insert(group, {path, thread_name(grid, warp, isa::first_lane(path.lanes))});
        group->threads += std::popcount(path.lanes);
      }
    }
    for (const auto& [path, first_thread, threads] : groups) {
      text +=
          fmt::format("\n  --> {}   {}: {}", place_of(*path.frame->routine, *path.next_step().operation.instruction),
                      describe(path.wait), first_thread);
      if (threads > 1) text += fmt::format(", and {} more", threads - 1);
    }
  }
  return text;
}

}  // namespace drywarp::machine
