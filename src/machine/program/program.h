// A linked module with its variables laid out. It belongs to no device: each one has its own copy of the variables.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "machine/external_call.h"
#include "machine/memory/address_space.h"
#include "machine/observer.h"
#include "machine/policy.h"
#include "ptx/ir/module.h"

namespace drywarp::machine {

// A program's variables lie in three blocks of global memory, which the runtime allocates.
enum class Segment : uint8_t { global, constant, managed };

struct Placement {
  Segment segment = Segment::global;
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct SegmentAddresses {
  Address global = 0;
  Address constant = 0;
  Address managed = 0;

  Address operator[](Segment segment) const {
    return segment == Segment::global ? global : segment == Segment::constant ? constant : managed;
  }
};

struct ProgramOptions {
  Observer* observer = nullptr;
  Policy policy;                // the machine's
  bool is_relocatable = false;  // built with -rdc=true
  // For a debugger: calls stay calls, and each register of the PTX keeps its last value in a slot of its own.
  bool keeps_source_form = false;
};

// All members may be called from any thread.
class Program {
 public:
  // Segments must be aligned to this. Like a card, they do not honour a variable that asks for more.
  static constexpr size_t segment_alignment = 4096;

  // Throws an Error if the PTX is malformed. `externals` and the observer must outlive the program.
  Program(std::vector<ptx::Source> sources, const ExternalFunctions& externals, ProgramOptions options = {});
  ~Program();

  const ptx::Module& module() const { return module_; }
  const ExternalFunctions& externals() const { return externals_; }
  Observer* observer() const { return options_.observer; }
  const Policy& policy() const { return options_.policy; }
  const ProgramOptions& options() const { return options_; }
  // What is left unused around a variable of this size: nothing, unless the observer wants gaps.
  uint64_t gap_around(uint64_t size) const;
  // Gaps must not spoil an alignment that a variable has on a card by luck.
  uint32_t alignment_of(const ptx::Variable& variable) const {
    return std::max(variable.alignment, gap_around(0) != 0 ? 16U : 1U);
  }

  size_t size_of(Segment segment) const { return segment_sizes_[size_t(segment)]; }
  // Writes the initial values into a segment's zeroed memory.
  void initialize(Segment segment, std::span<std::byte> memory, const SegmentAddresses& addresses) const;
  std::optional<Placement> find_variable(std::string_view name) const;
  const Placement& placement(uint32_t variable) const { return placements_[variable]; }

  // A kernel's signature and launch bounds, by mangled name; null if there is none.
  const ptx::Function* find_kernel(std::string_view name) const;
  // What device code gets when it takes the address of a function or a kernel, and back (null if it is neither).
  static uint64_t function_address(uint32_t function);
  const ptx::Function* function_at(uint64_t address) const;

  // Makes a kernel ready to launch, once. Throws an Error that names the kernel and the instruction or function that is
  // not supported; other kernels are not affected.
  Kernel& prepare(const ptx::Function& kernel);

  // The device functions whose address the program takes anywhere.
  const std::vector<const ptx::Function*>& indirect_targets() const;

  // A hash of all the PTX, and of what the observer and the policy make of it.
  const std::string& fingerprint() const;

 private:
  ptx::Module module_;
  const ExternalFunctions& externals_;
  ProgramOptions options_;
  std::vector<Placement> placements_;  // by variable
  std::array<size_t, 3> segment_sizes_{};
  std::unordered_map<std::string_view, const ptx::Function*> kernels_by_name_;

  std::mutex mutex_;
  std::unordered_map<const ptx::Function*, std::unique_ptr<Kernel>> kernels_;
  mutable std::once_flag fingerprint_once_;
  mutable std::string fingerprint_;
  mutable std::once_flag indirect_targets_once_;
  mutable std::vector<const ptx::Function*> indirect_targets_;
};

// What a prepared kernel and the functions that it calls declare, in bytes.
struct KernelResources {
  uint32_t static_shared = 0;  // for each block
  uint32_t local = 0;          // for each thread, in the kernel's own frame
};

KernelResources resources_of(const Kernel& kernel);

}  // namespace drywarp::machine
