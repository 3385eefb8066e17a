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
  bool bypasses_l1 = false;
  bool is_aggregated = false;
  bool is_floating = false;
  bool may_pair = false;
};

// An instruction. Registers are numbered across all of the kernel's functions.
struct MappedInstruction {
  MachineCost cost;
  uint32_t place = 0;
  uint32_t first_site = 0;
  uint32_t end_site = 0;
  uint32_t first_source = 0;  // these three are ranges of KernelMap::registers
  uint32_t first_result = 0;
  uint32_t end_result = 0;
  bool is_barrier = false;
  bool reads_bank = false;      // a parameter or a special register
  bool follows_stores = false;  // it cannot be moved above one
};

// A basic block.
struct Segment {
  uint32_t first_step = 0;
  uint32_t end_step = 0;
  uint32_t issued_with = 0;  // itself, unless it is predicated
  uint32_t instructions = 0;
  bool ends_in_condition = false;
  bool ends_in_branch = false;  // in machine code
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
  std::set<std::string> caveats;

  std::span<const MappedInstruction> steps_of(const Segment& segment) const {
    return std::span(steps).subspan(segment.first_step, segment.end_step - segment.first_step);
  }
};

// Puts the probes into the code.
KernelMap map_kernel(const machine::Kernel& kernel, std::span<const machine::FunctionCode> functions);

}  // namespace drywarp::profile
