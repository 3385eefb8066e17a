// Makes the program's calls of CUDA last, by its own clocks, as long as they would with a card.
#pragma once

#include "profile/host/host_link.h"

namespace drywarp::profile {

// Null where the library has not been loaded.
HostLink* find_host_link();

// Its members need the recorder's lock. Times are in nanoseconds.
class HostClock {
 public:
  explicit HostClock(HostLink& link);

  // Gives the real time.
  int64_t call_begins();
  // `issuing` is what the call takes to issue its work. `waiting` is how long after the latest such call of any thread
  // the work ends that it has waited for.
  void call_ends(int64_t began, double issuing, double waiting);

 private:
  HostLink& link_;
  unsigned calls_ = 0;   // in progress
  int64_t settled_ = 0;  // the program's time, but for those
  int64_t last_issue_ = 0;
};

}  // namespace drywarp::profile
