// The instructions of a kernel that a finding can name, and what the checkers need to know of each.
#pragma once

#include <map>

#include "check/options.h"
#include "check/probes/data_flow.h"
#include "check/probes/field_updates.h"
#include "check/probes/provenance.h"
#include "machine/observer.h"

namespace drywarp::check {

using SiteId = uint32_t;

using isa::Scope;

// A volatile access is strong only as one side of a flag. One that is `trusted` is strong in global memory: it is .cg
// or .cv, or the toolkit's headers make it.
enum class Strength : uint8_t { plain, volatile_, trusted, strong };

// In which the advice is worded.
enum class Language : uint8_t { cuda, triton, numba };

struct Site {
  // What it does to memory.
  bool reads = false;
  bool writes = false;
  bool compares = false;     // atom.cas
  bool exchanges = false;    // atom.exch
  bool waits = false;        // a strong read in a loop that may be waiting for it to change
  bool only_steers = false;  // a volatile read whose value decides branches, and is stored nowhere
  bool acquires = false;
  bool releases = false;
  bool initializes_mbarrier = false;
  bool stores_butterfly_sum = false;  // see DataFlow
  bool updates_field = false;         // see FieldUpdates
  Strength strength = Strength::plain;
  Scope scope = Scope::system;
  isa::Completion completion = isa::Completion::at_once;
  Provenance provenance;

  // Where it is.
  uint32_t function = 0;
  ptx::BasicBlockId block = 0;
  uint32_t instruction = 0;                          // of an access
  std::vector<std::pair<uint32_t, uint32_t>> lines;  // file and line, with those of the calls that inlined it
  std::string ptx;

  bool is_atomic() const { return reads && writes; }
};

// Filled while the kernel is instrumented, and constant from then on. It outlives the kernel.
class Sites {
 public:
  Sites(const machine::Kernel& kernel, const Options& options);

  // Those that `add` adds are in the function that was begun last. `code` is not instrumented yet.
  void begin_function(const machine::Kernel& kernel, const machine::FunctionCode& function);
  SiteId add(const ptx::Instruction& instruction, ptx::BasicBlockId block);
  // For an instruction that uses memory, with its index in the function.
  SiteId add_access(const ptx::Instruction& instruction, ptx::BasicBlockId block, uint32_t index,
                    Provenance provenance = {});

  // For an instruction that needs no site.
  void note(const ptx::Instruction& instruction, const isa::Description& description);
  void note_external_call(const ptx::Function& callee) { has_.allocates |= callee.name == "malloc"; }
  // For a direct call of a function that is not inlined.
  void add_call(const ptx::Instruction& call, ptx::BasicBlockId block, const ptx::Function& callee);

  const Site& operator[](SiteId site) const { return sites_[site]; }
  size_t size() const { return sites_.size(); }
  const std::string& kernel_name() const { return kernel_name_; }
  Language language() const { return language_; }
  DataFlow::Reach reach_of(SiteId access) const {
    return functions_[sites_[access].function].flow.reach_of(sites_[access].instruction);
  }
  // Of the function that was begun last.
  const FieldUpdates& field_updates() const { return functions_.back().field_updates; }
  SiteId access_at(uint32_t function, uint32_t instruction) const {
    return functions_[function].accesses.at(instruction);
  }
  // Differs between any two sites of the process.
  uint64_t key(SiteId site) const { return serial_ << 32 | site; }
  // Its lines go on through the calls of functions that are called from only one place.
  Place place(SiteId site, std::string role) const;

  bool is_of_toolkit() const { return kernel_name_.starts_with("cub::") || kernel_name_.starts_with("thrust::"); }
  // Whether it is in a kernel of the toolkit's libraries, and in none of the user's code there.
  bool is_in_toolkit(SiteId site) const;

  // Whether a thread that runs `site` can go on to `later` once it has left all the loops around `site`.
  bool leads_on_to(SiteId site, SiteId later) const;

  // What the kernel has anywhere.
  struct Features {
    bool waits_for_memory = false;  // a loop that only watches the clock does not
    bool narrow_atomics = false;
    bool compares_words = false;  // with atom.cas, or changes their bits
    bool system_fence = false;
    bool signals = false;             // with a strong write that others may take for a flag
    bool releases = false;            // so blocks may order their accesses
    bool releases_by_access = false;  // and not only by fences
    bool partial_barriers = false;    // so some of a block's warps may, without the others
    bool operations = false;          // in flight
    bool mbarriers = false;
    bool triggers_dependents = false;
    bool allocates = false;       // from the heap
    std::bitset<8> proxy_fences;  // by isa::Proxy
  };
  const Features& has() const { return has_; }

 private:
  struct Block {
    std::vector<ptx::BasicBlockId> successors;
    ptx::BasicBlockId loops_end = 0;  // the last block of the outermost loop around it, or itself
    bool may_wait = false;            // the innermost loop around it may be waiting for another thread
    bool only_waits = false;          // and stores nothing
  };

  struct Function {
    const ptx::Function* key = nullptr;  // never followed, since the module may be gone
    std::vector<Block> blocks;
    DataFlow flow;
    FieldUpdates field_updates;
    std::map<uint32_t, SiteId> accesses;  // by instruction
    std::vector<std::pair<ptx::Operand, uint32_t>>
        flags;  // the address and location of each load in a loop that may wait
  };

  uint32_t file_index(const std::string& file);
  void classify(SiteId id, const ptx::Instruction& instruction);
  void classify_volatile(SiteId id, const ptx::Instruction& instruction);

  uint64_t serial_;
  std::string kernel_name_;
  Language language_ = Language::cuda;
  bool has_fixed_block_;  // as Triton gives each kernel
  std::vector<Site> sites_;
  std::vector<std::string> files_;
  std::vector<Function> functions_;
  std::map<const ptx::Function*, std::optional<SiteId>> only_callers_;
  Features has_;
  bool trusts_toolkit_;

  const ptx::Unit* unit_ = nullptr;
  const ptx::Body* body_ = nullptr;
};

// Of an instruction that has no site.
Place place_of(const ptx::Unit& unit, const ptx::Body& body, const ptx::Instruction& instruction, std::string role);

}  // namespace drywarp::check
