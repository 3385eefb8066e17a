// Times each kernel in two ways, and prints the table.
#include "contestant.h"
#include "first_runs.h"
#include "side.h"
#include "whole_runs.h"

#include "support/paths.h"
#include "support/settings.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <optional>
#include <stdexcept>

namespace bench {
namespace {

constexpr const char* usage = R"(usage: ./dev bench [COMPARISON] [--side N] [--cpu-time] [KERNELS]
  (none)      drywarp run against PoCL, on the corpus and the textbook kernels
  --check     drywarp check against oclgrind --data-races, and against itself at ten times the size
  --first     the default engine against the better of the other two, on first runs of many lengths
  --loops     drywarp run against plain C++ loops
  --profile   drywarp run against drywarp profile
  --scaling   drywarp run on all threads against one
  --start     short programs from start to exit, with an empty cache and a filled one
  --side N    each kernel has N by N items, a multiple of 32 (default: 2048, and 256 with --check and --first)
  --cpu-time  the clock is the process's CPU time, for a host that has other work
DRYWARP_THREADS sets the number of threads on both sides, and DRYWARP_ENGINE the engine (default: jit).
)";

constexpr int full_side = 2048;
constexpr int interpreted_side = 256;

unsigned host_threads() { return drywarp::Settings::from_environment().threads; }

Contestant drywarp_command(const std::string& command) {
  const std::filesystem::path folder = drywarp::own_folder();
  return {.name = command,
          .command = {folder / "drywarp", command, folder / "engine_bench_cuda"},
          .prints_report = command != "run"};
}

Contestant on_one_thread(Contestant contestant) {
  contestant.environment.emplace_back("DRYWARP_THREADS=1");
  return contestant;
}

Contestant pocl() {
  // The second is the older name of the first.
  return {.name = "PoCL",
          .command = {drywarp::own_folder() / "engine_bench_opencl"},
          .environment = {fmt::format("POCL_CPU_MAX_CU_COUNT={}", host_threads()),
                          fmt::format("POCL_MAX_PTHREAD_COUNT={}", host_threads())}};
}

Contestant loops(unsigned threads) {
  return {.name = "C++",
          .command = {drywarp::own_folder() / "engine_bench_loops"},
          .environment = {fmt::format("OMP_NUM_THREADS={}", threads), "OMP_PROC_BIND=true"}};
}

// An interpreter gains nothing from warming up, and one launch takes it seconds.
Contestant oclgrind() {
  return {.name = "Oclgrind",
          .command = {"oclgrind", "--data-races", "--num-threads", std::to_string(host_threads()),
                      drywarp::own_folder() / "engine_bench_opencl"},
          .turns = 1,
          .warm_up_launches = 0,
          .timed_launches = 1};
}

bool have_same_output(const Workload& work, const Samples& first, const Samples& second) {
  constexpr double tolerance = 1e-5;
  if (!work.has(Workload::inexact)) return first.checksum == second.checksum;
  return std::abs(std::stod(first.checksum) / std::stod(second.checksum) - 1) < tolerance;
}

// Returns whether all checksums agree.
bool compare(const Contestant& first, const Contestant& second, const std::vector<std::string>& kernels, int side) {
  fmt::print("{:<24}{:>13}{:>13}{:>10}  {}\n", "kernel", first.name + " ms", second.name + " ms", "ratio", "checksum");
  bool all_agree = true;
  std::map<std::string, std::vector<double>> logs;  // of the ratios, by set
  std::string second_device;
  for (const std::string& kernel : kernels) {
    const Workload work = find_workload(kernel, side);
    Samples ours;
    Samples theirs;
    // They take turns, so that a slow spell of the machine falls on both.
    for (int turn = 0; turn < first.turns; ++turn) {
      take_turn(first, work, ours);
      if (turn < second.turns) take_turn(second, work, theirs);
    }
    const bool agree = have_same_output(work, ours, theirs);
    const double ratio = theirs.median() / ours.median();
    fmt::print("{:<24}{:>13.2f}{:>13.2f}{:>9.2f}x  {} {}\n", kernel + (work.has(Workload::kept_aside) ? " *" : ""),
               ours.median(), theirs.median(), ratio, ours.checksum,
               agree ? "equal" : "DIFFERS from " + theirs.checksum);
    std::fflush(stdout);
    all_agree &= agree;
    logs["all"].push_back(std::log(ratio));
    if (work.has(Workload::kept_aside)) logs["those kept aside (*)"].push_back(std::log(ratio));
    if (work.has(Workload::textbook)) logs["the textbook kernels"].push_back(std::log(ratio));
    second_device = theirs.device;
  }
  for (const auto& [set, members] : logs) {
    fmt::print("{:<50}{:>9.2f}x\n", "geometric mean of " + set,
               std::exp(std::reduce(members.begin(), members.end()) / double(members.size())));
  }
  fmt::print("Medians for {} by {} items, on {} host threads. The second device is {}.\n\n", side, side, host_threads(),
             second_device);
  return all_agree;
}

// Other work on a shared host only ever adds time, and it hits the side that needs all cores more often. The fastest
// launches show what the engine does, and a C++ loop's show what the host's memory allows.
bool show_scaling(const Contestant& many, const std::vector<std::string>& kernels, int side) {
  constexpr auto row = "{:<16}{:>12}{:>12}{:>10}{:>12}{:>10}  {}\n";
  const auto times = [](double value) { return fmt::format("{:.2f}", value); };
  fmt::print(row, "kernel", "1 thread ms", "all ms", "fastest", "medians", "C++", "checksum");
  bool all_agree = true;
  double fastest_logs = 0, median_logs = 0;
  for (const std::string& kernel : kernels) {
    const Workload work = find_workload(kernel, side);
    std::vector contestants{on_one_thread(many), many};
    if (work.has(Workload::in_loops)) contestants.insert(contestants.end(), {loops(1), loops(host_threads())});
    std::vector<Samples> samples(contestants.size());
    for (int turn = 0; turn < 2 * many.turns; ++turn) {
      for (size_t i = 0; i < contestants.size(); ++i) take_turn(contestants[i], work, samples[i]);
    }
    const double fastest = samples[0].least() / samples[1].least(), median = samples[0].median() / samples[1].median();
    const bool agree = have_same_output(work, samples[0], samples[1]);
    fmt::print(row, kernel, times(samples[0].least()), times(samples[1].least()), times(fastest), times(median),
               samples.size() > 2 ? times(samples[2].least() / samples[3].least()) : "-", agree ? "equal" : "DIFFERS");
    std::fflush(stdout);
    all_agree &= agree;
    fastest_logs += std::log(fastest);
    median_logs += std::log(median);
  }
  const auto mean = [&](double logs) { return times(std::exp(logs / double(kernels.size()))); };
  fmt::print(row, "geometric mean", "", "", mean(fastest_logs), mean(median_logs), "", "");
  fmt::print("How many times as fast {} host threads are as one, for {} by {} items.\n", host_threads(), side, side);
  return all_agree;
}

// How time and memory grow from about a tenth of `side` by `side` threads to all of them.
void show_growth(Contestant contestant, const std::vector<std::string>& kernels, int side) {
  contestant.warm_up_launches = 1;
  contestant.timed_launches = 3;
  const int small_side = side_step * std::max(int(std::lround(side / std::sqrt(10.0) / side_step)), 1);
  fmt::print("{:<16}{:>10}{:>10}{:>8}{:>11}{:>10}{:>10}{:>8}\n", "kernel", "small ms", "large ms", "growth",
             "device MB", "small MB", "large MB", "slope");
  for (const std::string& kernel : kernels) {
    const Workload small_work = find_workload(kernel, small_side);
    const Workload large_work = find_workload(kernel, side);
    Samples small;
    Samples large;
    take_turn(contestant, small_work, small);
    take_turn(contestant, large_work, large);
    fmt::print("{:<16}{:>10.1f}{:>10.1f}{:>7.1f}x{:>11.0f}{:>10.0f}{:>10.0f}{:>8.1f}\n", kernel, small.median(),
               large.median(), large.median() / small.median(), large_work.megabytes(), small.peak_megabytes,
               large.peak_megabytes,
               (large.peak_megabytes - small.peak_megabytes) / (large_work.megabytes() - small_work.megabytes()));
    std::fflush(stdout);
  }
  fmt::print(
      "`drywarp {}` on {} by {} threads, and on {:.2f} times as many. Memory is the process's peak, with the "
      "program's\n"
      "own copy of one array; its slope is the bytes that each further byte on the device costs.\n",
      contestant.name, small_side, small_side, std::pow(double(side) / small_side, 2));
}

bool run(std::span<char*> words) {
  std::string comparison;
  std::optional<int> side;
  std::vector<std::string> kernels;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string word = words[at];
    if (word == "--side") {
      side = ++at < words.size() ? std::atoi(words[at]) : 0;
    } else if (word == "--cpu-time") {
      setenv(cpu_time_variable, "1", 1);
    } else if (word.starts_with('-')) {
      comparison = word;
    } else {
      kernels.push_back(word);
    }
  }
  if (comparison == "--start") {
    time_whole_runs();
    return true;
  }
  const auto is_comparable = [&](const Workload& work) {
    if (comparison == "--check") return work.has(Workload::textbook);
    return comparison == "--loops" ? work.has(Workload::in_loops)
                                   : !comparison.empty() || work.has(Workload::in_opencl);
  };
  const int size = side.value_or(full_side);
  for (const std::string& kernel : kernels) {
    if (!is_comparable(find_workload(kernel, size))) throw std::runtime_error("the other side has no " + kernel);
  }
  const bool takes_all = kernels.empty();
  if (takes_all) {
    for (const Workload& work : workloads(size)) {
      if (is_comparable(work) && (comparison.empty() || !work.has(Workload::in_corpus)))
        kernels.emplace_back(work.name);
    }
  }

  if (comparison == "--first") {
    time_first_runs(kernels, side.value_or(interpreted_side), takes_all);
    return true;
  }
  setenv("DRYWARP_ENGINE", "jit", 0);
  const Contestant plain = drywarp_command("run");
  if (comparison.empty()) return compare(plain, pocl(), kernels, size);
  if (comparison == "--loops") return compare(plain, loops(host_threads()), kernels, size);
  if (comparison == "--profile") {
    Contestant profiled = drywarp_command("profile");
    profiled.command.insert(profiled.command.end() - 1, "--real-clocks");
    return compare(plain, profiled, kernels, size);
  }
  if (comparison == "--scaling") return show_scaling(plain, kernels, size);
  if (comparison == "--check") {
    const bool agree = compare(drywarp_command("check"), oclgrind(), kernels, side.value_or(interpreted_side));
    show_growth(drywarp_command("check"), kernels, full_side);
    return agree;
  }
  std::fputs(usage, comparison == "--help" ? stdout : stderr);
  return comparison == "--help";
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  try {
    return bench::run(std::span(arguments, count).subspan(1)) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "engine_bench: %s\n", error.what());
    return 1;
  }
}
