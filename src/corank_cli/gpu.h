// The command's work on the GPUs. nvcc reads this as C++17.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "key.h"

namespace corank::cli {

// The wanted devices, or all if none is named. Says what to do where there are none.
std::vector<int> find_devices(const std::vector<int>& wanted);

struct Run {
  const std::byte* first;
  std::size_t bytes;
};

struct Job {
  bool merges;  // Or else sorts the only run.
  std::size_t record_bytes;
  Key key;
  std::vector<Run> runs;
  std::byte* out;
  std::vector<int> devices;
  std::size_t device_bytes;
  std::function<void*(std::size_t)> spill;
  std::function<void(double)> progress;
};

void run_on_devices(const Job& job);

}  // namespace corank::cli
