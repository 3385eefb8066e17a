// Runs one side's program under some tool, and collects what it measured.
#pragma once

#include "workloads.h"

#include <string>
#include <vector>

namespace bench {

struct Contestant {
  std::string name;
  std::vector<std::string> command;  // which ends with a side's program
  std::vector<std::string> environment;
  int turns = 7;  // each is a process
  int warm_up_launches = 2;
  int timed_launches = 5;
  bool prints_report = false;  // its standard error then matters only where it fails
};

struct Samples {
  std::string device;
  std::string checksum;
  std::vector<double> milliseconds;
  double peak_megabytes = 0;

  double least() const;
  double median() const;
};

// Adds one process's launches to `samples`. Throws where it fails, or its output is not that of earlier turns.
void take_turn(const Contestant& contestant, const Workload& work, Samples& samples);

}  // namespace bench
