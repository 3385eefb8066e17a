// The launches that both sides time.
// A new one takes a row in workloads.cpp, a kernel in kernels.cuh and in kernels.cl, and its name in cuda_side.cu.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace bench {

// An input's element as a function of its index. Floats hold small whole numbers, so that results are exact and do not
// depend on the order of additions or on which of them are fused.
using Generator = uint32_t (*)(uint32_t index);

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
};

std::span<const Workload> workloads();

// Throws std::runtime_error, with the list of names, where there is none.
const Workload& find_workload(std::string_view name);

}  // namespace bench
