// A kernel as the profiler sees it: what is counted while it runs, and which line each count belongs to.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "machine/observer.h"
#include "profile/count/assembler.h"
#include "profile/results.h"

namespace drywarp::profile {

// Where requests of one kind come from. An instruction with a generic address has one for each kind of memory.
struct Site {
  Traffic kind = Traffic::global_load;
  uint32_t width = 0;
  uint32_t place = 0;
  Path path = Path::plain;
  bool bypasses_l1 = false;
  bool is_aggregated = false;
  bool is_floating = false;
  bool may_pair = false;
  bool is_in_loop = false;
  bool follows_data = false;
  float tensor_steps = 0;  // for each wavefront, where only a descriptor tells a product's size
};

// How an instruction orders a warp's work.
enum class Ordering : uint8_t { none, signal, commit, wait_for_groups, wait_for_all, fence, sleep };

// An instruction. Registers are numbered across all of the kernel's functions.
struct MappedInstruction {
  MachineCost cost;
  uint32_t place = 0;
  uint32_t first_site = 0;
  uint32_t end_site = 0;
  uint32_t first_source = 0;  // these three are ranges of KernelMap::registers
  uint32_t first_result = 0;
  uint32_t end_result = 0;
  isa::Completion completion = isa::Completion::at_once;  // its own, or that of its groups
  Ordering order = Ordering::none;
  uint32_t amount = 0;  // the groups that a wait leaves, or the nanoseconds of a sleep
  bool is_barrier = false;
  bool reads_bank = false;      // a parameter or a special register
  bool follows_stores = false;  // it cannot be moved above one
};

struct Spill {
  uint32_t site = 0;
  uint32_t address = 0;
};

// A basic block.
struct Segment {
  uint32_t first_step = 0;
  uint32_t end_step = 0;
  uint32_t issued_with = 0;  // itself, unless it is predicated
  uint32_t instructions = 0;
  bool ends_in_condition = false;
  uint32_t hidden_branches = 0;  // within its instructions, where the assembler does not optimize
  bool ends_in_branch = false;   // in machine code
  bool may_only_wait = false;    // it is short, and neither computes nor moves data
  std::vector<Spill> spills;
};

struct MappedPlace {
  std::vector<SourceLine> chain;  // the line, then the calls
  uint32_t audience = 0;
  uint32_t line_audience = 0;
};

struct KernelMap {
  std::string name;
  std::string symbol;
  std::vector<MappedInstruction> steps;
  std::vector<Segment> segments;
  std::vector<Site> sites;
  std::vector<MappedPlace> places;
  std::vector<std::vector<uint32_t>> audiences;  // sets of segments whose distinct threads are counted together
  std::vector<uint32_t> registers;
  uint32_t register_count = 0;
  std::vector<uint8_t> register_words;  // that each takes of a thread's own
  std::vector<PtxLine> ptx;
  std::set<std::string> caveats;

  std::span<const MappedInstruction> steps_of(const Segment& segment) const {
    return std::span(steps).subspan(segment.first_step, segment.end_step - segment.first_step);
  }
};

// Puts the probes into the code.
KernelMap map_kernel(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions, bool lists_ptx);

}  // namespace drywarp::profile
