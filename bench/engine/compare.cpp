// Times each kernel on drywarp and on PoCL, and prints the table. The arguments choose kernels; the default is all.
// DRYWARP_THREADS sets the number of threads on both sides.
#include "workloads.h"

#include "support/paths.h"
#include "support/process.h"
#include "support/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

// The sides take turns, so that a slow spell of the machine falls on both.
constexpr int turns = 3;
constexpr int launches_per_turn = 5;

struct Samples {
  std::string device;
  std::string checksum;
  std::vector<double> milliseconds;

  double median() const {
    std::vector<double> sorted = milliseconds;
    std::ranges::sort(sorted);
    return sorted.at(sorted.size() / 2);
  }
};

void take_turn(std::vector<std::string> command, const Workload& work, unsigned threads, Samples& samples) {
  command.insert(command.end(), {work.name, std::to_string(launches_per_turn)});
  // The second is the older name of the first.
  const drywarp::ProcessResult result =
      drywarp::run_process(command, {.environment = {fmt::format("POCL_CPU_MAX_CU_COUNT={}", threads),
                                                     fmt::format("POCL_MAX_PTHREAD_COUNT={}", threads)}});
  std::fputs(result.errors.c_str(), stderr);
  if (result.status != 0) throw std::runtime_error(fmt::format("{} failed with status {}", work.name, result.status));

  std::istringstream lines(result.output);
  std::string checksum;
  std::getline(lines, samples.device);
  std::getline(lines, checksum);
  if (!samples.checksum.empty() && checksum != samples.checksum) {
    throw std::runtime_error(fmt::format("{} gives different outputs on {}", work.name, samples.device));
  }
  samples.checksum = checksum;
  for (double time = 0; lines >> time;) samples.milliseconds.push_back(time);
}

// Returns whether all checksums agree.
bool compare(const std::vector<Workload>& chosen) {
  const unsigned threads = drywarp::Settings::from_environment().threads;
  const std::filesystem::path folder = drywarp::own_folder();
  fmt::print("{:<16}{:>12}{:>12}{:>10}  {}\n", "kernel", "drywarp ms", "PoCL ms", "speed-up", "checksum");
  bool all_agree = true;
  double log_sum = 0;
  std::string pocl_version;
  for (const Workload& work : chosen) {
    Samples ours;
    Samples theirs;
    for (int turn = 0; turn < turns; ++turn) {
      take_turn({folder / "drywarp", "run", "--engine", "jit", folder / "engine_bench_cuda"}, work, threads, ours);
      take_turn({folder / "engine_bench_opencl"}, work, threads, theirs);
    }
    const bool agree = ours.checksum == theirs.checksum;
    const double speed_up = theirs.median() / ours.median();
    fmt::print("{:<16}{:>12.2f}{:>12.2f}{:>9.2f}x  {} {}\n", work.name, ours.median(), theirs.median(), speed_up,
               ours.checksum, agree ? "equal" : "DIFFERS from " + theirs.checksum);
    std::fflush(stdout);
    all_agree &= agree;
    log_sum += std::log(speed_up);
    pocl_version = theirs.device;
  }
  fmt::print("{:<40}{:>9.2f}x\n\n", "geometric mean", std::exp(log_sum / chosen.size()));
  fmt::print("Medians of {} launches after warm-up, on {} host threads, against {}.\n", turns * launches_per_turn,
             threads, pocl_version);
  return all_agree;
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  try {
    std::vector<bench::Workload> chosen;
    for (const char* name : std::span(arguments, count).subspan(1)) chosen.push_back(bench::find_workload(name));
    if (chosen.empty()) chosen.assign(bench::workloads().begin(), bench::workloads().end());
    return bench::compare(chosen) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "engine_bench: %s\n", error.what());
    return 1;
  }
}
