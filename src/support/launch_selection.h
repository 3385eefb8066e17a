// The launches that a tool examines: of those whose kernels are chosen, `count` after the first `skip`.
#pragma once

#include "support/kernel_choice.h"
#include "support/wire.h"

#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace drywarp {

struct LaunchSelection {
  std::vector<std::string> kernels;  // patterns for a KernelChoice
  uint64_t skip = 0;
  uint64_t count = UINT64_MAX;

  bool is_everything() const { return kernels.empty() && skip == 0 && count == UINT64_MAX; }
};

auto members(wire::Is<LaunchSelection> auto& x) { return std::tie(x.kernels, x.skip, x.count); }

// Counts the launches of one process. It may be called from any thread.
class LaunchSelector {
 public:
  explicit LaunchSelector(const LaunchSelection& selection)
      : kernels_(selection.kernels), skips_left_(selection.skip), launches_left_(selection.count) {}

  // Once for each launch, in the order of their issue. `symbol` is the kernel's mangled name.
  bool selects_next(const std::string& symbol);

 private:
  const KernelChoice kernels_;
  std::mutex mutex_;
  std::unordered_map<std::string, bool> is_chosen_;
  uint64_t skips_left_, launches_left_;
};

}  // namespace drywarp
