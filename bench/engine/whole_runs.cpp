#include "whole_runs.h"

#include "contestant.h"

#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <stdexcept>

namespace bench {
namespace {

using Command = std::vector<std::string>;

enum class CacheState : uint8_t { empty, filled };

struct Times {
  Samples whole;
  Samples printed;  // by the program itself
};

Command under_drywarp(const std::string& engine, const std::filesystem::path& program, const Command& arguments) {
  Command command{drywarp::own_folder() / "drywarp", "run", "--engine", engine, drywarp::own_folder() / program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

void run_once(const Command& command, const std::filesystem::path& cache, Times& times) {
  const auto start = std::chrono::steady_clock::now();
  const auto result = drywarp::run_process(command, {.environment = {"DRYWARP_CACHE_DIR=" + cache.string()}});
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (result.status != 0) throw std::runtime_error("a timed program failed: " + result.errors);
  times.whole.milliseconds.push_back(taken.count());
  times.whole.peak_megabytes = std::max(times.whole.peak_megabytes, double(result.peak_kilobytes) / 1024);
  times.printed.milliseconds.push_back(std::atof(result.output.c_str()));
}

// The commands take turns, so that a slow spell of the machine falls on all.
std::vector<Times> race(const std::vector<Command>& commands, CacheState state, int turns) {
  std::vector<Times> times(commands.size());
  const drywarp::TemporaryFolder filled;
  Times ignored;
  for (size_t i = 0; state == CacheState::filled && i < commands.size(); ++i)
    run_once(commands[i], filled.path(), ignored);
  for (int turn = 0; turn < turns; ++turn) {
    for (size_t i = 0; i < commands.size(); ++i) {
      const drywarp::TemporaryFolder empty;
      run_once(commands[i], (state == CacheState::filled ? filled : empty).path(), times[i]);
    }
  }
  return times;
}

void time_short_programs() {
  const auto short_program = [](const Command& arguments) {
    return under_drywarp("auto", "engine_bench_short", arguments);
  };
  const auto print = [](const char* what, const Times& times) {
    fmt::print("{:<44}{:>10.1f}{:>10.0f}\n", what, times.whole.median(), times.whole.peak_megabytes);
    std::fflush(stdout);
  };
  fmt::print("{:<44}{:>10}{:>10}\n", "program", "ms", "MB");
  const auto small = race({{"true"},
                           short_program({"touch", "4096"}),
                           under_drywarp("auto", SHORT_PROGRAMS_FILE, {"touch", "4096"}),
                           short_program({"touch", "60000000000"})},
                          CacheState::filled, 21);
  print("an empty process", small[0]);
  print("a small built program", small[1]);
  print("its .cu file, run again", small[2]);
  print("60 GB, touched in 32 places", small[3]);
  const auto launches =
      race({short_program({"launch", "1000000"}), short_program({"launch", "4000000"})}, CacheState::empty, 3);
  print("a million empty launches", launches[0]);
  print("four million empty launches", launches[1]);
}

void time_thrust() {
  const std::string keys = "1000000";
  const std::vector<Command> commands{under_drywarp("auto", "engine_bench_thrust", {keys}),
                                      {drywarp::own_folder() / "engine_bench_thrust", keys, "on the host"}};
  fmt::print("\n{:<24}{:>12}{:>14}{:>10}\n", "a million keys", "Thrust ms", "std::sort ms", "ratio");
  for (const CacheState state : {CacheState::empty, CacheState::filled}) {
    const auto times = race(commands, state, 5);
    const double ours = times[0].printed.median(), theirs = times[1].printed.median();
    fmt::print("{:<24}{:>12.1f}{:>14.1f}{:>9.2f}x\n", state == CacheState::empty ? "first run" : "cached", ours, theirs,
               ours / theirs);
  }
}

// Sizes grow in small steps, so that some are near the point at which the engines cost the same: the hardest case.
void time_first_runs() {
  fmt::print("\n{:<24}{:>10}{:>16}{:>10}{:>22}\n", "first run", "auto ms", "interpreter ms", "jit ms",
             "auto over the better");
  const auto sweep = [](const char* unit, const char* program, Command arguments, long least, long most) {
    arguments.emplace_back();
    for (long size = least; size <= most; size += long(std::bit_floor(uint64_t(size))) / 2) {
      arguments.back() = std::to_string(size);
      const auto with = [&](const char* engine) { return under_drywarp(engine, program, arguments); };
      const auto times = race({with("auto"), with("interpreter"), with("jit")}, CacheState::empty, 7);
      const double chosen = times[0].whole.median(), interpreted = times[1].whole.median(),
                   compiled = times[2].whole.median();
      fmt::print("{:<24}{:>10.1f}{:>16.1f}{:>10.1f}{:>21.2f}x\n", fmt::format("{} {}", size, unit), chosen, interpreted,
                 compiled, chosen / std::min(interpreted, compiled));
      std::fflush(stdout);
    }
  };
  sweep("rounds, queued", "engine_bench_short", {"queue"}, 32, 1024);
  sweep("rounds, awaited", "engine_bench_short", {"iterate"}, 32, 1024);
  sweep("keys", "engine_bench_thrust", {}, 1 << 17, 1 << 23);
}

}  // namespace

void time_whole_runs() {
  time_short_programs();
  time_thrust();
  time_first_runs();
}

}  // namespace bench
