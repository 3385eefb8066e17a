// A request to run a grid, and how it ended.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "isa/fault.h"
#include "machine/program/program.h"

namespace drywarp::machine {

inline constexpr uint32_t max_stack_size = 512 * 1024;  // a card's limit for each thread

struct Failure {
  isa::FaultKind kind;
  std::string message;  // for the user: what happened, in which kernel and thread, and where in the source
};

// The runtime checks a launch against the card's limits first; the machine trusts it.
struct Launch {
  Kernel* kernel = nullptr;  // its program must live until `finished` is called
  SegmentAddresses segments;
  std::vector<std::byte> parameters;  // laid out as the kernel's ptx::Function says

  isa::Dim3 grid;
  isa::Dim3 block;
  std::optional<isa::Dim3> cluster;
  uint32_t dynamic_shared = 0;
  uint32_t stack_size = max_stack_size;  // for the frames as a card has them; see Kernel::set_card_frames
  Address cooperative_workspace = 0;     // zeroed device memory for the grid's barrier, in a cooperative launch

  unsigned device = 0;
  DeviceSet peers = 0;
  int priority = 0;    // lower runs first
  double backlog = 0;  // the kernel's launches that wait in streams, over those that have begun

  // As many blocks as the card would hold at once may wait for each other.
  uint32_t max_resident_blocks = 1;
  uint32_t multiprocessors = 1;
  uint32_t warps_per_multiprocessor = 64;
  uint32_t clock_khz = 1'000'000;

  std::shared_ptr<GridObserver> observer;  // exactly where the kernel's program has an observer
  // The runtime's own state for this launch, for external functions to find. If set, it keeps the program alive.
  std::shared_ptr<void> owner;

  // Called once, on a worker thread that holds no lock. It may submit more launches, and must not block.
  std::function<void(std::optional<Failure>)> finished;
  // If set, called in the same way whenever blocks have given up their thread because they poll.
  std::function<void()> polled;
  // If set, called in the same way once every block has run griddepcontrol.launch_dependents.
  std::function<void()> triggered;
  // For a launch that has started early, which only a kernel that may_start_early can. Called from any thread.
  std::function<bool()> has_primary_ended;
};

}  // namespace drywarp::machine
