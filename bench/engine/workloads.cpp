// The table of workloads.
#include "workloads.h"

#include <bit>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr int max_side = 16384;
constexpr int product_depth = 256;
constexpr uint32_t salt = 0x9e3779b9;

uint32_t scramble(uint32_t value) {
  value = (value ^ (value >> 16)) * 0x85ebca6b;
  value = (value ^ (value >> 13)) * 0xc2b2ae35;
  return value ^ (value >> 16);
}

template <uint32_t Salt>
uint32_t small_float(uint32_t index, uint32_t /*length*/) {
  return std::bit_cast<uint32_t>(static_cast<float>(scramble(index ^ Salt) % 16));
}

template <uint32_t Limit>
uint32_t below(uint32_t index, uint32_t /*length*/) {
  return scramble(index) % Limit;
}

uint32_t below_length(uint32_t index, uint32_t length) { return scramble(index) % length; }

template <uint32_t Salt>
uint32_t ascending(uint32_t index, uint32_t /*length*/) {
  return 4 * index + scramble(index ^ Salt) % 4;
}

// The lower word of a small whole number is zero.
uint32_t doubles(uint32_t index, uint32_t /*length*/) {
  return index % 2 == 0 ? 0 : uint32_t(std::bit_cast<uint64_t>(double(scramble(index) % 16)) >> 32);
}

constexpr Generator floats = small_float<0>;
constexpr Generator other_floats = small_float<salt>;
constexpr Input unused = {1, floats};
constexpr Extent row_block = {256};

}  // namespace

std::vector<uint32_t> Input::generate() const {
  std::vector<uint32_t> values(words);
  for (size_t index = 0; index < words; ++index) values[index] = element(index, words);
  return values;
}

std::vector<Workload> workloads(int side) {
  if (side <= 0 || side > max_side || side % side_step != 0) {
    throw std::runtime_error("the side must be a multiple of " + std::to_string(side_step) + ", up to " +
                             std::to_string(max_side));
  }
  const auto width = unsigned(side);
  const unsigned threads = width * width;
  const int n = int(threads);
  const Extent row_grid = {threads / row_block.x};
  const Input real = {threads, floats};
  const Input left_factor = {size_t{width} * product_depth, floats};
  const Input right_factor = {left_factor.words, other_floats};
  const Input others = {threads, other_floats};
  const Input keys = {threads, below<UINT32_MAX>};
  const unsigned bodies = (2 * width + row_block.x - 1) / row_block.x * row_block.x;
  const auto tiles = [&](unsigned x, unsigned y) { return Extent{width / x, width / y}; };
  constexpr unsigned opencl = Workload::in_opencl, loops = Workload::in_loops, both = opencl | loops;
  constexpr unsigned inexact = loops | Workload::inexact;
  std::vector<Workload> table = {
      {"streaming_add", both, row_grid, row_block, real, others, threads, n},
      {"stencil", both, tiles(32, 8), {32, 8}, real, unused, threads, side},
      {"transpose", both, tiles(32, 32), {32, 32}, real, unused, threads, side},
      {"reduction", both, row_grid, row_block, real, unused, row_grid.x, n},
      {"matrix_product", opencl, tiles(16, 16), {16, 16}, left_factor, right_factor, threads, product_depth},
      {"divergent_loop", opencl, row_grid, row_block, {threads, below<1024>}, unused, threads, n},
      {"binary_search",
       opencl,
       row_grid,
       row_block,
       {threads / 4, ascending<0>},
       {threads, below_length},
       threads,
       n / 4},
      {"histogram", both, row_grid, row_block, {threads, below<256>}, unused, 256, n},
      {"strided_add", loops, {1024}, row_block, real, others, threads, n},
      {"strided_saxpy", loops, {1024}, row_block, real, others, threads, n},
      {"stencil_16x16", loops, tiles(16, 16), {16, 16}, real, unused, threads, side, "stencil"},
      {"stencil_8x8", loops, tiles(8, 8), {8, 8}, real, unused, threads, side, "stencil"},
      {"stencil_debug", loops, tiles(32, 8), {32, 8}, real, unused, threads, side, "debug::stencil"},
      {"reduction_debug", loops, row_grid, row_block, real, unused, row_grid.x, n, "debug::reduction"},
      {"n_body", inexact, {bodies / row_block.x}, row_block, {4UL * bodies, floats}, unused, 4UL * bodies, int(bodies)},
      {"softmax", inexact, {width * 32 / row_block.x}, row_block, real, unused, threads, side},
      {"convolution", loops, tiles(16, 16), {16, 16}, {2UL * threads, doubles}, {50, doubles}, 2UL * threads, side},
      {"global_atomics", loops, row_grid, row_block, {threads, below<atomic_bins>}, unused, atomic_bins, n},
      {"real_atomics", 0, row_grid, row_block, {threads, below<atomic_bins>}, real, atomic_bins, n},
      {"atomic_total", 0, row_grid, row_block, real, unused, 2, n},
      {"cub_scan", loops, {}, {}, keys, unused, threads, n},
      {"cub_radix_sort", loops, {}, {}, keys, unused, threads, n},
      {"corank_merge", loops, {}, {}, {threads / 2, ascending<0>}, {threads / 2, ascending<salt>}, threads, n},
      {"corank_sort", loops, {}, {}, keys, unused, threads, n},
  };
  for (Workload& work : table) work.side = side;
  return table;
}

Workload find_workload(std::string_view name, int side) {
  std::string names;
  for (const Workload& workload : workloads(side)) {
    if (workload.name == name) return workload;
    names.append(" ").append(workload.name);
  }
  throw std::runtime_error("no kernel is called '" + std::string(name) + "'; there are" + names);
}

}  // namespace bench
