// The launches that the sides time.
// A new one takes a row in corpus/table.def or workloads.cpp, and a kernel or a loop under its name in each side that
// it claims.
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
  unsigned z = 1;
};

// Every kernel takes (a, b, out, int n). `out` starts as zeros.
struct Workload {
  // The sides that have it besides CUDA, whether its floats may differ in their last bits from side to side, and the
  // sets that it belongs to.
  enum Trait : uint8_t { in_opencl = 1, in_loops = 2, inexact = 4, textbook = 8, in_corpus = 16, kept_aside = 32 };

  const char* name;
  unsigned traits;
  Extent grid;
  Extent block;
  Input a;
  Input b;
  size_t out_words;
  unsigned n;
  const char* kernel = name;
  int side = 0;  // the square root of the number of items

  bool has(Trait trait) const { return (traits & trait) != 0; }
  double megabytes() const { return double((a.words + b.words + out_words) * sizeof(uint32_t)) / (1 << 20); }
};

inline constexpr int side_step = 32;
inline constexpr uint32_t atomic_bins = 4096;

// Each has `side` by `side` items. Throws std::runtime_error unless that is a multiple of the step.
std::vector<Workload> workloads(int side);

// Throws std::runtime_error, with the list of names, where there is none.
Workload find_workload(std::string_view name, int side);

}  // namespace bench
