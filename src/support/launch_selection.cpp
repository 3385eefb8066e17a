#include "support/launch_selection.h"

#include "support/demangle.h"

namespace drywarp {

bool LaunchSelector::selects_next(const std::string& symbol) {
  const std::scoped_lock lock(mutex_);
  const auto [chosen, is_new] = is_chosen_.try_emplace(symbol);
  if (is_new) chosen->second = kernels_.chooses(function_name(symbol), symbol);
  if (!chosen->second || launches_left_ == 0) return false;
  const bool is_selected = skips_left_ == 0;
  --(is_selected ? launches_left_ : skips_left_);
  return is_selected;
}

}  // namespace drywarp
