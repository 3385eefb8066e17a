// Which parts of a file load together, and their PTX and machine code for the imitated card.
#pragma once

#include <string>
#include <vector>

#include "inspect/input.h"
#include "ptx/ir/module.h"

namespace drywarp::inspect {

struct LinkUnit {
  std::vector<const Part*> parts;  // One, or all the relocatable ones.
  const Part* link = nullptr;      // What nvlink has made of those.
};

// Every part is in one of them, except NVIDIA's device runtime.
std::vector<LinkUnit> find_modules(const Input& input);

// Empty unless every part has PTX.
std::vector<ptx::Source> ptx_of(const LinkUnit& module, const Input& input, unsigned card_arch);

struct MachineCode {
  std::vector<std::string> cubins;  // None where neither the file nor ptxas gives any.
  unsigned arch = 0;
};

// The card's own, from the file or else from ptxas; failing that, the nearest that the file holds.
MachineCode machine_code_of(const LinkUnit& module, unsigned card_arch);

}  // namespace drywarp::inspect
