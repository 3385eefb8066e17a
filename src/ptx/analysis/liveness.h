// Which registers a single thread may still read.
#pragma once

#include <vector>

#include "ptx/ir/control_flow.h"

namespace drywarp::ptx {

// Sorted.
using RegisterSet = std::vector<Register>;

// Takes time in proportion to the sizes of the sets, not to blocks times registers.
class Liveness {
 public:
  explicit Liveness(const Code& code);

  const RegisterSet& into(BasicBlockId block) const { return live_in_[block]; }
  bool is_live_into(BasicBlockId block, Register reg) const { return std::ranges::binary_search(live_in_[block], reg); }
  RegisterSet before(const Code& code, uint32_t instruction) const;

 private:
  std::vector<RegisterSet> live_in_;
};

}  // namespace drywarp::ptx
