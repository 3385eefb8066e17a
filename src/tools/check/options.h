// The choices of `drywarp check` that the program's process needs.
#pragma once

#include <bitset>

#include "check/finding.h"
#include "support/launch_selection.h"

namespace drywarp::check {

using Kinds = std::bitset<kind_names.size()>;

// From a list such as "race,memory". Throws an Error that names the unknown word.
Kinds parse_kinds(std::string_view list);

struct Options {
  Kinds kinds = Kinds().set().reset(size_t(Kind::nan));
  LaunchSelection launches;
  bool same_value = false;       // report threads that store the same value
  bool strict_volatile = false;  // trust no volatile access but a read that a loop waits for
  bool all_copies = false;       // report every copy of unwritten bytes
  bool histories = false;        // for the page

  bool wants(Kind kind) const { return kinds[size_t(kind)]; }

  // Nothing unless the process runs under `check`.
  static std::optional<Options> from_environment();
  void export_to_environment() const;
};

}  // namespace drywarp::check
