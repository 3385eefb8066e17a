// The launches that both sides time.
// A new one takes a row in workloads.cpp, a kernel in kernels.cuh and in kernels.cl, and its name in cuda_side.cu.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace bench {

// An input's element as a function of its index and the input's length. Floats hold small whole numbers, so that
// results are exact and do not depend on the order of additions or on which of them are fused.
using Generator = uint32_t (*)(uint32_t index, uint32_t length);

struct Input {
  size_t words;
  Generator element;

  std::vector<uint32_t> generate() const;
};

struct Extent {
  unsigned x;
  unsigned y = 1;
};

// Every kernel takes (a, b, out, int n), with elements of 32 bits. `out` starts as zeros.
struct Workload {
  const char* name;
  Extent grid;
  Extent block;
  Input a;
  Input b;
  size_t out_words;
  int n;
  int side = 0;  // the square root of the number of threads

  double megabytes() const { return double((a.words + b.words + out_words) * sizeof(uint32_t)) / (1 << 20); }
};

inline constexpr int side_step = 32;

// Each has `side` by `side` threads. Throws std::runtime_error unless that is a multiple of the step.
std::vector<Workload> workloads(int side);

// Throws std::runtime_error, with the list of names, where there is none.
Workload find_workload(std::string_view name, int side);

}  // namespace bench
