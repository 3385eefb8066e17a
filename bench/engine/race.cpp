#include "race.h"

#include "support/file.h"
#include "support/paths.h"
#include "support/process.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace bench {
namespace {

void run_once(const Command& command, const std::filesystem::path& cache, Times& times) {
  const auto start = std::chrono::steady_clock::now();
  const auto result = drywarp::run_process(command, {.environment = {"DRYWARP_CACHE_DIR=" + cache.string()}});
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  if (result.status != 0) throw std::runtime_error("a timed program failed: " + result.errors);
  times.whole.milliseconds.push_back(taken.count());
  times.whole.peak_megabytes = std::max(times.whole.peak_megabytes, double(result.peak_kilobytes) / 1024);
  times.printed.milliseconds.push_back(std::atof(result.output.c_str()));
}

}  // namespace

Command under_drywarp(const std::string& engine, const std::filesystem::path& program, const Command& arguments) {
  Command command{drywarp::own_folder() / "drywarp", "run", "--engine", engine, drywarp::own_folder() / program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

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

}  // namespace bench
