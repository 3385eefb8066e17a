// A kernel that is ready to launch: its code, that of every function it can reach, and its shared memory's layout.
#pragma once

#include <map>
#include <memory>

#include "machine/program/program.h"
#include "machine/program/routine.h"
#include "machine/scheduling/regrouping.h"

namespace drywarp::machine {

// A static variable in shared memory, or the first of the `extern` ones, which has no size of its own.
struct SharedVariable {
  std::string name;
  uint32_t address = 0;
  uint32_t size = 0;
  bool is_dynamic = false;
};

class Kernel {
 public:
  // Throws an Error that names the kernel if any of the code is malformed or not supported: a Refusal, where
  // instructions are the reason.
  Kernel(const Program& program, const ptx::Function& function, bool has_probes = true);

  // The same kernel in the same layout, for a launch that the observer leaves alone.
  Kernel& without_probes();

  const Program& program() const { return program_; }
  const Policy& policy() const { return policy_; }
  const ptx::Function& function() const { return function_; }
  Routine& entry() const { return *entry_; }
  // Null for a function that this kernel cannot call.
  Routine* routine_of(const ptx::Function* function) const;
  // The names of the external functions that it can call.
  std::vector<std::string_view> externals() const;

  // As on a card, whatever gaps an observer has asked for.
  const KernelResources& resources() const { return resources_; }
  // In the order of their addresses.
  const std::vector<SharedVariable>& shared_variables() const { return shared_variables_; }
  uint32_t dynamic_shared_start() const { return dynamic_shared_start_; }
  // The sum of its functions' frames as the PTX declares them. Nothing where recursion or alloca leave that open.
  std::optional<uint64_t> stack_bound() const { return stack_bound_; }
  // Makes an unbounded stack overflow where a card's would. Only the first call counts; it must precede any launch.
  // Where the assembler's figures are not to be had, the functions' local arrays stand for their frames.
  using FrameSizes = std::map<std::string, uint32_t, std::less<>>;
  void set_card_frames(const std::function<std::optional<FrameSizes>()>& find_sizes);

  // Whether any of its loops may wait for another block.
  bool polls() const { return polls_; }
  // Whether it can let a dependent launch start early, and whether it can be such a one.
  bool triggers_dependents() const { return triggers_dependents_; }
  bool may_start_early() const { return may_start_early_; }
  // Whether its warps take turns in some loop, and its blocks have no reason not to join in.
  bool uses_tensor_memory() const { return uses_tensor_memory_; }
  bool has_ranked_addresses() const { return has_ranked_addresses_; }
  bool cancels_clusters() const { return cancels_clusters_; }
  bool gains_from_batches() const { return gains_from_batches_; }
  const Regrouping& regrouping() const { return regrouping_; }
  KernelObserver* observer() const { return observer_.get(); }

 private:
  const Program& program_;
  const ptx::Function& function_;
  Policy policy_;
  std::unique_ptr<KernelObserver> observer_;
  std::map<const ptx::Function*, std::unique_ptr<Routine>> routines_;
  Routine* entry_ = nullptr;
  KernelResources resources_;
  std::vector<SharedVariable> shared_variables_;
  uint32_t dynamic_shared_start_ = 0;
  std::optional<uint64_t> stack_bound_;
  std::once_flag card_frames_once_;
  std::once_flag without_probes_once_;
  std::unique_ptr<Kernel> without_probes_;
  bool polls_ = false;
  bool triggers_dependents_ = false;
  bool may_start_early_ = false;
  bool uses_tensor_memory_ = false;
  bool has_ranked_addresses_ = false;
  bool cancels_clusters_ = false;
  bool gains_from_batches_ = false;
  Regrouping regrouping_;
};

}  // namespace drywarp::machine
