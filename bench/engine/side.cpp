// Warms up, times each launch by the host's clock, and checks that the last gives the output of the first.
#include "side.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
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

double timed_launch(Side& side) {
  side.clear_output();
  const auto start = std::chrono::steady_clock::now();
  side.launch();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int measure(int count, char** arguments, std::unique_ptr<Side> (*prepare)(const Workload&)) {
  try {
    if (count != 5) throw std::runtime_error("the arguments are KERNEL SIDE WARM_UP_LAUNCHES TIMED_LAUNCHES");
    const std::unique_ptr<Side> side = prepare(find_workload(arguments[1], std::stoi(arguments[2])));
    const size_t warm_up = std::stoul(arguments[3]);
    std::vector<double> times{timed_launch(*side)};
    const uint64_t first_checksum = checksum(side->read_output());
    while (times.size() < warm_up + std::stoul(arguments[4])) times.push_back(timed_launch(*side));
    if (checksum(side->read_output()) != first_checksum) throw std::runtime_error("the first and last outputs differ");

    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%s\n%016" PRIx64 " %ld", side->device_name().c_str(), first_checksum, usage.ru_maxrss);
    for (const double time : std::span(times).subspan(warm_up)) std::printf(" %.4f", time);
    std::printf("\n");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", arguments[0], error.what());
    return 1;
  }
}

}  // namespace bench
