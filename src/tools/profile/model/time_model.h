// A launch's time: the most that any resource needs, or what a replay of the busiest multiprocessor takes.
#pragma once

#include "profile/model/multiprocessor.h"

namespace drywarp::profile {

// Fills in `nanoseconds_by_place` too, which leaves out what the launch itself takes.
Timing model_time(const LaunchModel& model, std::vector<double>& nanoseconds_by_place);

}  // namespace drywarp::profile
