// The ways to move through the launch that is under way.
#pragma once

#include "debug_target/history.h"

namespace drywarp::debug {

class Motions {
 public:
  Motions(History& history, Replay& present, std::function<bool()> is_interrupted)
      : history_(history), present_(present), is_interrupted_(std::move(is_interrupted)) {}

  // Nothing if the launch is over, and the program is to go on.
  std::optional<Stop> resume(const Resume& request);
  Stop focus(const Focus& request);

 private:
  std::optional<Stop> go_forward(const Resume& request, uint64_t limit);
  Stop step_back(const Resume& request);
  Stop continue_back(const Resume& request);
  Stop go_to_start();
  // Shows `visit` each statement of a thread until it returns true.
  void scan(Thread thread, const std::function<bool(const Trace&)>& visit);

  History& history_;
  Replay& present_;
  std::function<bool()> is_interrupted_;
};

}  // namespace drywarp::debug
