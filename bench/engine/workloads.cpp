// The table of workloads, each of 4M threads.
#include "workloads.h"

#include <array>
#include <bit>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr int side = 2048;
constexpr int threads = side * side;
constexpr int product_depth = 256;
constexpr int haystack = 1 << 20;

uint32_t scramble(uint32_t value) {
  value = (value ^ (value >> 16)) * 0x85ebca6b;
  value = (value ^ (value >> 13)) * 0xc2b2ae35;
  return value ^ (value >> 16);
}

template <uint32_t Salt>
uint32_t small_float(uint32_t index) {
  return std::bit_cast<uint32_t>(static_cast<float>(scramble(index ^ Salt) % 16));
}

template <uint32_t Limit>
uint32_t below(uint32_t index) {
  return scramble(index) % Limit;
}

uint32_t ascending(uint32_t index) { return 4 * index + below<4>(index); }

constexpr Generator floats = small_float<0>;
constexpr Generator other_floats = small_float<0x9e3779b9>;
constexpr Input unused = {1, floats};
constexpr Extent row_grid = {threads / 256};
constexpr Extent row_block = {256};
constexpr Extent tile_grid = {side / 16, side / 16};
constexpr Extent tile_block = {16, 16};

constexpr auto table = std::to_array<Workload>({
    {"streaming_add", row_grid, row_block, {threads, floats}, {threads, other_floats}, threads, threads},
    {"stencil", {side / 32, side / 8}, {32, 8}, {threads, floats}, unused, threads, side},
    {"transpose", {side / 32, side / 32}, {32, 32}, {threads, floats}, unused, threads, side},
    {"reduction", row_grid, row_block, {threads, floats}, unused, row_grid.x, threads},
    {"matrix_product",
     tile_grid,
     tile_block,
     {side * product_depth, floats},
     {side * product_depth, other_floats},
     threads,
     product_depth},
    {"divergent_loop", row_grid, row_block, {threads, below<1024>}, unused, threads, threads},
    {"binary_search", row_grid, row_block, {haystack, ascending}, {threads, below<4 * haystack>}, threads, haystack},
    {"histogram", row_grid, row_block, {threads, below<256>}, unused, 256, threads},
});

}  // namespace

std::vector<uint32_t> Input::generate() const {
  std::vector<uint32_t> values(words);
  for (size_t index = 0; index < words; ++index) values[index] = element(index);
  return values;
}

std::span<const Workload> workloads() { return table; }

const Workload& find_workload(std::string_view name) {
  std::string names;
  for (const Workload& workload : table) {
    if (workload.name == name) return workload;
    names.append(" ").append(workload.name);
  }
  throw std::runtime_error("no kernel is called '" + std::string(name) + "'; there are" + names);
}

}  // namespace bench
