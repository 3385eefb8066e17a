#include "machine/policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "support/error.h"

namespace drywarp::machine {
namespace {

constexpr std::array<std::string_view, Policy::liberty_count> liberty_names{
    "regrouping",    "block_batches", "pauses",          "deferred_atomics", "call_promotion",  "direct_calls",
    "sweeps",        "lone_barriers", "unmasked_clones", "scalar_loops",     "access_groups",   "likely_shapes",
    "likely_spaces", "prefetches",    "host_clock",      "timed_sleeps",     "early_dependents"};

}  // namespace

Policy Policy::without(std::initializer_list<Liberty> given_up) const {
  Policy policy = *this;
  for (const Liberty liberty : given_up) policy.liberties.reset(size_t(liberty));
  return policy;
}

Policy Policy::with_probes(bool only_count) const {
  using enum Liberty;
  if (!is_observed) return *this;
  // Probes deal in the program's own threads, hear of barriers, and take the time that pauses would save.
  const Policy policy = without({regrouping, block_batches, lone_barriers, pauses});
  return only_count ? policy : policy.without({deferred_atomics});
}

Policy Policy::choose(const Settings& settings, bool is_observed) {
  using enum Liberty;
  const bool is_seeded = settings.seed.has_value();
  Policy policy{.seed = settings.seed,
                .completes_at_random = is_seeded && !is_observed,
                .repeats = is_seeded,
                .starts_in_order = is_seeded || is_observed,
                .sums_exactly = !settings.has_fast_mma,
                .is_observed = is_observed,
                .verifies = std::getenv("DRYWARP_VERIFY") != nullptr};
  policy.liberties.set();
  // A seed and an observer both deal in the program's own threads and instructions.
  if (is_seeded || is_observed) policy = policy.without({timed_sleeps, early_dependents});
  if (is_seeded) policy = policy.without({regrouping, block_batches, deferred_atomics, sweeps});
  if (is_observed) policy = policy.without({call_promotion});  // it counts branches

  const char* list = std::getenv("DRYWARP_WITHOUT");
  std::istringstream names(list != nullptr ? list : "");
  for (std::string name; std::getline(names, name, ',');) {
    if (const auto* known = std::ranges::find(liberty_names, name); known != liberty_names.end()) {
      policy.liberties.reset(size_t(known - liberty_names.begin()));
    } else if (name == "all") {
      policy.liberties.reset();
      policy.repeats = policy.starts_in_order = true;
    } else {
      throw Error(fmt::format("DRYWARP_WITHOUT takes `all`, or some of {}", fmt::join(liberty_names, ",")));
    }
  }
  return policy;
}

}  // namespace drywarp::machine
