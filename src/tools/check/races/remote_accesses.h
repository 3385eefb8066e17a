// A block's shared memory exists only while it runs, so its cluster's other blocks must synchronize around their use.
#pragma once

#include "check/races/ordering.h"

namespace drywarp::check {

class RemoteAccesses {
 public:
  RemoteAccesses(Context& context, const Ordering& ordering) : context_(context), ordering_(ordering) {}

  // For an access to another block's shared memory.
  void note(const Access& access, const Group& group);
  // `has_ended` unless the cluster was stopped.
  void end_cluster(bool has_ended);

 private:
  void report(const Party& party, uint32_t rank, bool is_early);

  Context& context_;
  const Ordering& ordering_;
  // The latest of each warp, by the rank of its target and the flags of its record.
  std::map<std::tuple<size_t, uint32_t, Record>, Accessor> latest_;
};

}  // namespace drywarp::check
