// Warms up, times each launch by the host's clock, and checks that the last gives the output of the first.
#include "side.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <stdexcept>

namespace bench {
namespace {

// FNV-1a by words, which depends on their order.
uint64_t checksum(const std::vector<uint32_t>& words) {
  if (std::ranges::all_of(words, [](uint32_t word) { return word == 0; })) {
    throw std::runtime_error("the kernel wrote nothing");
  }
  uint64_t hash = 0xcbf29ce484222325;
  for (const uint32_t word : words) hash = (hash ^ word) * 0x100000001b3;
  return hash;
}

// Weights that vary make it depend on the order of the values.
double weighted_sum(const std::vector<uint32_t>& floats) {
  constexpr size_t period = 251;
  double sum = 0;
  for (size_t i = 0; i < floats.size(); ++i) sum += std::abs(std::bit_cast<float>(floats[i])) * double(1 + i % period);
  return sum;
}

double milliseconds_now() {
  static const clockid_t clock = std::getenv(cpu_time_variable) != nullptr ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
  timespec time{};
  clock_gettime(clock, &time);
  return double(time.tv_sec) * 1e3 + double(time.tv_nsec) * 1e-6;
}

double timed_launch(Side& side) {
  side.clear_output();
  const double start = milliseconds_now();
  side.launch();
  return milliseconds_now() - start;
}

}  // namespace

int measure(int count, char** arguments, std::unique_ptr<Side> (*prepare)(const Workload&)) {
  try {
    if (count != 5) throw std::runtime_error("the arguments are KERNEL SIDE WARM_UP_LAUNCHES TIMED_LAUNCHES");
    const Workload work = find_workload(arguments[1], std::stoi(arguments[2]));
    const std::unique_ptr<Side> side = prepare(work);
    const size_t warm_up = std::stoul(arguments[3]);
    std::vector<double> times{timed_launch(*side)};
    const uint64_t first_checksum = checksum(side->read_output());
    while (times.size() < warm_up + std::stoul(arguments[4])) times.push_back(timed_launch(*side));
    if (checksum(side->read_output()) != first_checksum) throw std::runtime_error("the first and last outputs differ");

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%s\n", side->device_name().c_str());
    if (work.has(Workload::inexact)) {
      std::printf("%.10e", weighted_sum(side->read_output()));
    } else {
      std::printf("%016" PRIx64, first_checksum);
    }
    std::printf(" %ld", usage.ru_maxrss);
    for (const double time : std::span(times).subspan(warm_up)) std::printf(" %.4f", time);
    std::printf("\n");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", arguments[0], error.what());
    return 1;
  }
}

}  // namespace bench
