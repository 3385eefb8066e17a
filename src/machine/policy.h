// What a run may do that a plain interpreter would not. Nothing else in the machine asks why.
#pragma once

#include <bitset>
#include <optional>

#include "support/settings.h"

namespace drywarp::machine {

enum class Liberty : uint8_t {
  // These change the order of threads.
  regrouping,
  block_batches,
  pauses,
  deferred_atomics,
  // These change only the code.
  call_promotion,
  direct_calls,
  sweeps,
  lone_barriers,
  unmasked_clones,
  scalar_loops,
  access_groups,
  likely_shapes,
  likely_spaces,
  prefetches,
  // These let the host's timing in.
  host_clock,  // otherwise time passes by a fixed step whenever a kernel looks
  timed_sleeps,
  early_dependents,
};

struct Policy {
  static constexpr size_t liberty_count = size_t(Liberty::early_dependents) + 1;

  std::bitset<liberty_count> liberties;
  std::optional<uint64_t> seed;      // orders warps, blocks and streams
  bool completes_at_random = false;  // operations in flight, by the seed; otherwise as late as they may
  bool repeats = true;               // with one host thread, no order depends on the host's timing
  bool starts_in_order = true;       // no block starts before a card would have room for it
  bool sums_exactly = true;          // in the tensor cores; otherwise by the host's FMA
  bool is_observed = false;          // so kernels have probes, but for those that the observer leaves alone
  bool verifies = false;             // the code, after each pass

  // With no liberties and no seed. It is the oracle of the tests.
  static Policy plain() { return {}; }
  // DRYWARP_WITHOUT names liberties to give up, or `all`; DRYWARP_VERIFY sets `verifies`. Throws an Error on a name
  // that is none.
  static Policy choose(const Settings& settings, bool is_observed = false);

  bool allows(Liberty liberty) const { return liberties[size_t(liberty)]; }
  Policy without(std::initializer_list<Liberty> given_up) const;
  // For a kernel that has the observer's probes, if there is one. See Observer::only_counts.
  Policy with_probes(bool only_count) const;
};

}  // namespace drywarp::machine
