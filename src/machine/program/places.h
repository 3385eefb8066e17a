// Words for messages: where an instruction stands in the user's source, and which thread ran it.
#pragma once

#include <string>

#include "isa/state.h"
#include "machine/program/routine.h"

namespace drywarp::machine {

struct SourceLine {
  std::string file;
  uint32_t line = 0;

  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

// An instruction's line, then those of the calls through which it was inlined. Empty without line information.
std::vector<SourceLine> source_lines(const ptx::Unit& unit, const ptx::Body& body, const ptx::Instruction& instruction);

// "a.cu:12", or the place in the PTX where there is no line information.
std::string place_of(const Routine& routine, const ptx::Instruction& instruction);

// "(3,1)": without the trailing axes on which `extent` is 1.
std::string coordinates(isa::Dim3 point, isa::Dim3 extent);

}  // namespace drywarp::machine
