#include "check/finding.h"

#include <algorithm>

namespace drywarp::check {

std::optional<Kind> find_kind(std::string_view name) {
  const auto* found = std::ranges::find(kind_names, name);
  return found == kind_names.end() ? std::nullopt : std::optional(Kind(found - kind_names.begin()));
}

}  // namespace drywarp::check
