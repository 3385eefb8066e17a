// The table of workloads.
#include "workloads.h"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr int max_side = 16384;
constexpr unsigned product_depth = 256;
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

uint32_t pair_of_halves(uint32_t index, uint32_t /*length*/) { return (scramble(index) & 0x07f0'07f0) | 0x4000'4000; }

// Compressed rows: where each starts, with `Mean` entries on average, and then the columns of the entries.
template <uint32_t Mean>
uint32_t compressed_rows(uint32_t index, uint32_t length) {
  const uint32_t rows = (length - 1) / (Mean + 1);
  if (index > rows) return scramble(index) % rows;
  return index * Mean + (index == rows ? 0 : scramble(index) % Mean);
}

template <uint32_t Mean>
Input sparse(size_t rows) {
  return {rows * (Mean + 1) + 1, compressed_rows<Mean>};
}

Input reals(size_t count) { return {count, floats}; }
Input others(size_t count) { return {count, other_floats}; }
Input wide(size_t count) { return {2 * count, doubles}; }
Input halves(size_t words) { return {words, pair_of_halves}; }
Input bits(size_t words) { return {words, below<UINT32_MAX>}; }
Input scores(size_t count) { return {count, below<10>}; }
Input indices(size_t count) { return {count, below_length}; }

// Light work has w by w items, heavier work h by h, and a product of matrices m by m.
std::vector<Workload> corpus(unsigned side) {
  const auto multiple = [](unsigned size, unsigned step) { return (size + step - 1) / step * step; };
  const unsigned w = multiple(side, 256), h = multiple(side / 2, 256), m = multiple(side / 4, 128);
  constexpr unsigned exact = Workload::in_opencl | Workload::in_corpus, rounded = exact | Workload::inexact;
  std::vector<Workload> table = {
#define WORKLOAD(name, ...) {#name, __VA_ARGS__},
#include "corpus/table.def"
  };
  for (size_t third = 2; third < table.size(); third += 3) table[third].traits |= Workload::kept_aside;
  return table;
}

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
  const unsigned n = threads;
  const Extent row_grid = {threads / row_block.x};
  const Input real = {threads, floats};
  const Input left_factor = {size_t{width} * product_depth, floats};
  const Input right_factor = {left_factor.words, other_floats};
  const Input other = others(threads);
  const Input keys = {threads, below<UINT32_MAX>};
  const unsigned bodies = (2 * width + row_block.x - 1) / row_block.x * row_block.x;
  const auto tiles = [&](unsigned x, unsigned y) { return Extent{width / x, width / y}; };
  constexpr unsigned opencl = Workload::in_opencl | Workload::textbook, loops = Workload::in_loops,
                     both = opencl | loops;
  constexpr unsigned inexact = loops | Workload::inexact;
  std::vector<Workload> table = {
      {"streaming_add", both, row_grid, row_block, real, other, threads, n},
      {"stencil", both, tiles(32, 8), {32, 8}, real, unused, threads, width},
      {"transpose", both, tiles(32, 32), {32, 32}, real, unused, threads, width},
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
      {"strided_add", loops, {1024}, row_block, real, other, threads, n},
      {"strided_saxpy", loops, {1024}, row_block, real, other, threads, n},
      {"stencil_16x16", loops, tiles(16, 16), {16, 16}, real, unused, threads, width, "stencil"},
      {"stencil_8x8", loops, tiles(8, 8), {8, 8}, real, unused, threads, width, "stencil"},
      {"stencil_debug", loops, tiles(32, 8), {32, 8}, real, unused, threads, width, "debug::stencil"},
      {"reduction_debug", loops, row_grid, row_block, real, unused, row_grid.x, n, "debug::reduction"},
      {"n_body", inexact, {bodies / row_block.x}, row_block, {4UL * bodies, floats}, unused, 4UL * bodies, bodies},
      {"softmax", inexact, {width * 32 / row_block.x}, row_block, real, unused, threads, width},
      {"convolution", loops, tiles(16, 16), {16, 16}, {2UL * threads, doubles}, {50, doubles}, 2UL * threads, width},
      {"global_atomics", loops, row_grid, row_block, {threads, below<atomic_bins>}, unused, atomic_bins, n},
      {"real_atomics", 0, row_grid, row_block, {threads, below<atomic_bins>}, real, atomic_bins, n},
      {"atomic_total", 0, row_grid, row_block, real, unused, 2, n},
      {"cub_scan", loops, {}, {}, keys, unused, threads, n},
      {"cub_radix_sort", loops, {}, {}, keys, unused, threads, n},
      {"corank_merge", loops, {}, {}, {threads / 2, ascending<0>}, {threads / 2, ascending<salt>}, threads, n},
      {"corank_sort", loops, {}, {}, keys, unused, threads, n},
  };
  std::ranges::copy(corpus(width), std::back_inserter(table));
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
