// An earlier run, from its JSON, to hold a profile against.
#pragma once

#include <map>

#include "profile/report/profile.h"

namespace drywarp::profile {

struct KernelTotal {
  double runs = 0;
  double nanoseconds = 0;
  std::map<std::string, double> metrics;  // of its slowest launch
};

class Baseline {
 public:
  // Throws an Error unless the file is a report with the launches' times.
  explicit Baseline(const std::string& path);

  // Both runs side by side, for each kernel.
  std::string comparison(const Profile& profile) const;
  // Empty unless a kernel's time, or that of all, has grown by more than `percent`.
  std::string slowdowns(const Profile& profile, double percent) const;

 private:
  std::string path_;
  std::string device_;
  std::map<std::string, KernelTotal> kernels_;
};

}  // namespace drywarp::profile
