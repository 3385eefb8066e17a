#include "first_runs.h"

#include "race.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>

namespace bench {
namespace {

// A program whose last argument is its size.
struct Subject {
  std::string name;
  const char* program;
  Command arguments;
  long least_size = 1;
};

struct Trial {
  long size;
  double chosen;
  double compiled;
  double interpreted;  // 0 where it was left out

  double loss() const { return chosen / (interpreted > 0 ? std::min(interpreted, compiled) : compiled); }
};

Trial try_size(const Subject& subject, long size, bool with_interpreter, int turns) {
  Command arguments = subject.arguments;
  arguments.push_back(std::to_string(size));
  const auto with = [&](const char* engine) { return under_drywarp(engine, subject.program, arguments); };
  std::vector commands{with("auto"), with("jit")};
  if (with_interpreter) commands.push_back(with("interpreter"));
  const auto times = race(commands, CacheState::empty, turns);
  return {size, times[0].whole.median(), times[1].whole.median(), with_interpreter ? times[2].whole.median() : 0};
}

// In two steps to each doubling, until compiling pays and is the lesser part of a run.
std::vector<Trial> survey(const Subject& subject) {
  constexpr int turns = 3;
  constexpr double hopeless = 2, long_enough = 2.5;
  std::vector<Trial> trials;
  bool with_interpreter = true;
  for (long size = subject.least_size;; size += std::max(long(std::bit_floor(uint64_t(size))) / 2, 1L)) {
    const Trial& trial = trials.emplace_back(try_size(subject, size, with_interpreter, turns));
    with_interpreter &= trial.interpreted < hopeless * trial.compiled;
    const bool compiling_pays = !with_interpreter || trial.interpreted > trial.compiled;
    if (compiling_pays && trial.compiled > long_enough * trials.front().compiled) return trials;
  }
}

// The worst of many short measurements is mostly noise, so the likeliest sizes are measured afresh and at length.
Trial find_worst(const Subject& subject, std::vector<Trial> trials) {
  constexpr size_t suspects = 3;
  constexpr int turns = 15;
  std::ranges::sort(trials, std::greater{}, &Trial::loss);
  trials.resize(std::min(suspects, trials.size()));
  for (Trial& trial : trials) trial = try_size(subject, trial.size, trial.interpreted > 0, turns);
  return std::ranges::max(trials, {}, &Trial::loss);
}

}  // namespace

void time_first_runs(std::span<const std::string> kernels, int side, bool with_whole_programs) {
  std::vector<Subject> subjects;
  if (with_whole_programs) {
    subjects = {{"queued rounds", "engine_bench_short", {"queue"}},
                {"awaited rounds", "engine_bench_short", {"iterate"}},
                {"Thrust's keys", "engine_bench_thrust", {}, 1 << 16}};
  }
  for (const std::string& kernel : kernels)
    subjects.push_back({kernel, "engine_bench_cuda", {kernel, std::to_string(side), "0"}});

  constexpr auto row = "{:<16}{:>12}{:>12}{:>10}{:>10}{:>16}{:>22}\n";
  fmt::print(row, "program", "sizes up to", "worst size", "auto ms", "jit ms", "interpreter ms",
             "auto over the better");
  for (const Subject& subject : subjects) {
    const std::vector<Trial> trials = survey(subject);
    const Trial worst = find_worst(subject, trials);
    const auto time = [](double milliseconds) { return milliseconds > 0 ? fmt::format("{:.1f}", milliseconds) : "-"; };
    fmt::print(row, subject.name, trials.back().size, worst.size, time(worst.chosen), time(worst.compiled),
               time(worst.interpreted), fmt::format("{:.2f}x", worst.loss()));
    std::fflush(stdout);
  }
  fmt::print("A kernel's size is its number of launches, each of {} by {} items.\n", side, side);
}

}  // namespace bench
