// Times, shapes and places as people read them.
#pragma once

#include "profile/results.h"
#include "support/words.h"

namespace drywarp::profile {

// "53.4 us"
std::string duration(double nanoseconds);
// "32x8"
std::string extent(const std::array<uint32_t, 3>& sides);
// "a.cu:12"
std::string place_name(const SourceLine& source);

}  // namespace drywarp::profile
