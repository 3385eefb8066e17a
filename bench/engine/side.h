// The measuring loop that the sides share, so that all are timed alike.
#pragma once

#include "workloads.h"

#include <memory>
#include <string>

namespace bench {

// One workload, with its inputs already on the device. Each call waits for its work, and throws where it fails.
class Side {
 public:
  virtual ~Side() = default;

  virtual std::string device_name() = 0;
  virtual void clear_output() = 0;
  virtual void launch() = 0;
  virtual std::vector<uint32_t> read_output() = 0;
};

// Where it is set, the clock is the process's CPU time.
inline constexpr const char* cpu_time_variable = "ENGINE_BENCH_CPU_TIME";

// The whole of a side's program. Its arguments are a workload's name and side, and the numbers of launches to warm up
// with and to time. Prints the device's name on one line, and on the next the output's checksum (for inexact
// work a weighted sum), the process's peak memory in kilobytes, and the milliseconds of each timed launch.
int measure(int count, char** arguments, std::unique_ptr<Side> (*prepare)(const Workload&));

}  // namespace bench
