#include "whole_runs.h"

#include "race.h"

#include "support/paths.h"

#include <fmt/core.h>

#include <cstdio>

namespace bench {
namespace {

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

}  // namespace

void time_whole_runs() {
  time_short_programs();
  time_thrust();
}

}  // namespace bench
