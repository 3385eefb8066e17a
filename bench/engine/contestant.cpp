#include "contestant.h"

#include "support/process.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace bench {

double Samples::least() const { return std::ranges::min(milliseconds); }

double Samples::median() const {
  std::vector<double> sorted = milliseconds;
  std::ranges::sort(sorted);
  return sorted.at(sorted.size() / 2);
}

void take_turn(const Contestant& contestant, const Workload& work, Samples& samples) {
  std::vector<std::string> command = contestant.command;
  command.insert(command.end(), {work.name, std::to_string(work.side), std::to_string(contestant.warm_up_launches),
                                 std::to_string(contestant.timed_launches)});
  const drywarp::ProcessResult result = drywarp::run_process(command, {.environment = contestant.environment});
  if (result.status != 0 || !contestant.prints_report) std::fputs(result.errors.c_str(), stderr);
  if (result.status != 0) {
    throw std::runtime_error(
        fmt::format("{} failed under {} with status {}", work.name, contestant.name, result.status));
  }

  std::istringstream lines(result.output);
  std::string checksum;
  double peak_kilobytes = 0;
  std::getline(lines, samples.device) >> checksum >> peak_kilobytes;
  if (!samples.checksum.empty() && checksum != samples.checksum) {
    throw std::runtime_error(fmt::format("{} gives different outputs under {}", work.name, contestant.name));
  }
  samples.checksum = checksum;
  samples.peak_megabytes = std::max(samples.peak_megabytes, peak_kilobytes / 1024);
  for (double time = 0; lines >> time;) samples.milliseconds.push_back(time);
}

}  // namespace bench
