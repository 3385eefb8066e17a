// Where checkers and counters plug into the machine.
//
// An observer puts probes into a kernel's code before either engine sees it, so both run the same probes and a run
// without an observer has none. What no instruction shows, such as the end of a barrier, it is told.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "isa/definition.h"
#include "isa/fault.h"
#include "machine/probe_shortcut.h"
#include "ptx/ir/control_flow.h"

namespace drywarp::machine {

class Cluster;
class Grid;
class Kernel;

// What an instruction with Opcode::probe runs. It is shared by all threads, and may leave by a fault.
class Probe : public isa::OwnDefinition {
 public:
  // How a probe relates to the instruction that is its subject, whose guard and place in the source it takes.
  enum class Role : uint8_t {
    beside,   // it starts with no operands
    before,   // it starts with the subject's sources
    instead,  // it starts with all the subject's operands, waits for the same lanes, and must run the subject
  };

  // More operands follow those that the role gives.
  struct Extra {
    ptx::Operand operand;
    ptx::Storage storage = ptx::Storage::word;
  };

  // The instruction that runs `probe`, which can serve only one.
  static ptx::Instruction make(const std::shared_ptr<Probe>& probe, const ptx::Instruction& subject, Role role,
                               std::span<const Extra> sources = {}, std::span<const Extra> results = {});

  virtual void run(const isa::Operation& operation, isa::Warp& warp, isa::Mask active) const = 0;

  // Null for an instruction that is no probe, or has none.
  static const ProbeShortcut* shortcut_of(const ptx::Instruction& instruction) {
    const auto* probe = static_cast<const Probe*>(instruction.attachment.get());
    return probe != nullptr && probe->shortcut ? &*probe->shortcut : nullptr;
  }

  const ptx::Instruction& subject() const { return subject_; }
  // Not for Role::beside.
  const isa::Definition& subject_definition() const { return subject_definition_; }
  // The subject, on the operands of the probe's own operation. A fault points to it, so it must outlive one.
  isa::Operation subject_of(const isa::Operation& operation) const {
    return {subject_definition_.run,     operation.results, operation.sources,
            subject_definition_.options, &subject_,         &subject_definition_};
  }

  std::optional<ProbeShortcut> shortcut;

 private:
  ptx::Instruction subject_;
  isa::Definition subject_definition_;
};

// One function of a kernel, after all passes but zero_unwritten_registers. Every instruction in it is supported, and
// has a description.
struct FunctionCode {
  const ptx::Function& function;
  ptx::Code& code;
  const std::vector<bool>& polling_loops;   // by latch
  const ptx::Code* with_symbols = nullptr;  // as it was before resolve_symbols
};

// What an observer keeps about a kernel, for as long as the kernel lives.
class KernelObserver {
 public:
  virtual ~KernelObserver() = default;
};

// Watches one cluster after another of one grid, on one host thread at a time. It may outlive the grid.
class ClusterObserver {
 public:
  virtual ~ClusterObserver() = default;

  // A probe's way to the observer of its cluster.
  template <class Own>
  static Own& of(const isa::Warp& warp) {
    return static_cast<Own&>(*static_cast<ClusterObserver*>(warp.block->observer));
  }

  // For probes with shortcuts. They stay in their place while the observer lives.
  virtual WarpCounters* counters_of(const isa::Warp& /*warp*/) { return nullptr; }

  virtual void started(const Cluster& /*cluster*/) {}
  virtual void finished() {}
  virtual void faulted(const Cluster& /*cluster*/, const isa::Fault& /*fault*/) {}
  virtual void deadlocked(const Cluster& /*cluster*/) {}

  // `waiters` has a bit for each warp that waited there; `is_whole` says that no live warp of the block is missing.
  virtual void barrier_passed(const isa::Block& /*block*/, uint32_t /*barrier*/, uint32_t /*waiters*/,
                              bool /*is_whole*/) {}
  virtual void cluster_barrier_passed() {}
  // An operation in flight has taken effect. Its id was InFlight::next_id when its instruction ran.
  virtual void operation_completed(uint64_t /*id*/, isa::Mask /*lanes*/) {}

  // A call's argument or result moves from one frame to the other.
  virtual void local_copied(const isa::Warp& /*warp*/, isa::Mask /*lanes*/, uint32_t /*from*/, uint32_t /*to*/,
                            uint32_t /*size*/) {}
  // An external function, such as vprintf, reads or writes at a generic address.
  virtual void external_access(const isa::Warp& /*warp*/, unsigned /*lane*/, uint64_t /*address*/, size_t /*size*/,
                               bool /*writes*/) {}
};

// Watches one launch. Called from several threads at once.
class GridObserver {
 public:
  virtual ~GridObserver() = default;

  // Called whenever a thread needs storage for a cluster of this grid: about once a thread, unless blocks wait. Null
  // for a kernel without probes.
  virtual std::shared_ptr<ClusterObserver> observe_clusters(const Grid& grid) = 0;
  // Blocks have given up their thread because they poll.
  virtual void polled() {}
};

// Called from several threads at once.
class Observer {
 public:
  virtual ~Observer() = default;

  // Differs wherever the probes or the layout could: compiled code is cached under it.
  virtual std::string identity() const = 0;
  // Whether variables and allocations get gaps between them, and freed addresses rest, so that no stray access lands in
  // a neighbour. Otherwise the layout is a card's.
  virtual bool wants_gaps() const { return false; }
  // Whether it never asks what memory holds, nor when a value got there.
  virtual bool only_counts() const { return false; }

  // May add registers, and instructions other than control ones. The kernel has its layout, but no routines yet.
  virtual std::unique_ptr<KernelObserver> instrument(const Kernel& kernel, std::span<const FunctionCode> functions) = 0;
};

}  // namespace drywarp::machine
