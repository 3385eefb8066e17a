// Bounds what a reader makes of its input, where a few bytes can ask for much memory or time.
#pragma once

#include <cstdint>

namespace drywarp {

class Budget {
 public:
  explicit Budget(uint64_t units) : left_(units) {}

  // False, and takes nothing, where less is left.
  [[nodiscard]] bool take(uint64_t units) {
    if (units > left_) return false;
    left_ -= units;
    return true;
  }

 private:
  uint64_t left_;
};

}  // namespace drywarp
