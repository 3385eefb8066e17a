// Why a line or a launch costs what it does, and what to try.
#pragma once

#include "profile/report/profile.h"

namespace drywarp::profile {

struct Advice {
  std::string finding;
  std::string cure;
};

std::vector<Advice> advise(const Line& line, const LaunchResult& launch);
std::vector<Advice> advise(const LaunchResult& launch, const runtime::DeviceDescription& card);

}  // namespace drywarp::profile
