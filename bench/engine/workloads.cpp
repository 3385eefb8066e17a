// The table of workloads.
#include "workloads.h"

#include <bit>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr int max_side = 16384;
constexpr int product_depth = 256;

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
uint32_t ascending(uint32_t index, uint32_t /*length*/) { return 4 * index + scramble(index) % 4; }

constexpr Generator floats = small_float<0>;
constexpr Generator other_floats = small_float<0x9e3779b9>;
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
  std::vector<Workload> table = {
      {"streaming_add", row_grid, row_block, real, {threads, other_floats}, threads, n},
      {"stencil", {width / 32, width / 8}, {32, 8}, real, unused, threads, side},
      {"transpose", {width / 32, width / 32}, {32, 32}, real, unused, threads, side},
      {"reduction", row_grid, row_block, real, unused, row_grid.x, n},
      {"matrix_product", {width / 16, width / 16}, {16, 16}, left_factor, right_factor, threads, product_depth},
      {"divergent_loop", row_grid, row_block, {threads, below<1024>}, unused, threads, n},
      {"binary_search", row_grid, row_block, {threads / 4, ascending}, {threads, below_length}, threads, n / 4},
      {"histogram", row_grid, row_block, {threads, below<256>}, unused, 256, n},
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
