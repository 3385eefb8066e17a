// Times the streamed calls, with a budget of an eighth of the data, beside the bus and the host's parallel sort.
//
//     PROGRAM [LOG2_BYTES]
//
// Prints CSV. Times are by the host's clock, around whole calls with all their allocations. Every result is compared
// with std::stable_sort's.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include <corank/streamed.cuh>

#include "host_peers.h"

namespace detail = corank::detail;

const detail::call setup("benchmark", corank::on(nullptr));

// The median; `before` and `after` are not timed.
double seconds(int runs, const std::function<void()>& before, const std::function<void()>& work,
               const std::function<void()>& after) {
  std::vector<double> times;
  for (int run = 0; run < runs; ++run) {
    before();
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    after();
  }
  std::sort(times.begin(), times.end());
  return times[runs / 2];
}

// All the bytes go up in one copy while as many come down in another.
double both_ways_seconds(const void* up, void* down, std::size_t bytes) {
  const int device = setup.device();
  const detail::device_memory memory = detail::allocate_on_device(setup, device, 2 * bytes);
  const detail::owned_stream streams[] = {detail::create_stream(setup, device), detail::create_stream(setup, device)};
  const auto copy = [&] {
    setup.check(cudaMemcpyAsync(memory.get(), up, bytes, cudaMemcpyDefault, streams[0].get()), "copying");
    setup.check(cudaMemcpyAsync(down, memory.get() + bytes, bytes, cudaMemcpyDefault, streams[1].get()), "copying");
    setup.check(cudaDeviceSynchronize(), "copying");
  };
  return seconds(5, [] {}, copy, [] {});
}

template <class T>
void measure(std::size_t bytes, std::byte* pinned, std::byte* pageable, std::byte* reference) {
  using host = host_peers::algorithms<T>;
  const std::size_t count = bytes / sizeof(T);
  const corank::budget limits = corank::within(bytes / 8);
  const auto row = [&](const std::string& name, double time, const char* peer, double peer_time) {
    std::printf("%s,u%zu,%zu,%.4f,%.1f,%s,%.4f,%.3f\n", name.c_str(), 8 * sizeof(T), bytes, time, bytes / time / 1e9,
                peer, peer_time, peer_time / time);
    std::fflush(stdout);
  };

  T* const wanted = reinterpret_cast<T*>(reference);
  const auto fill = [&](T* items) { return [=] { host::fill_random(items, items + count, 1); }; };
  const auto verify = [&](const T* items) {
    return [=] {
      if (!host::equal(items, items + count, wanted)) throw std::runtime_error("a result is wrong");
    };
  };
  const double host_sort = seconds(1, fill(wanted), [&] { host::stable_sort(wanted, wanted + count); }, [] {});

  for (std::byte* const memory : {pinned, pageable}) {
    const std::string kind = memory == pinned ? " pinned" : " pageable";
    T* const in = reinterpret_cast<T*>(memory);
    T* const out = in + count;
    const auto sort = [&](const corank::budget& how) { return [=] { corank::stable_sort(how, in, in + count); }; };
    row("stable_sort" + kind, seconds(3, fill(in), sort(limits), verify(in)), "std::stable_sort", host_sort);
    row("stable_sort" + kind + " with spill",
        seconds(3, fill(in), sort(limits.with_spill([&](std::size_t) { return out; })), verify(in)), "std::stable_sort",
        host_sort);

    const double bus = both_ways_seconds(pinned, pinned + bytes, bytes);
    for (const std::size_t ways : {2, 16, 64}) {
      fill(in)();
      std::vector<std::pair<T*, T*>> runs;
      for (std::size_t way = 0; way < ways; ++way) {
        runs.emplace_back(in + count * way / ways, in + count * (way + 1) / ways);
        corank::stable_sort(corank::within_free_memory(), runs.back().first, runs.back().second);
      }
      const auto merge = [&] {
        ways == 2 ? corank::merge(limits, runs[0].first, runs[0].second, runs[1].first, runs[1].second, out)
                  : corank::multiway_merge(limits, runs.begin(), runs.end(), out);
      };
      row("merge of " + std::to_string(ways) + kind, seconds(5, fill(out), merge, verify(out)), "pinned copies", bus);
    }
  }
}

int main(int argc, char** argv) try {
  const std::size_t bytes = std::size_t{1} << (argc > 1 ? std::stoi(argv[1]) : 32);
  const detail::pinned_memory pinned = detail::allocate_pinned(setup, 2 * bytes);
  const detail::pageable_memory pageable = detail::allocate_pageable(setup, 3 * bytes);
  std::puts("job,keys,bytes,seconds,GB/s,peer,peer seconds,ratio");
  measure<std::uint32_t>(bytes, pinned.get(), pageable.get(), pageable.get() + 2 * bytes);
  measure<std::uint64_t>(bytes, pinned.get(), pageable.get(), pageable.get() + 2 * bytes);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
